/* Products on the GPU. */
#ifndef OPS_CUDA_PRODUCT_SOLVER_H
#define OPS_CUDA_PRODUCT_SOLVER_H

#include "cuda/runtime/gpu.h"

extern const struct solver opsi_cuda_product_solver;

/* Opens cuBLASLt if it is wanted, and sets the handle's workspace size and packed layout. */
ops_status opsi_cuda_open_products(ops_handle *handle);
void opsi_cuda_close_products(ops_handle *handle);

#endif
