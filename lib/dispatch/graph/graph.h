/* A graph is a list of problems with their plans. It is recorded, then fused and planned, and then run. */
#ifndef OPS_DISPATCH_GRAPH_GRAPH_H
#define OPS_DISPATCH_GRAPH_GRAPH_H

#include "dispatch/core/backend.h"

/* A call of the user's, for messages. */
struct caller {
    const char *function;
    long number; /* from 1, among all that were recorded */
};

struct step {
    struct step *next;
    struct caller first, fused; /* the second has no function unless a map became this product's epilogue */
    ops_tensor out;             /* as the last of them gave it */
    int followers;              /* the steps after it that run in one bundle with it */
    void *bundle_plan;
    struct problem problem;
    max_align_t plan[];
};

enum graph_state { RECORDING, READY, FAILED };

struct ops_graph {
    ops_handle recorder; /* comes first, so that it leads to its graph */
    struct backend recorders_backend;
    ops_context ctx;
    enum graph_state state;

    struct step *steps;
    struct step **end, **unnamed; /* the link after the last step, and the one to those of the present call */
    long calls;
    void *capture; /* the replayer's */

    ops_status refusal; /* the first, with its message */
    char message[MESSAGE_SIZE];
    char *description;
};

static inline const struct solver *solver_of(const ops_graph *graph, const struct problem *problem)
{
    return graph->ctx.handle->backend->solver[problem->family];
}

/* The next that is not in its bundle. */
static inline struct step *after(struct step *step)
{
    for (int left = step->followers; left > 0; left--)
        step = step->next;
    return step->next;
}

static inline ops_status check_same_workspace(const ops_graph *graph, const ops_context *ctx)
{
    if (ctx->workspace.data != graph->ctx.workspace.data || ctx->workspace.size != graph->ctx.workspace.size)
        return opsi_fail(OPS_ERR_ARGUMENT, "ctx->workspace is not the one that the graph began with");
    return OPS_OK;
}

#endif
