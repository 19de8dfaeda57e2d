/* Packed filters are strided ones like any other: each is contiguous along k, and starts on a chunk. Those of
 * a depthwise layer lie side by side instead, tap by tap. */
#ifndef OPS_CUDA_CONV_FILTERS_H
#define OPS_CUDA_CONV_FILTERS_H

#include "cuda/product/arguments.h"
#include "cuda/runtime/gpu.h"

/* Otherwise threads are better spent on the filters of one group. */
static inline bool is_depthwise(const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    return conv->channels == 1 && shape[CHANNEL_GROUP] >= shape[COLUMN] && conv->product.k <= ORDERED_RUN;
}

/* Gives packed filters their strides. */
void opsi_cuda_open_filters(struct conv *conv);
ops_status opsi_cuda_check_filters(const struct call *call, const struct conv *conv);

/* Entries for struct backend. */
int64_t opsi_cuda_filters_size(const ops_handle *handle, const struct conv *conv);
ops_status opsi_cuda_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv);

#endif
