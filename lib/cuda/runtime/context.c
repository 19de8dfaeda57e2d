/* Makes the GPU's context current, and puts the caller's back. */
#include "cuda/runtime/context.h"

ops_status opsi_cuda_enter(const ops_context *ctx, bool *switched)
{
    const struct gpu *gpu = ctx->handle->state;
    CUcontext current = NULL;
    *switched = gpu->driver.context_current(&current) != CUDA_SUCCESS || current != gpu->context;
    return *switched ? checked(&gpu->driver, gpu->driver.context_push(gpu->context), "use the GPU's context")
                     : OPS_OK;
}

/* The driver's own word for this is "invalid resource handle". */
static ops_status blame_foreign_stream(const struct gpu *gpu, CUstream stream, ops_status status)
{
    CUcontext owner = NULL;
    if (gpu->driver.stream_context(stream, &owner) != CUDA_SUCCESS || owner == gpu->context)
        return status;
    return opsi_fail(OPS_ERR_ARGUMENT,
                     "ctx->stream belongs to another CUDA context than GPU %d's primary one (%s)", gpu->index,
                     ops_last_error());
}

ops_status opsi_cuda_leave(const ops_context *ctx, bool switched, ops_status status)
{
    const struct gpu *gpu = ctx->handle->state;
    CUcontext popped = NULL;
    if (status == OPS_ERR_DEVICE)
        status = blame_foreign_stream(gpu, ctx->stream.native, status);
    if (switched)
        (void)gpu->driver.context_pop(&popped);
    return status;
}
