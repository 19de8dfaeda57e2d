/* The GPU benchmark: libops beside cuBLASLt and a device copy, as CSV. Arguments name sections; none means
 * all. After --quick, libops runs alone. */
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(const struct bench *bench);
} sections[] = {{"few-rows", bench_few_rows},
                {"many-rows", bench_many_rows},
                {"variants", bench_variants},
                {"fused", bench_fused},
                {"maps", bench_maps},
                {"no-vendor", bench_without_vendor},
                {"quantised", bench_quantised},
                {"reproducible", bench_reproducible},
                {"host", bench_host}};

enum { SECTIONS = sizeof sections / sizeof *sections, READ_CALLS = 4 };

void must(int status, const char *call)
{
    if (status == 0)
        return;
    fprintf(stderr, "bench/gpu: %s gave %d. %s\n", call, status, ops_last_error());
    exit(EXIT_FAILURE);
}

const char *type_name(ops_dtype dtype)
{
    static const char *const names[] = {"", "f32", "f64", "f16", "bf16", "i8", "q8_0", "q4_0"};
    return names[dtype];
}

static void flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fputs("bench/gpu: cannot write to standard output\n", stderr);
        exit(EXIT_FAILURE);
    }
}

void report(const char *section, const char *types, const int64_t size[3], double ours, double theirs,
            double bytes, const char *path)
{
    char peer[64] = ",";
    if (theirs > 0)
        snprintf(peer, sizeof peer, "%.2f,%.2f", theirs, theirs / ours);
    printf("%s,%s,%lld,%lld,%lld,%.2f,%s,%.0f,%s\n", section, types, (long long)size[0], (long long)size[1],
           (long long)size[2], ours, peer, bytes / ours * 1e-3, path);
    flush_output();
}

static void read_half(void *state, int index)
{
    const struct bench *bench = state;
    read_once(bench->ctx.stream.native, bench->arena + (size_t)(index % 2) * ARENA_BYTES / 2,
              ARENA_BYTES / 2);
}

static double read_gigabytes_a_second(struct bench *bench)
{
    struct contender reader = {read_half, bench, 0};
    fill_random(bench->ctx.stream.native, bench->arena, OPS_F32, ARENA_BYTES / sizeof(float), 1);
    race(bench->ctx.stream.native, &reader, 1, READ_CALLS);
    return (double)ARENA_BYTES / 2 / reader.microseconds * 1e-3;
}

static bool choose(bool chosen[SECTIONS], const char *name)
{
    for (int i = 0; i < SECTIONS; i++) {
        if (strcmp(name, sections[i].name) == 0)
            return chosen[i] = true;
    }
    fprintf(stderr, "bench/gpu: there is no section '%s'; there are:", name);
    for (int i = 0; i < SECTIONS; i++)
        fprintf(stderr, " %s", sections[i].name);
    fprintf(stderr, "\n");
    return false;
}

int main(int argc, char **argv)
{
    bool chosen[SECTIONS] = {false};
    struct bench bench = {.alone = argc > 1 && strcmp(argv[1], "--quick") == 0};
    for (int i = 1 + bench.alone; i < argc; i++) {
        if (!choose(chosen, argv[i]))
            return EXIT_FAILURE;
    }

    if (ops_open(&bench.ctx, &(ops_config){.device = OPS_DEVICE_CUDA}) != OPS_OK) {
        printf("# no GPU figures: %s\n", ops_last_error());
        flush_output();
        return EXIT_SUCCESS;
    }
    bench.without_vendor.stream = bench.ctx.stream;
    MUST(ops_handle_create(&bench.without_vendor.handle,
                           &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_NEVER}));
    MUST(ops_alloc(bench.ctx.handle, (void **)&bench.arena, ARENA_BYTES));

    printf("# %s\n# read bandwidth %.0f GB/s\n", ops_handle_describe(bench.ctx.handle),
           read_gigabytes_a_second(&bench));
    printf("section,type,m,n,k,libops_us,peer_us,speedup,libops_gb_s,path\n");
    for (int i = 0; i < SECTIONS; i++) {
        if (chosen[i] || argc == 1 + bench.alone)
            sections[i].run(&bench);
    }
    ops_free(bench.ctx.handle, bench.arena);
    ops_handle_destroy(bench.without_vendor.handle);
    ops_close(&bench.ctx);
    return EXIT_SUCCESS;
}
