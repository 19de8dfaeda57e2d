/* Runs a graph as a CUDA graph. */
#ifndef OPS_CUDA_RUNTIME_REPLAY_H
#define OPS_CUDA_RUNTIME_REPLAY_H

#include "dispatch/core/backend.h"

extern const struct replayer opsi_cuda_replayer;

#endif
