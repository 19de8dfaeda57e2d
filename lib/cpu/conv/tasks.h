/* How many threads a layer is worth. */
#ifndef OPS_CPU_CONV_TASKS_H
#define OPS_CPU_CONV_TASKS_H

#include "cpu/runtime/tasks.h"

/* With no count yet. */
static inline struct tasks tasks_for(const ops_context *ctx, double vector_operations)
{
    enum { LEAST_SHARE = 16384 }; /* about what handing a thread work costs */
    const struct cpu *const cpu = ctx->handle->state;
    const int threads = team_share_count(&cpu->team, vector_operations, LEAST_SHARE);
    return (struct tasks){0, threads,
                          workspace_share(aligned_part(ctx->workspace, CACHE_LINE).size, threads)};
}

#endif
