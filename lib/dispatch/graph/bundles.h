/* Offers a backend the steps that it could run as one. */
#ifndef OPS_DISPATCH_GRAPH_BUNDLES_H
#define OPS_DISPATCH_GRAPH_BUNDLES_H

#include "dispatch/graph/graph.h"

/* Before the steps are planned. */
ops_status opsi_find_bundles(ops_graph *graph);

#endif
