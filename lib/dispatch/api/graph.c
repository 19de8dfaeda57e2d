/* The life of a graph. */
#include "os/for_size.h"

#include "dispatch/core/call.h"
#include "dispatch/graph/description.h"
#include "dispatch/graph/fusion.h"
#include "dispatch/graph/recorder.h"
#include "dispatch/graph/steps.h"

static ops_status begin(const ops_context *ctx, ops_graph **result, ops_context *recorder)
{
    TRY(require(result, "graph"));
    *result = NULL;
    TRY(opsi_check_direct(ctx));
    TRY(opsi_check_call(ctx, 0, 0));
    TRY(require(recorder, "recorder"));
    if (recorder == ctx)
        return opsi_fail(OPS_ERR_ARGUMENT, "recorder is ctx, which is still needed to run the graph");
    void *memory;
    TRY(opsi_host_alloc(&ctx->handle->settings, &memory, sizeof(ops_graph), _Alignof(ops_graph)));
    ops_graph *const graph = *result = memory;
    opsi_start_recording(graph, ctx);
    *recorder = (ops_context){&graph->recorder, ctx->stream, ctx->workspace};
    return OPS_OK;
}

ops_status ops_graph_begin(const ops_context *ctx, ops_graph **graph, ops_context *recorder)
{
    return opsi_finish_direct(ctx, __func__, begin(ctx, graph, recorder));
}

static ops_status end(ops_graph *graph)
{
    TRY(require(graph, "graph"));
    if (graph->state != RECORDING)
        return opsi_fail(OPS_ERR_ARGUMENT, "graph has ended already");
    graph->state = FAILED;
    if (graph->refusal != OPS_OK)
        return opsi_fail(graph->refusal, "%s", graph->message);
    opsi_fuse(graph);
    TRY(opsi_plan_steps(graph));
    TRY(opsi_describe_steps(graph));
    graph->state = READY;
    return OPS_OK;
}

ops_status ops_graph_end(ops_graph *graph)
{
    return opsi_report(__func__, end(graph));
}

static ops_status run(const ops_context *ctx, ops_graph *graph)
{
    TRY(opsi_check_direct(ctx));
    TRY(require(graph, "graph"));
    if (graph->state != READY)
        return opsi_fail(OPS_ERR_ARGUMENT, "graph %s",
                         graph->state == RECORDING ? "is still recording; call ops_graph_end"
                                                   : "cannot run, since ops_graph_end failed");
    if (ctx->handle != graph->ctx.handle)
        return opsi_fail(OPS_ERR_ARGUMENT, "ctx->handle is not the one that the graph began with");
    TRY(check_same_workspace(graph, ctx));
    return opsi_run_steps(ctx, graph);
}

ops_status ops_graph_run(const ops_context *ctx, ops_graph *graph)
{
    return opsi_finish_direct(ctx, __func__, run(ctx, graph));
}

const char *ops_graph_describe(const ops_graph *graph)
{
    return graph && graph->state == READY ? graph->description : "";
}

void ops_graph_destroy(ops_graph *graph)
{
    if (!graph)
        return;
    const struct settings settings = graph->recorder.settings;
    opsi_free_steps(graph);
    opsi_host_free(&settings, graph->description);
    opsi_host_free(&settings, graph);
}
