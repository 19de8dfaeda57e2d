/* A convolution or a pool is one launch. */
#ifndef OPS_CUDA_CONV_PLAN_H
#define OPS_CUDA_CONV_PLAN_H

#include "cuda/conv/arguments.h"
#include "cuda/product/tiles.h"

struct conv_plan {
    struct launch launch;
    struct conv_arguments arguments;
};

/* Only the ordered gemm has room for these. */
static inline bool has_rare_expression(const struct map *map)
{
    return map->program.form.calls_libm || reads_integers(map);
}

/* Whether each quad of an operand's channels is one aligned access. */
static inline bool in_quads(const struct operand *operand, int64_t channels)
{
    return operand->data && channels % QUAD == 0 &&
           alignment_along(operand, CONV_AXES, COLUMN) >= bytes_of(operand->dtype, QUAD);
}

static inline bool has_pixels_first(const struct operand *operand)
{
    return operand->stride[ACROSS] != 0 && llabs(operand->stride[ACROSS]) < llabs(operand->stride[COLUMN]);
}

/* All but what depends on the kernel. It merges the map's pixels. */
void opsi_cuda_write_conv(struct conv_arguments *arguments, struct conv *conv);

void opsi_cuda_plan_channelwise(struct conv_plan *plan, const struct gpu *gpu, struct conv *conv);
void opsi_cuda_plan_dense(struct conv_plan *plan, const struct gpu *gpu, struct conv *conv);

#endif
