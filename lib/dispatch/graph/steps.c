/* Plans, describes and runs a graph's steps. */
#include "dispatch/graph/steps.h"

#include "dispatch/core/argument.h"
#include "os/float_mode.h"

#include <stdio.h>

/* As in "3 ops_linear + 4 ops_add". */
struct calls_text {
    char text[128];
};

static struct calls_text calls_in(const struct step *step)
{
    struct calls_text calls;
    snprintf(calls.text, sizeof calls.text, step->fused.function ? "%ld %s + %ld %s" : "%ld %s",
             step->first.number, step->first.function, step->fused.number, step->fused.function);
    return calls;
}

static ops_status plan_step(const ops_context *ctx, const struct solver *solver, struct step *step)
{
    return solver->plan(ctx, &step->problem, step->plan);
}

static ops_status run_step(const ops_context *ctx, const struct solver *solver, struct step *step)
{
    return solver->run(ctx, &step->problem, step->plan);
}

/* With the device current, and in the default floating-point mode. Stops at the first failure. */
static ops_status each_step(const ops_context *ctx, ops_graph *graph,
                            ops_status (*action)(const ops_context *, const struct solver *, struct step *))
{
    const struct backend *const backend = ctx->handle->backend;
    bool switched = false;
    if (backend->enter)
        TRY(backend->enter(ctx, &switched));
    const float_mode callers = enter_default_mode();
    ops_status status = OPS_OK;
    for (struct step *step = graph->steps; step && status == OPS_OK; step = step->next) {
        status = action(ctx, solver_of(graph, &step->problem), step);
        if (status != OPS_OK)
            opsi_set_error("step %s: %s", calls_in(step).text, ops_last_error());
    }
    restore_mode(callers);
    return backend->enter ? backend->leave(ctx, switched, status) : status;
}

ops_status opsi_plan_steps(ops_graph *graph)
{
    return each_step(&graph->ctx, graph, plan_step);
}

ops_status opsi_run_steps(const ops_context *ctx, ops_graph *graph)
{
    opsi_set_path(NULL);
    return each_step(ctx, graph, run_step);
}

/* As snprintf. */
static size_t describe(char *text, size_t room, const ops_graph *graph, const struct step *step)
{
    return (size_t)snprintf(text, room, "%s: %s %s on %s\n", calls_in(step).text,
                            type_of(step->out.dtype)->name, opsi_shape_text(&step->out).text,
                            solver_of(graph, &step->problem)->path(&graph->ctx, step->plan));
}

ops_status opsi_describe_steps(ops_graph *graph)
{
    size_t size = 1, used = 0;
    for (const struct step *step = graph->steps; step; step = step->next)
        size += describe(NULL, 0, graph, step);
    void *memory;
    TRY(opsi_host_alloc(&graph->recorder.settings, &memory, size, _Alignof(max_align_t)));
    graph->description = memory;
    graph->description[0] = '\0';
    for (const struct step *step = graph->steps; step; step = step->next)
        used += describe(graph->description + used, size - used, graph, step);
    return OPS_OK;
}

void opsi_free_steps(ops_graph *graph)
{
    while (graph->steps) {
        struct step *const step = graph->steps;
        graph->steps = step->next;
        opsi_host_free(&graph->recorder.settings, step);
    }
}
