/* The kernel for a shift, scale and offset per channel. */
#ifndef OPS_CUDA_MAP_CHANNELS_H
#define OPS_CUDA_MAP_CHANNELS_H

#include "cuda/map/arguments.h"
#include "cuda/runtime/kernels.h"

/* The launch has no kernel unless the map is such a one, on whole chunks. */
struct launch opsi_cuda_plan_channels(const struct map *map, struct channel_arguments *arguments);

#endif
