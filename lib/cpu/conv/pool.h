/* A pool, block by block. */
#ifndef OPS_CPU_CONV_POOL_H
#define OPS_CPU_CONV_POOL_H

#include "cpu/conv/channelwise.h"

void opsi_plan_pooling(struct channelwise *plan, const ops_context *ctx, const struct conv *conv);

task_function opsi_pool_block;

#endif
