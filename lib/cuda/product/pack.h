/* Packed weights are their columns, each contiguous along k. So they are strided weights like any other. */
#ifndef OPS_CUDA_PRODUCT_PACK_H
#define OPS_CUDA_PRODUCT_PACK_H

#include "cuda/runtime/gpu.h"

enum { PACKED_LAYOUT = 0x43550002 };

struct operand opsi_cuda_packed_view(struct operand b, int64_t k);
int64_t opsi_cuda_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
ops_status opsi_cuda_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k,
                          int64_t n);

#endif
