/* OpenBLAS in a process that forks, has a memory limit, or is in another floating-point mode. What it does as
 * it loads is at stake, so each case has a process of its own, and this one never loads it. */
#include "config.h"

#include "os/memory_limit.h"
#include "support/harness.h"

#include <dlfcn.h>
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Large enough for OpenBLAS to share among its threads. */
enum { SIZE = 192, MIB = 1 << 20 };

static const ops_config always = {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_ALWAYS, .threads = 1};
static ops_context ctx;

/* The alarm only turns a hang into a failure. */
static bool passes_in_a_child(bool (*body)(int), int argument)
{
    enum { SECONDS_TO_HANG = 60 };
    const pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_TO_HANG);
        _exit(!body(argument));
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool used_openblas(void)
{
    return strcmp(ops_last_path(), "openblas") == 0;
}

struct matrices {
    float a[SIZE][SIZE], b[SIZE][SIZE], out[SIZE][SIZE];
};

/* Every element is 1.5 times the least subnormal, of either sign. Only the default mode makes that 2 times.
 */
static bool multiplies_rightly(struct matrices *m)
{
    static const float factors[] = {FLT_TRUE_MIN, -FLT_TRUE_MIN},
                       wanted[] = {2 * FLT_TRUE_MIN, -2 * FLT_TRUE_MIN};
    for (int i = 0; i < SIZE; i++) {
        m->a[i][0] = 1.5F;
        m->b[0][i] = factors[i % 2];
    }
    if (!CHECK_OK(ops_linear(&(ops_context){.handle = ctx.handle}, ops_matrix(m->out, OPS_F32, SIZE, SIZE),
                             ops_matrix(m->a, OPS_F32, SIZE, SIZE), ops_matrix(m->b, OPS_F32, SIZE, SIZE),
                             ops_none(), 0)))
        return false;
    int wrong = 0;
    for (int i = 0; i < SIZE * SIZE; i++) /* by their bytes, since this thread's mode may flush */
        wrong += memcmp((char *)m->out + i * sizeof(float), (const char *)&wanted[i % 2], sizeof(float)) != 0;
    return wrong == 0 || FAIL("%d elements are wrong on %s", wrong, ops_last_path());
}

static struct matrices mine, others[2];
static atomic_int products;
static atomic_bool stopping;

static void *keep_multiplying(void *matrices)
{
    bool right = true;
    for (; !stopping; products++)
        right &= multiplies_rightly(matrices);
    return right ? matrices : NULL;
}

/* Runs the body again and again, while two other threads multiply. */
static bool beside_two_callers(bool (*body)(void))
{
    enum { ROUNDS = 10 };
    pthread_t threads[COUNT(others)];
    bool right = true;
    for (int i = 0; i < COUNT(threads); i++)
        if (pthread_create(&threads[i], NULL, keep_multiplying, &others[i]) != 0)
            abort();
    for (int round = 0; round < ROUNDS; round++) {
        for (const int before = products; products < before + 2;)
            usleep(100);
        right &= body();
    }
    stopping = true;
    for (int i = 0; i < COUNT(threads); i++) {
        void *result;
        right &= pthread_join(threads[i], &result) == 0 && result;
    }
    return right;
}

static bool multiply_once(int unused)
{
    (void)unused;
    return multiplies_rightly(&mine);
}

static bool fork_and_multiply(void)
{
    return CHECK(passes_in_a_child(multiply_once, 0));
}

static bool fork_beside_products(int unused)
{
    (void)unused;
    must(ops_open(&ctx, &always));
    return multiplies_rightly(&mine) && beside_two_callers(fork_and_multiply) && multiplies_rightly(&mine) &&
           CHECK(used_openblas());
}

static void parent_and_child_go_on_after_a_fork_in_the_middle_of_a_product(void)
{
    CHECK(passes_in_a_child(fork_beside_products, 0));
}

enum { FLUSHING = -1 };
static const int modes[] = {
    FE_UPWARD,
    FE_DOWNWARD,
    FE_TOWARDZERO,
#if defined(__x86_64__) || defined(__aarch64__)
    FLUSHING,
#endif
};

static void set_mode(int mode)
{
    if (mode != FLUSHING) {
        fesetround(mode);
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

static bool load_through_libops(int mode)
{
    set_mode(mode);
    return CHECK_OK(ops_open(&ctx, &always)) && multiplies_rightly(&mine) && CHECK(used_openblas()) &&
           CHECK(mode == FLUSHING || fegetround() == mode) && fork_and_multiply() &&
           multiplies_rightly(&mine);
}

/* With one processor, or with OpenMP, no worker starts that early. */
static bool load_before_libops(int mode)
{
    set_mode(mode);
    if (!CHECK(dlopen("libopenblas.so.0", RTLD_NOW) != NULL))
        return false;
    const ops_status status = ops_open(&ctx, &always);
    return status == OPS_OK ? multiplies_rightly(&mine)
                            : CHECK_ERROR(status, OPS_ERR_UNAVAILABLE, "started its threads in a mode");
}

static void check_every_mode(bool (*body)(int))
{
    for (int i = 0; i < COUNT(modes); i++) {
        describe_case("mode %d", modes[i]);
        CHECK(passes_in_a_child(body, modes[i]));
    }
}

static void its_workers_do_not_inherit_the_callers_mode(void)
{
    check_every_mode(load_through_libops);
}

static void workers_that_the_program_started_in_another_mode_are_not_used(void)
{
    check_every_mode(load_before_libops);
}

static int resource;

static void leave_room(int64_t bytes)
{
    const int64_t ample = INT64_C(1) << (sizeof(void *) > 4 ? 46 : 31);
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max < (rlim_t)ample ? limit.rlim_max : (rlim_t)ample;
    setrlimit(resource, &limit);
    limit.rlim_cur -= (rlim_t)(opsi_mappable_bytes("/proc") - bytes);
    setrlimit(resource, &limit);
}

static bool multiply_too(void)
{
    return multiplies_rightly(&mine);
}

/* Two threads need 2 times 128 MiB and the library's code; OpenMP's need a third buffer. */
enum { TOO_LITTLE_MIB = 150, ENOUGH_MIB = 550 };

static bool open_with_room(int mib)
{
    leave_room((int64_t)mib * MIB);
    const ops_status status = ops_open(&ctx, &always);
    if (status != OPS_OK) {
        const ops_config automatic = {.device = OPS_DEVICE_CPU, .threads = 2, .isa = "generic"};
        return CHECK(mib < ENOUGH_MIB) && CHECK_ERROR(status, OPS_ERR_MEMORY, "the memory limit leaves") &&
               CHECK_OK(ops_open(&ctx, &automatic)) && multiplies_rightly(&mine) && fork_and_multiply();
    }
    /* The program then takes nearly all the rest for itself. */
    leave_room(3 * opsi_thread_stack_bytes() + 32 * MIB);
    return CHECK(mib > TOO_LITTLE_MIB) && multiplies_rightly(&mine) && CHECK(used_openblas()) &&
           beside_two_callers(multiply_too);
}

static void a_memory_limit_gives_a_result_or_an_error(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (int i = 0; i < COUNT(resources); i++)
        for (int mib = TOO_LITTLE_MIB; mib <= ENOUGH_MIB; mib += 100) {
            resource = resources[i];
            describe_case("resource %d, %d MiB of room", resource, mib);
            CHECK(passes_in_a_child(open_with_room, mib));
        }
}

static void write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void strict_overcommit_is_a_limit_too(void)
{
    static const char *const made[] = {"meminfo", "sys/vm/overcommit_memory", "sys/vm", "sys"};
    char root[] = "/tmp/ops-proc-XXXXXX";
    if (!CHECK(mkdtemp(root) && chdir(root) == 0 && mkdir("sys", 0700) == 0 && mkdir("sys/vm", 0700) == 0))
        return;
    write_file("meminfo", "MemTotal:  9000 kB\nCommitLimit:  5000 kB\nCommitted_AS:  3000 kB\n");
    write_file("sys/vm/overcommit_memory", "0\n");
    CHECK(opsi_mappable_bytes(root) > 9000 << 10);
    write_file("sys/vm/overcommit_memory", "2\n");
    CHECK(opsi_mappable_bytes(root) == 2000 << 10);
    for (int i = 0; i < COUNT(made); i++)
        remove(made[i]);
    CHECK(chdir("/") == 0 && remove(root) == 0);
}

int main(void)
{
    setenv("OPENBLAS_NUM_THREADS", "2", 1);
    setenv("OMP_NUM_THREADS", "2", 1);
    /* Or the oracle starts a worker, which may hold AddressSanitizer's allocator at the first fork. */
    setenv("OPS_THREADS", "1", 1);
    RUN(parent_and_child_go_on_after_a_fork_in_the_middle_of_a_product);
    RUN(its_workers_do_not_inherit_the_callers_mode);
    RUN(workers_that_the_program_started_in_another_mode_are_not_used);
    RUN(a_memory_limit_gives_a_result_or_an_error);
    RUN(strict_overcommit_is_a_limit_too);
    return finish_tests();
}
