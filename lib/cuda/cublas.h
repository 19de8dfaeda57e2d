/* cuBLASLt, opened at run time. */
#ifndef OPS_CUDA_CUBLAS_H
#define OPS_CUDA_CUBLAS_H

#include "cuda/gpu.h"
#include "dispatch/core/settings.h"

enum {
    CUBLAS_ALIGNMENT = 256
}; /* what it wants of a workspace, and the most that it cares about elsewhere */

/* Sets gpu->cublas. */
ops_status opsi_cublas_open(struct gpu *gpu, const struct settings *settings);
void opsi_cublas_close(struct gpu *gpu, const struct settings *settings);
size_t opsi_cublas_version(const struct gpu *gpu);

/* The workspace that its makers advise. */
static inline int64_t cublas_workspace_size(const struct gpu *gpu)
{
    return gpu->architecture >= HOPPER ? 32 << 20 : 4 << 20;
}

/* Whether it can address a matrix of this shape with the operand's strides. */
bool opsi_cublas_addresses(const struct operand *operand, int64_t rows, int64_t columns);

/* Whether it can add the addend and write the output, from factors of this type. */
bool opsi_cublas_finishes(const struct product *product, int32_t dtype);

/* Runs the product as one cublasLtMatmul if there is one for it, and says whether it did. out's rows are
 * contiguous, or it declines; the workspace is aligned. */
ops_status opsi_cublas_try(const struct call *call, const struct product *product, bool *done);

#endif
