/* Work in numbered tasks, which threads take in turn, each with scratch memory of its own. */
#ifndef OPS_CPU_RUNTIME_TASKS_H
#define OPS_CPU_RUNTIME_TASKS_H

#include "cpu/cpu.h"

struct tasks {
    int64_t count;
    int threads;
    size_t workspace_share; /* a thread's scratch memory; 0 if that is on its stack */
};

static inline int64_t scratch_of(const struct tasks *tasks)
{
    return tasks->workspace_share ? (int64_t)tasks->workspace_share : STACK_SCRATCH;
}

typedef void task_function(const void *job, int64_t number, char *scratch);

void opsi_run_tasks(const ops_context *ctx, const struct tasks *tasks, task_function *task, const void *job);

#endif
