/* The recorder is one more backend, which keeps problems in place of running them. */
#ifndef OPS_DISPATCH_GRAPH_RECORDER_H
#define OPS_DISPATCH_GRAPH_RECORDER_H

#include "dispatch/graph/graph.h"

/* Starts an empty graph. Its recorder stands in for the context's handle. */
void opsi_start_recording(ops_graph *graph, const ops_context *ctx);

#endif
