/* A convolution in which each filter sees one channel. */
#ifndef OPS_CPU_CONV_DEPTHWISE_H
#define OPS_CPU_CONV_DEPTHWISE_H

#include "cpu/conv/channelwise.h"

/* With more taps, its tables would not fit on the stack. */
enum { MOST_DEPTHWISE_TAPS = 128 };

/* Otherwise lanes are better spent on the filters of one group. The kernel is for f32 alone. */
static inline bool is_depthwise(const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    return !conv->product.map.is_f64 && conv->channels == 1 && shape[CHANNEL_GROUP] >= shape[COLUMN] &&
           conv->product.k <= MOST_DEPTHWISE_TAPS;
}

/* The filters have strides. If this declines, the conv is as it was, and dense kernels give the same bits. */
bool opsi_plan_depthwise(struct channelwise *plan, const ops_context *ctx, struct conv *conv);

void opsi_depthwise_block(const struct conv *conv, const struct channelwise *plan, int64_t number,
                          char *scratch);

#endif
