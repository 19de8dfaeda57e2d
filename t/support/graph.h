/* What the tests of graphs share. */
#ifndef OPS_TEST_GRAPH_H
#define OPS_TEST_GRAPH_H

#include "support/array.h"

struct recording {
    ops_graph *graph;
    ops_context ctx;
};

static inline struct recording begin_on(const struct target *target)
{
    struct recording recording;
    must(ops_graph_begin(&target->ctx, &recording.graph, &recording.ctx));
    return recording;
}

static inline void discard(ops_graph *graph, const struct target *target)
{
    must(ops_sync(&target->ctx));
    ops_graph_destroy(graph);
}

/* How often a character is in its description: '\n' counts steps, and '+' those that are fused. */
static inline int count_in(const ops_graph *graph, char wanted)
{
    int count = 0;
    for (const char *next = ops_graph_describe(graph); *next; next++)
        count += *next == wanted;
    return count;
}

#endif
