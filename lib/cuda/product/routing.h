/* Own kernel or cuBLAS, under OPS_VENDOR_AUTO. */
#ifndef OPS_CUDA_PRODUCT_ROUTING_H
#define OPS_CUDA_PRODUCT_ROUTING_H

#include "cuda/runtime/kernels.h"

bool opsi_cuda_beats_vendor(const struct gpu *gpu, const struct product *product,
                            const struct kernel *kernel);

#endif
