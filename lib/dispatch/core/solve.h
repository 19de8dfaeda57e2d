/* The second and third steps of a direct call. The first, in lib/dispatch/api, has made a problem. */
#ifndef OPS_DISPATCH_CORE_SOLVE_H
#define OPS_DISPATCH_CORE_SOLVE_H

#include "dispatch/core/backend.h"

/* Has the handle's backend plan the problem and run it, in the default floating-point mode. */
ops_status opsi_solve(const ops_context *ctx, struct problem *problem);

#endif
