/* Own kernel or cuBLAS. */
#ifndef OPS_CUDA_PRODUCT_ROUTING_H
#define OPS_CUDA_PRODUCT_ROUTING_H

#include "cuda/runtime/kernels.h"

bool opsi_cuda_goes_to_vendor(const struct gpu *gpu, const struct product *product, const struct kernel *own);

#endif
