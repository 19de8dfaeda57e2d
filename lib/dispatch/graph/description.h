/* A graph's steps in words. */
#ifndef OPS_DISPATCH_GRAPH_DESCRIPTION_H
#define OPS_DISPATCH_GRAPH_DESCRIPTION_H

#include "dispatch/graph/graph.h"

/* As in "3 ops_linear + 4 ops_add". */
struct calls_text {
    char text[128];
};

struct calls_text opsi_calls_in(const struct step *step);

/* After planning, writes the graph's description. */
ops_status opsi_describe_steps(ops_graph *graph);

#endif
