/* Contract: the kernels of maps, beside the evaluator that all families share. */
#ifndef OPS_CPU_MAP_KERNELS_CONTRACT_H
#define OPS_CPU_MAP_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"

/* As evaluate, for a program whose form is affine. False if it declines the patch. */
typedef bool affine_kernel(const struct patch *patch);

/* NULL without vectors, or if maps are not built. */
struct map_kernels {
    affine_kernel *affine;
    /* The bytes of opsi_encode_blocks. NULL in f64 too. */
    void (*encode_q8_0)(int32_t dtype, uint8_t *block, const float *from, ptrdiff_t count);
};

#endif
