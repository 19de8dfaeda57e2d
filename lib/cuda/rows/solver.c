/* UNFINISHED */
#include "cuda/rows/solver.h"
static ops_status plan(const ops_context *ctx, struct problem *problem, void *memory)
{
    (void)ctx, (void)problem, (void)memory;
    return opsi_fail(OPS_ERR_UNSUPPORTED, "no solver yet");
}
const struct solver opsi_cuda_rows_solver = {0, plan, NULL};
