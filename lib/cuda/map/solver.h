/* Maps on the GPU, and those that other families make of their own. */
#ifndef OPS_CUDA_MAP_SOLVER_H
#define OPS_CUDA_MAP_SOLVER_H

#include "cuda/runtime/gpu.h"

extern const struct solver opsi_cuda_map_solver;

/* For one that is simplified, and within reach. */
ops_status opsi_cuda_run_map(const struct call *call, const struct map *map);

/* to is contiguous along the inner axis. Without from, it is filled with zeros. */
ops_status opsi_cuda_copy_matrix(const struct call *call, const struct operand *to,
                                 const struct operand *from, const int64_t shape[2], int inner);

/* Runs a product's map, whose x0 is sums + beta * in[0]. */
ops_status opsi_cuda_second_pass(const struct call *call, const struct map *map, const struct operand *sums,
                                 double beta);

#endif
