/* A pool, block by block. */
#ifndef OPS_CPU_CONV_POOL_H
#define OPS_CPU_CONV_POOL_H

#include "cpu/conv/channelwise.h"

void opsi_plan_pooling(struct channelwise *plan, const ops_context *ctx, const struct conv *conv);

void opsi_pool_block(const struct conv *conv, const struct channelwise *plan, int64_t number, char *scratch);

#endif
