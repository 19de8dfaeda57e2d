/* Shapes the launches of the product kernels. */
#ifndef OPS_CUDA_PRODUCT_GRID_H
#define OPS_CUDA_PRODUCT_GRID_H

#include "cuda/product/tiles.h"

struct grid {
    struct launch launch;
    struct tiling tiling;
};

/* For the skinny, ordered and wide gemms. */
struct grid opsi_cuda_tiled_grid(const struct gpu *gpu, const struct product *product,
                                 const struct kernel *kernel, const struct factor *a, const struct factor *b);

struct grid opsi_cuda_quantised_grid(const struct gpu *gpu, const struct product *product,
                                     const struct kernel *kernel);

struct gemv_grid {
    struct launch launch;
    struct lookahead ahead;
};

struct gemv_grid opsi_cuda_gemv_grid(const struct gpu *gpu, const struct product *product,
                                     const struct kernel *kernel);

static inline bool is_skinny(const struct kernel *kernel)
{
    return kernel->module == MODULE_SKINNY || kernel->module == MODULE_ORDERED;
}

#endif
