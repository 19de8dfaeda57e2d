/* Plans and runs a graph's steps. */
#include "dispatch/graph/steps.h"

#include "dispatch/graph/bundles.h"
#include "dispatch/graph/description.h"
#include "dispatch/graph/spans.h"
#include "os/float_mode.h"

static ops_status blamed_on(const struct step *step, ops_status status)
{
    if (status != OPS_OK)
        opsi_set_error("step %s: %s", opsi_calls_in(step).text, ops_last_error());
    return status;
}

static ops_status run_each(const ops_context *ctx, ops_graph *graph)
{
    for (struct step *step = graph->steps; step; step = after(step))
        TRY(blamed_on(step, step->followers > 0
                                ? ctx->handle->backend->bundler->run(ctx, step->bundle_plan)
                                : solver_of(graph, &step->problem)->run(ctx, &step->problem, step->plan)));
    return OPS_OK;
}

static ops_status run(const ops_context *ctx, ops_graph *graph)
{
    bool replayed = false;
    if (graph->capture)
        TRY(ctx->handle->backend->replayer->replay(ctx, graph->capture, &replayed));
    return replayed ? OPS_OK : run_each(ctx, graph);
}

static void mark_if_unwritten(const ops_graph *graph, struct operand *operand, struct span span)
{
    for (const struct step *step = graph->steps; step; step = step->next)
        if (opsi_writes(&step->problem, span))
            return;
    operand->constant = true;
}

/* A run starts after all earlier work, so an index that no step writes can be read ahead of the steps. */
static void mark_constant_indices(const ops_graph *graph, struct problem *problem)
{
    struct attention *const attention = &problem->attention;
    struct map *const map = &problem->rows.map;
    if (problem->family == FAMILY_ATTENTION) {
        const int64_t shape[OPS_MAX_RANK] = {attention->sequences, 1, 1, 1, 1, 1};
        mark_if_unwritten(graph, &attention->lengths, opsi_span_of(&attention->lengths, shape));
        mark_if_unwritten(graph, &attention->starts, opsi_span_of(&attention->starts, shape));
    } else if (problem->family == FAMILY_ROWS && problem->rows.operation >= ROW_ROPE) {
        mark_if_unwritten(graph, &map->in[ROW_INDEX], opsi_span_in(map, &map->in[ROW_INDEX]));
    }
}

static ops_status plan(const ops_context *ctx, ops_graph *graph)
{
    const struct replayer *const replayer = ctx->handle->backend->replayer;
    for (struct step *step = graph->steps; step && replayer; step = step->next)
        mark_constant_indices(graph, &step->problem);
    TRY(opsi_find_bundles(graph));
    for (struct step *step = graph->steps; step; step = step->next)
        TRY(blamed_on(step, solver_of(graph, &step->problem)->plan(ctx, &step->problem, step->plan)));
    if (!replayer || !graph->steps)
        return OPS_OK;
    ops_context capturing = *ctx;
    TRY(replayer->begin(&capturing));
    return replayer->end(&capturing, run_each(&capturing, graph), &graph->capture);
}

/* With the device current, and in the default floating-point mode. */
static ops_status on_device(const ops_context *ctx, ops_graph *graph,
                            ops_status (*action)(const ops_context *, ops_graph *))
{
    const struct backend *const backend = ctx->handle->backend;
    bool switched = false;
    if (backend->enter)
        TRY(backend->enter(ctx, &switched));
    const float_mode callers = enter_default_mode();
    const ops_status status = action(ctx, graph);
    restore_mode(callers);
    return backend->enter ? backend->leave(ctx, switched, status) : status;
}

ops_status opsi_plan_steps(ops_graph *graph)
{
    return on_device(&graph->ctx, graph, plan);
}

ops_status opsi_run_steps(const ops_context *ctx, ops_graph *graph)
{
    const struct backend *const backend = ctx->handle->backend;
    opsi_set_path(NULL);
    if (backend->keep_awake)
        backend->keep_awake(ctx->handle, true);
    const ops_status status = on_device(ctx, graph, run);
    if (backend->keep_awake)
        backend->keep_awake(ctx->handle, false);
    return status;
}

void opsi_free_steps(ops_graph *graph)
{
    if (graph->capture)
        graph->ctx.handle->backend->replayer->destroy(&graph->ctx, graph->capture);
    while (graph->steps) {
        struct step *const step = graph->steps;
        graph->steps = step->next;
        opsi_host_free(&graph->recorder.settings, step->bundle_plan);
        opsi_host_free(&graph->recorder.settings, step);
    }
}
