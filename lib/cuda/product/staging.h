/* Products that reach cuBLAS by way of the workspace, which is aligned. */
#ifndef OPS_CUDA_PRODUCT_STAGING_H
#define OPS_CUDA_PRODUCT_STAGING_H

#include "cuda/runtime/gpu.h"

struct staging {
    int32_t dtype;         /* of both factors, as cuBLAS gets them */
    bool a, b, out;        /* which of them go through the workspace */
    int64_t step;          /* what k and n must be multiples of */
    int64_t rows, columns; /* of a piece */
};

/* Whether cuBLAS would run the product at full speed as it is. */
bool opsi_cuda_suits_vendor(const struct product *product);

/* Says whether staging fits and pays. */
bool opsi_cuda_plan_staging(const struct call *call, const struct product *product, struct staging *staging);

ops_status opsi_cuda_run_staged(const struct call *call, const struct product *product,
                                const struct staging *staging);

#endif
