/* Turns the calls on a recorder into steps. */
#include "os/for_size.h"

#include "dispatch/graph/recorder.h"

#include <stdio.h>

static ops_status admit(const ops_context *ctx, struct problem *problem, void *plan)
{
    (void)problem;
    (void)plan;
    const ops_graph *const graph = (const ops_graph *)ctx->handle;
    if (graph->state != RECORDING)
        return opsi_fail(OPS_ERR_ARGUMENT, "ctx is the recorder of a graph that has ended");
    return check_same_workspace(graph, ctx);
}

static ops_status keep(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)plan;
    ops_graph *const graph = (ops_graph *)ctx->handle;
    void *memory;
    TRY(opsi_host_alloc(&ctx->handle->settings, &memory,
                        sizeof(struct step) + solver_of(graph, problem)->plan_size, _Alignof(struct step)));
    struct step *const step = *graph->end = memory;
    *step = (struct step){.problem = *problem};
    graph->end = &step->next;
    opsi_set_path("graph");
    return OPS_OK;
}

static const struct solver keeper = {.plan = admit, .run = keep};

/* A call has made any number of steps: none if its output is empty. */
static void note_call(ops_handle *handle, const char *function, ops_status status, const ops_tensor *out)
{
    ops_graph *const graph = (ops_graph *)handle;
    if (graph->state != RECORDING || graph->refusal != OPS_OK)
        return;
    graph->calls++;
    if (status != OPS_OK) {
        graph->refusal = status;
        snprintf(graph->message, sizeof graph->message, "call %ld, %s", graph->calls, ops_last_error());
        return;
    }
    for (struct step *step = *graph->unnamed; step; step = step->next) {
        step->first = (struct caller){function, graph->calls};
        step->out = *out;
    }
    graph->unnamed = graph->end;
}

void opsi_start_recording(ops_graph *graph, const ops_context *ctx)
{
    /* With the handle's own state and functions, allocation and queries pass through. */
    *graph = (ops_graph){.recorder = *ctx->handle,
                         .recorders_backend = *ctx->handle->backend,
                         .ctx = *ctx,
                         .end = &graph->steps,
                         .unnamed = &graph->steps};
    struct backend *const backend = &graph->recorders_backend;
    for (int family = 0; family < FAMILY_COUNT; family++)
        backend->solver[family] = &keeper;
    backend->runs_at_once = false;
    backend->enter = NULL;
    backend->note_call = note_call;
    graph->recorder.backend = backend;
    graph->recorder.reports_calls = true;
}
