/* What the CPU backend promises about threads, and about the state of the thread that calls it. */
#include "config.h"

#include "dispatch/core/problem.h"
#include "os/processors.h"
#include "support/workload.h"

#include <dirent.h>
#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static ops_context open_cpu(int threads)
{
    ops_context ctx;
    must(ops_open(&ctx,
                  &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = threads}));
    return ctx;
}

static uint64_t serial_digest(void)
{
    ops_context ctx = open_cpu(1);
    const uint64_t digest = workload_run(workload_new(), &ctx);
    ops_close(&ctx);
    CHECK(digest != 0);
    return digest;
}

static void the_bits_depend_on_neither_threads_nor_workspace(void)
{
    const uint64_t wanted = serial_digest();
    for (int threads = 1; threads <= 9; threads++) {
        if (!sampled() && threads != 3)
            continue;
        describe_case("%d threads", threads);
        ops_context ctx = open_cpu(threads), cramped = ctx;
        CHECK(workload_run(workload_new(), &ctx) == wanted);
        cramped.workspace.size = (size_t)random_in(0, 200000);
        CHECK(workload_run(workload_new(), &cramped) == wanted);
        ops_close(&ctx);
    }
}

struct caller {
    ops_context ctx;
    struct workload *workload;
    uint64_t digest;
    bool own_error;
};

static void *call_repeatedly(void *argument)
{
    struct caller *const caller = argument;
    caller->own_error = ops_last_error()[0] == '\0';
    caller->digest = workload_run(caller->workload, &caller->ctx);
    if (workload_run(caller->workload, &caller->ctx) != caller->digest)
        caller->digest = 0;
    return NULL;
}

static void check_callers(const ops_context *shared)
{
    enum { CALLERS = 8 };
    const uint64_t wanted = workload_run(workload_new(), shared);
    struct caller callers[CALLERS];
    pthread_t threads[CALLERS];
    CHECK_ERROR(ops_sync(NULL), OPS_ERR_ARGUMENT, "NULL");
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (struct caller){.ctx = *shared, .workload = workload_new()};
        must(ops_alloc(shared->handle, &callers[i].ctx.workspace.data, shared->workspace.size));
        if (pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]) != 0)
            abort();
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        CHECK(wanted != 0 && callers[i].digest == wanted && callers[i].own_error);
        ops_free(shared->handle, callers[i].ctx.workspace.data);
    }
}

static void eight_threads_share_a_handle(void)
{
    on_host(BEST_KERNELS | REFERENCE | OPENBLAS, 3, check_callers);
}

static void check_fork(const ops_context *ctx)
{
    struct workload *const workload = workload_new();
    const uint64_t wanted = workload_run(workload, ctx), own_kernels = serial_digest();
    const pid_t child = fork();
    /* A child leaves the OpenMP build of OpenBLAS alone, so it gets the bits of own kernels. */
    const bool falls_back = child == 0 && strstr(ops_handle_describe(ctx->handle), "USE_OPENMP");
    const bool right = wanted != 0 && workload_run(workload, ctx) == (falls_back ? own_kernels : wanted);
    if (child == 0) {
        ops_handle_destroy(ctx->handle);
        _exit(!right);
    }
    int status = -1;
    CHECK(right && waitpid(child, &status, 0) == child && status == 0);
}

static void a_handle_survives_fork(void)
{
    on_host(BEST_KERNELS | REFERENCE | OPENBLAS, 3, check_fork);
}

static int thread_count(void)
{
    DIR *const tasks = opendir("/proc/self/task");
    int count = 0;
    while (tasks && readdir(tasks))
        count++;
    if (tasks)
        closedir(tasks);
    return count;
}

static void one_thread_starts_no_worker(void)
{
    const int before = thread_count();
    ops_context one = open_cpu(1);
    CHECK(workload_run(workload_new(), &one) != 0 && thread_count() <= before);
    ops_context four = open_cpu(4);
    CHECK(thread_count() > before);
    ops_close(&four);
    ops_close(&one);
}

static void idle_workers_sleep(void)
{
    ops_context ctx = open_cpu(3);
    CHECK(workload_run(workload_new(), &ctx) != 0);
    const clock_t start = clock();
    sleep(1);
    CHECK(clock() - start < CLOCKS_PER_SEC / 100);
    CHECK(workload_run(workload_new(), &ctx) == serial_digest());
    ops_close(&ctx);
}

static void run_backwards(void *user, size_t count, void (*task)(void *arg, size_t index), void *arg)
{
    size_t *const most = user;
    *most = count > *most ? count : *most;
    while (count > 0)
        task(arg, --count);
}

static void the_parallel_for_hook_replaces_the_pool(void)
{
    size_t most = 0;
    const int before = thread_count();
    ops_context ctx;
    must(ops_open(
        &ctx,
        &(ops_config){.device = OPS_DEVICE_CPU, .threads = 4, .user = &most, .parallel_for = run_backwards}));
    CHECK(workload_run(workload_new(), &ctx) == serial_digest());
    CHECK(most <= 4 && thread_count() <= before);
    /* Only the workload's products are large enough for four tasks. */
    CHECK(most == 4 || LEFT_OUT_FAMILIES >> FAMILY_PRODUCT & 1);
    ops_close(&ctx);
}

static void the_callers_mode_and_signal_mask_are_neither_used_nor_changed(void)
{
    const uint64_t wanted = serial_digest();
    struct workload *const workload = workload_new();
    sigset_t mask, after;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    fesetround(FE_UPWARD);
    const volatile float one = 1, tiny = 1e-30F;
    ops_context ctx = open_cpu(3);
    const uint64_t digest = workload_run(workload, &ctx);
    const volatile float sum = one + tiny;
    fesetround(FE_TONEAREST);
    pthread_sigmask(SIG_UNBLOCK, &mask, &after);
    CHECK(digest == wanted && sum > 1);
    CHECK(sigismember(&after, SIGUSR1) && !sigismember(&after, SIGUSR2));
    ops_close(&ctx);
}

static bool says(const ops_context *ctx, const char *text)
{
    return strstr(ops_handle_describe(ctx->handle), text) != NULL;
}

static void threads_follow_the_affinity_mask_and_say_so(void)
{
#ifdef HAVE_SCHED_GETAFFINITY
    cpu_set_t all, one;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    ops_context by_default = open_cpu(0), crowded = open_cpu(3), single = open_cpu(1);
    sched_setaffinity(0, sizeof all, &all);
    CHECK(says(&by_default, " 1 thread,") && says(&crowded, " 3 threads,"));
    CHECK(!says(&single, "affinity"));
    if (CPU_COUNT(&all) > 1)
        CHECK(says(&by_default, "affinity mask set to 1 of ") &&
              says(&crowded, "affinity mask set to 1 of "));
    ops_close(&by_default);
    ops_close(&crowded);
    ops_close(&single);
#else
    skip_test("this system has no affinity masks");
#endif
}

static void write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void threads_follow_the_cpu_quota(void)
{
    static const char *const made[] = {
        "self", "a/b/cpu.max", "a/cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us",
        "a/b",  "a",           "cpu"};
    char root[] = "/tmp/ops-quota-XXXXXX", home[PATH_MAX];
    if (!CHECK(getcwd(home, sizeof home) && mkdtemp(root) && chdir(root) == 0))
        return;
    CHECK(mkdir("a", 0700) == 0 && mkdir("a/b", 0700) == 0 && mkdir("cpu", 0700) == 0);
    CHECK(opsi_processor_quota("self", root) == INT_MAX);
    write_file("self", "0::/a/b\n");
    write_file("a/b/cpu.max", "max 100000\n");
    CHECK(opsi_processor_quota("self", root) == INT_MAX);
    write_file("a/cpu.max", "200000 100000\n");
    CHECK(opsi_processor_quota("self", root) == 2);
    write_file("a/b/cpu.max", "50000 100000\n");
    CHECK(opsi_processor_quota("self", root) == 1);
    write_file("self", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1f\n0::/\n");
    write_file("cpu/cpu.cfs_quota_us", "350000\n");
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    CHECK(opsi_processor_quota("self", root) == 3);
    for (int i = 0; i < COUNT(made); i++)
        remove(made[i]);
    CHECK(chdir(home) == 0 && remove(root) == 0);
}

int main(void)
{
    unsetenv("OPS_THREADS");
    RUN(one_thread_starts_no_worker);
    RUN(the_bits_depend_on_neither_threads_nor_workspace);
    RUN(idle_workers_sleep);
    RUN(the_parallel_for_hook_replaces_the_pool);
    RUN(the_callers_mode_and_signal_mask_are_neither_used_nor_changed);
    RUN(threads_follow_the_affinity_mask_and_say_so);
    RUN(threads_follow_the_cpu_quota);
    /* Last, since OpenBLAS leaves threads behind. */
    RUN(eight_threads_share_a_handle);
    RUN(a_handle_survives_fork);
    return finish_tests();
}
