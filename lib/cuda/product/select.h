/* Picks the library's own kernel for a product. */
#ifndef OPS_CUDA_PRODUCT_SELECT_H
#define OPS_CUDA_PRODUCT_SELECT_H

#include "cuda/runtime/kernels.h"

/* Whether the kernels would rather have out' = b' a'. */
bool opsi_cuda_better_transposed(const struct product *product);

/* There is one for every product. */
const struct kernel *opsi_cuda_select_kernel(const struct gpu *gpu, const struct product *product);

#endif
