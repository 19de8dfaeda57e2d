/* Rows on the GPU. */
#ifndef OPS_CUDA_ROWS_SOLVER_H
#define OPS_CUDA_ROWS_SOLVER_H

#include "dispatch/core/backend.h"

extern const struct solver opsi_cuda_rows_solver;

#endif
