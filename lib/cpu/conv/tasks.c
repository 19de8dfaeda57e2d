/* Hands tasks to threads. */
#include "cpu/conv/tasks.h"

#include <stdatomic.h>

/* A thread's least share, in vector operations: about what handing it work costs. */
enum { LEAST_SHARE = 16384 };

struct job { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    const struct tasks *tasks;
    task_function *task;
    const struct conv *conv;
    const void *plan;
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t taken;
};

struct tasks opsi_tasks_for(const ops_context *ctx, double vector_operations)
{
    const struct cpu *const cpu = ctx->handle->state;
    const int threads = team_share_count(&cpu->team, vector_operations, LEAST_SHARE);
    return (struct tasks){0, threads,
                          workspace_share(aligned_part(ctx->workspace, CACHE_LINE).size, threads)};
}

static void take_tasks(struct job *job, size_t thread, char *scratch)
{
    for (int64_t number = (int64_t)thread; number < job->tasks->count;
         number = (int64_t)atomic_fetch_add_explicit(&job->taken, 1, memory_order_relaxed))
        job->task(job->conv, job->plan, number, scratch);
}

static void run_in_workspace(void *argument, size_t thread)
{
    struct job *const job = argument;
    take_tasks(job, thread, job->workspace + thread * job->tasks->workspace_share);
}

/* Inlined, its frame would be its caller's too. */
__attribute__((noinline)) static void run_on_stack(void *argument, size_t thread)
{
    _Alignas(CACHE_LINE) char scratch[STACK_SCRATCH];
    take_tasks(argument, thread, scratch);
}

void opsi_run_tasks(const ops_context *ctx, const struct tasks *tasks, task_function *task,
                    const struct conv *conv, const void *plan)
{
    const struct cpu *const cpu = ctx->handle->state;
    const int threads = (int)least(tasks->threads, tasks->count);
    struct job job = {tasks,          task, conv, plan, aligned_part(ctx->workspace, CACHE_LINE).data,
                      (size_t)threads};
    team_run(&cpu->team, threads, tasks->workspace_share ? run_in_workspace : run_on_stack, &job);
}
