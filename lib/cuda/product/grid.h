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

/* NULL if no tile fits. */
const struct kernel *opsi_cuda_pick_decoding_gemm(const struct gpu *gpu, const struct product *product);
struct grid opsi_cuda_decoding_grid(const struct gpu *gpu, const struct product *product,
                                    const struct kernel *kernel);
struct segments opsi_cuda_stage_segments(const struct product *product);

bool opsi_cuda_integer_gemv_fits(const struct gpu *gpu, const struct product *product,
                                 const struct kernel *kernel);
/* Completes arguments whose branches have their products. */
struct launch opsi_cuda_integer_grid(const struct gpu *gpu, struct bundle_arguments *arguments, int branches,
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
