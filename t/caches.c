/* The sizes of caches are read as Linux lists them, and products are right with any of them. */
#include "config.h"

#include "cpu/runtime/processor.h"
#include "os/caches.h"
#include "support/array.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[32];

static void write_file(const char *folder, const char *name, const char *text)
{
    char path[160];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *const file = fopen(path, "w");
    CHECK(file && fprintf(file, "%s\n", text) > 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static const struct board {
    const char *name, *online;
    struct {
        int processor, index;
        const char *level, *size, *sharers;
    } caches[7];
    int core_kib, shared_kib;
} boards[] = {
    {"one kind of core",
     "0-3",
     {{0, 0, "1", "64K", "0"}, {0, 1, "2", "512K", "0"}, {0, 2, "3", "2048K", "0-3"}},
     512,
     2048},
    {"big cores last",
     "0-3,6-7",
     {{0, 0, "2", "128K", "0"}, {0, 1, "3", "3072K", "0-7"}, {7, 0, "2", "512K", "7"}},
     512,
     3072},
    {"big cores first", "0-5", {{0, 0, "2", "1024K", "0"}, {5, 0, "2", "256K", "5"}}, 1024, 1024},
    {"a shared second level", "0-3", {{0, 0, "2", "2048K", "0-1,2,3"}}, 512, 2048},
    {"a small share", "0-3", {{0, 0, "2", "512K", "0-3"}}, LEAST_CORE_CACHE >> 10, 512},
    {"a large share", "0", {{0, 0, "2", "16384K", NULL}}, MOST_CORE_CACHE >> 10, 16384},
    {"only a first level", "0", {{0, 0, "1", "32K", "0"}}, 0, 0},
    {"no sizes", "0-3", {{0, 0, "1", NULL, "0"}, {0, 1, "2", NULL, "0-3"}}, 0, 0},
    {"nonsense",
     "x",
     {{0, 0, "2", "-4K", "0"}, {0, 1, "2", "99999999999K", "0"}, {0, 2, "3", "7", "0"}},
     0,
     0},
    {"no caches", "0-3", {{0}}, 0, 0},
};

static void the_sizes_are_those_of_the_larger_cores(void)
{
    for (const struct board *board = boards; board < boards + COUNT(boards); board++) {
        describe_case("%s", board->name);
        snprintf(root, sizeof root, "/tmp/ops-caches-XXXXXX");
        if (!CHECK(mkdtemp(root)))
            return;
        write_file(root, "online", board->online);
        for (int i = 0; board->caches[i].level; i++) {
            char cache[96];
            snprintf(cache, sizeof cache, "%s/cpu%d/cache/index%d", root, board->caches[i].processor,
                     board->caches[i].index);
            write_file(cache, "level", board->caches[i].level);
            if (board->caches[i].size)
                write_file(cache, "size", board->caches[i].size);
            if (board->caches[i].sharers)
                write_file(cache, "shared_cpu_list", board->caches[i].sharers);
        }
        const struct caches caches = opsi_read_caches(root);
        CHECK(caches.core == board->core_kib << 10 && caches.shared == board->shared_kib << 10);
        CHECK(nftw(root, remove_entry, 8, FTW_DEPTH) == 0);
    }
}

static int32_t core_cache;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker picks these names */
struct processor __real_opsi_processor(void);

/* This processor, with Arm's tuning and another cache. */
struct processor __wrap_opsi_processor(void)
{
    struct processor processor = __real_opsi_processor();
    processor.tuning.core_cache = core_cache;
    processor.tuning.slow_widening = true;
    return processor;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void only_arm_takes_its_sizes_from_linux(void)
{
    struct caches caches = {0, 0};
#if defined(__linux__) && (defined(__aarch64__) || defined(__arm__))
    caches = opsi_read_caches("/sys/devices/system/cpu");
#endif
    const struct tuning tuning = __real_opsi_processor().tuning;
    CHECK(tuning.core_cache == (caches.core ? caches.core : 1 << 20));
    CHECK(tuning.shared_cache == (caches.shared ? caches.shared : 16 << 20));
}

/* Sums of small integers are exact in any order. */
static void check_product(const ops_context *ctx, int64_t m, int64_t n, int64_t k, bool packs)
{
    static const uint16_t halves[] = {0x0000, 0x3C00, 0x4000};
    float *const x = temporary((size_t)(m * k) * sizeof *x), *const y =
                                                                 temporary((size_t)(m * n) * sizeof *y);
    uint16_t *const w = temporary((size_t)(n * k) * sizeof *w);
    for (int64_t i = 0; i < m * k; i++)
        x[i] = (float)random_in(-3, 3);
    for (int64_t i = 0; i < n * k; i++)
        w[i] = halves[random_in(0, 2)];
    ops_tensor weights = ops_matrix(w, OPS_F16, n, k);
    size_t size = 0;
    if (packs && !(CHECK_OK(ops_pack_size(ctx->handle, &size, weights, OPS_TRANS_B)) &&
                   CHECK_OK(ops_pack(ctx, &weights, temporary(size), size, weights, OPS_TRANS_B))))
        return;
    if (!CHECK_OK(ops_linear(ctx, ops_matrix(y, OPS_F32, m, n), ops_matrix(x, OPS_F32, m, k), weights,
                             ops_none(), OPS_TRANS_B)))
        return;
    for (int64_t i = 0; i < m * n; i++) {
        int sum = 0;
        for (int64_t p = 0; p < k; p++)
            sum += (int)x[i / n * k + p] * ((w[i % n * k + p] != 0) + (w[i % n * k + p] == halves[2]));
        CHECK(y[i] == (float)sum);
    }
}

static void products_are_right_with_the_least_and_the_most(void)
{
    static const int64_t shapes[][3] = {{1, 70, 8100}, {30, 35, 530}, {40, 70, 2100}, {170, 150, 1100}};
    const ops_config config = {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 2};
    for (int i = 0; i < 4 * COUNT(shapes); i++) {
        const int64_t *const shape = shapes[i / 4];
        core_cache = i & 1 ? MOST_CORE_CACHE : LEAST_CORE_CACHE;
        describe_case("shape %d, %d bytes of cache, packed %d", i / 4, (int)core_cache, i & 2);
        ops_context ctx;
        must(ops_open(&ctx, &config));
        if (affordable(shape[0] * shape[1] * shape[2]))
            check_product(&ctx, shape[0], shape[1], shape[2], i & 2);
        ops_close(&ctx);
    }
}

int main(void)
{
    RUN(the_sizes_are_those_of_the_larger_cores);
    RUN(only_arm_takes_its_sizes_from_linux);
    RUN(products_are_right_with_the_least_and_the_most);
    return finish_tests();
}
