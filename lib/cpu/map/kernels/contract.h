/* Contract: the kernels of maps, beside the evaluator that all families share. */
#ifndef OPS_CPU_MAP_KERNELS_CONTRACT_H
#define OPS_CPU_MAP_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"

/* As evaluate, for a program whose form is affine. False if it declines the patch. */
typedef bool affine_kernel(const struct patch *patch);

struct map_kernels {
    affine_kernel *affine; /* NULL without vectors, or if maps are not built */
};

#endif
