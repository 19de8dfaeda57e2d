/* Allocates, copies to and from the host, and makes and waits for streams. */
#include "cuda/runtime/memory.h"

#include "cuda/runtime/context.h"
#include "cuda/runtime/reach.h"

static ops_status allocate(const struct gpu *gpu, void **memory, size_t size)
{
    CUdeviceptr address = 0;
    const CUresult result = gpu->driver.allocate(&address, size);
    /* A size that no GPU could hold counts as an invalid value to the driver. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE)
        return opsi_fail(OPS_ERR_MEMORY, "GPU %d has no room for %zu bytes", gpu->index, size);
    *memory = (void *)(uintptr_t)address;
    return checked(&gpu->driver, result, "allocate on the GPU");
}

ops_status opsi_cuda_alloc(ops_handle *handle, void **memory, size_t size)
{
    const ops_context ctx = {.handle = handle};
    bool switched;
    TRY(opsi_cuda_enter(&ctx, &switched));
    return opsi_cuda_leave(&ctx, switched, allocate(handle->state, memory, size));
}

void opsi_cuda_free(ops_handle *handle, void *memory)
{
    const ops_context ctx = {.handle = handle};
    bool switched;
    if (opsi_cuda_enter(&ctx, &switched) != OPS_OK)
        return;
    (void)call_of(&ctx).gpu->driver.release((uintptr_t)memory);
    (void)opsi_cuda_leave(&ctx, switched, OPS_OK);
}

static ops_status wait_for(struct call call)
{
    const struct driver *driver = &call.gpu->driver;
    return checked(driver, driver->stream_synchronize(call.stream), "finish the stream's work");
}

/* Both directions wait: from pinned memory the driver would return while it still reads. */
static ops_status upload(struct call call, void *device, const void *host, size_t size)
{
    const struct driver *driver = &call.gpu->driver;
    TRY(opsi_cuda_check_bytes(&call, "dst", device, size, WRITE));
    TRY(checked(driver, driver->upload((uintptr_t)device, host, size, call.stream), "copy to the GPU"));
    return wait_for(call);
}

static ops_status download(struct call call, void *host, const void *device, size_t size)
{
    const struct driver *driver = &call.gpu->driver;
    TRY(opsi_cuda_check_bytes(&call, "src", device, size, READ));
    TRY(checked(driver, driver->download(host, (uintptr_t)device, size, call.stream), "copy from the GPU"));
    return wait_for(call);
}

ops_status opsi_cuda_upload(const ops_context *ctx, void *device, const void *host, size_t size)
{
    bool switched;
    TRY(opsi_cuda_enter(ctx, &switched));
    return opsi_cuda_leave(ctx, switched, upload(call_of(ctx), device, host, size));
}

ops_status opsi_cuda_download(const ops_context *ctx, void *host, const void *device, size_t size)
{
    bool switched;
    TRY(opsi_cuda_enter(ctx, &switched));
    return opsi_cuda_leave(ctx, switched, download(call_of(ctx), host, device, size));
}

ops_status opsi_cuda_sync(const ops_context *ctx)
{
    bool switched;
    TRY(opsi_cuda_enter(ctx, &switched));
    return opsi_cuda_leave(ctx, switched, wait_for(call_of(ctx)));
}

ops_status opsi_cuda_stream_create(ops_handle *handle, ops_stream *stream)
{
    const ops_context ctx = {.handle = handle};
    const struct driver *driver = &call_of(&ctx).gpu->driver;
    bool switched;
    TRY(opsi_cuda_enter(&ctx, &switched));
    CUstream native = NULL;
    const CUresult result = driver->stream_create(&native, CU_STREAM_NON_BLOCKING);
    stream->native = native;
    return opsi_cuda_leave(&ctx, switched, checked(driver, result, "make a stream"));
}

void opsi_cuda_stream_destroy(ops_handle *handle, ops_stream stream)
{
    const ops_context ctx = {.handle = handle};
    bool switched;
    if (!stream.native || opsi_cuda_enter(&ctx, &switched) != OPS_OK)
        return;
    (void)call_of(&ctx).gpu->driver.stream_destroy(stream.native);
    (void)opsi_cuda_leave(&ctx, switched, OPS_OK);
}
