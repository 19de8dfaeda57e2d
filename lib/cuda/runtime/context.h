/* All work is done in the GPU's primary context. Whatever the caller had current is put back after it. */
#ifndef OPS_CUDA_RUNTIME_CONTEXT_H
#define OPS_CUDA_RUNTIME_CONTEXT_H

#include "cuda/runtime/gpu.h"

ops_status opsi_cuda_enter(const ops_context *ctx, bool *switched);

/* Passes on the status of the work in between. */
ops_status opsi_cuda_leave(const ops_context *ctx, bool switched, ops_status status);

#endif
