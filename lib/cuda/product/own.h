/* A product on the library's own kernels. */
#ifndef OPS_CUDA_PRODUCT_OWN_H
#define OPS_CUDA_PRODUCT_OWN_H

#include "cuda/product/arguments.h"
#include "cuda/runtime/kernels.h"

struct own_plan {
    bool in_halves; /* it has more tiles than one launch can count; then only the launch's kernel is set */
    struct launch launch;
    union {
        struct gemv_arguments gemv;
        struct bundle_arguments bundle;
        struct product_arguments tiled;
    } arguments;
};

void opsi_cuda_plan_own(const struct gpu *gpu, const struct product *product, const struct kernel *kernel,
                        struct own_plan *plan);
ops_status opsi_cuda_run_own(const struct call *call, const struct product *product,
                             const struct own_plan *plan);

static inline struct bundle_arguments empty_bundle(void)
{
    return (struct bundle_arguments){.early = true, .first_block = {0, UINT32_MAX, UINT32_MAX}};
}

static inline bool takes_bundles(const struct kernel *kernel)
{
    return kernel->module == MODULE_BUNDLE || kernel->module == MODULE_INTEGER;
}

/* Completes arguments whose branches have their products. `whole` has the columns of them all. */
struct launch opsi_cuda_bundle_grid(const struct gpu *gpu, const struct product *whole,
                                    const struct kernel *kernel, struct bundle_arguments *arguments,
                                    int branches);

union scale opsi_cuda_scale_of(const struct product *product);
struct epilogue opsi_cuda_epilogue_of(const struct map *map);

/* All but the lookahead. */
void opsi_cuda_write_gemv(struct gemv_arguments *arguments, const struct product *product);

/* Selects, plans and runs at once, for what cuBLAS has left undone. */
ops_status opsi_cuda_fall_back(const struct call *call, const struct product *product);

#endif
