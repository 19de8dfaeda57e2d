/* Writes a line for each step, or for each bundle of them. */
#include "os/for_size.h"

#include "dispatch/graph/description.h"

#include "dispatch/core/argument.h"

#include <stdio.h>

struct calls_text opsi_calls_in(const struct step *step)
{
    struct calls_text calls;
    snprintf(calls.text, sizeof calls.text, step->fused.function ? "%ld %s + %ld %s" : "%ld %s",
             step->first.number, step->first.function, step->fused.number, step->fused.function);
    return calls;
}

static const char *path_of(const ops_graph *graph, const struct step *step)
{
    return step->followers > 0 ? graph->ctx.handle->backend->bundler->path(&graph->ctx, step->bundle_plan)
                               : solver_of(graph, &step->problem)->path(&graph->ctx, step->plan);
}

/* Returns the length. With no room it only counts. */
static size_t describe(char *text, size_t room, const ops_graph *graph)
{
    size_t used = 0;
    for (struct step *first = graph->steps; first; first = after(first))
        for (const struct step *step = first; step != after(first); step = step->next)
            used += (size_t)snprintf(text ? text + used : NULL, text ? room - used : 0,
                                     step->next == after(first) ? "%s: %s %s on %s\n" : "%s, ",
                                     opsi_calls_in(step).text, type_of(step->out.dtype)->name,
                                     opsi_shape_text(&step->out).text, path_of(graph, first));
    return used;
}

ops_status opsi_describe_steps(ops_graph *graph)
{
    const size_t size = describe(NULL, 0, graph) + 1;
    void *memory;
    TRY(opsi_host_alloc(&graph->recorder.settings, &memory, size, _Alignof(max_align_t)));
    graph->description = memory;
    graph->description[0] = '\0';
    describe(graph->description, size, graph);
    return OPS_OK;
}
