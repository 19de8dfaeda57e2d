/* What is done to all the steps of a graph, in their order. */
#ifndef OPS_DISPATCH_GRAPH_STEPS_H
#define OPS_DISPATCH_GRAPH_STEPS_H

#include "dispatch/graph/graph.h"

ops_status opsi_plan_steps(ops_graph *graph);
ops_status opsi_run_steps(const ops_context *ctx, ops_graph *graph);
void opsi_free_steps(ops_graph *graph);

#endif
