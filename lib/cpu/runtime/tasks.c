/* Hands tasks to threads. */
#include "cpu/runtime/tasks.h"

#include <stdatomic.h>

struct deal { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    struct tasks tasks;
    task_function *task;
    const void *job;
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t taken;
};

/* A thread starts on the task of its own number, whose data are then likely to be in its cache, and goes on
 * to whichever is next. */
static inline void take_tasks(struct deal *deal, size_t thread, char *scratch)
{
    for (int64_t number = (int64_t)thread; number < deal->tasks.count;
         number = (int64_t)atomic_fetch_add_explicit(&deal->taken, 1, memory_order_relaxed))
        deal->task(deal->job, number, scratch);
}

static void run_in_workspace(void *argument, size_t thread)
{
    struct deal *const deal = argument;
    take_tasks(deal, thread, deal->workspace + thread * deal->tasks.workspace_share);
}

/* Not inlined, so that a call with a workspace never has this frame. */
__attribute__((noinline)) static void run_on_stack(void *argument, size_t thread)
{
    _Alignas(CACHE_LINE) char scratch[STACK_SCRATCH];
    take_tasks(argument, thread, scratch);
}

void opsi_run_tasks(const ops_context *ctx, const struct tasks *tasks, task_function *task, const void *job)
{
    const struct cpu *const cpu = ctx->handle->state;
    const int threads = (int)least(tasks->threads, tasks->count);
    struct deal deal = {*tasks, task, job, aligned_part(ctx->workspace, CACHE_LINE).data, (size_t)threads};
    team_run(&cpu->team, threads, tasks->workspace_share ? run_in_workspace : run_on_stack, &deal);
}
