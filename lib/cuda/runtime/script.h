/* A script is a program in the form that kernels run. */
#ifndef OPS_CUDA_RUNTIME_SCRIPT_H
#define OPS_CUDA_RUNTIME_SCRIPT_H

#include "cuda/device/arguments.h"
#include "dispatch/core/problem.h"

/* Slot i is in[i]. */
void opsi_cuda_encode_map(struct script *script, const struct map *map);

/* x0 is in the accumulator at the start, and in slot 0 throughout. */
void opsi_cuda_encode_epilogue(struct script *script, const struct map *map);

/* x0 is beta * in[0] + in[map->count]. */
void opsi_cuda_encode_second_pass(struct script *script, const struct map *map, double beta);

#endif
