/* Makes one step of two, where every tensor then ends as the two would have left it. */
#ifndef OPS_DISPATCH_GRAPH_FUSION_H
#define OPS_DISPATCH_GRAPH_FUSION_H

#include "dispatch/graph/graph.h"

/* Before the steps are planned. */
void opsi_fuse(ops_graph *graph);

#endif
