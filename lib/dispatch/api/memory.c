/* Memory on a handle's device, and transfers between that and the host. */
#include "dispatch/core/call.h"

static ops_status allocate(ops_handle *handle, void **memory, size_t size)
{
    TRY(require(memory, "memory"));
    *memory = NULL;
    TRY(require(handle, "handle"));
    return size == 0 ? OPS_OK : handle->backend->alloc(handle, memory, size);
}

ops_status ops_alloc(ops_handle *handle, void **memory, size_t size)
{
    return opsi_report(__func__, allocate(handle, memory, size));
}

void ops_free(ops_handle *handle, void *memory)
{
    if (handle && memory)
        handle->backend->free(handle, memory);
}

static ops_status check_buffer(const void *data, size_t size, const char *name)
{
    struct argument buffer;
    TRY(require(data, name));
    return check_bytes(&buffer, data, size, name);
}

static ops_status transfer(const ops_context *ctx, void *to, const void *from, size_t size, bool upload)
{
    TRY(opsi_check_direct(ctx));
    if (size == 0)
        return OPS_OK;
    TRY(check_buffer(to, size, upload ? "dst" : "host"));
    TRY(check_buffer(from, size, upload ? "host" : "src"));
    const struct backend *const backend = ctx->handle->backend;
    return (upload ? backend->upload : backend->download)(ctx, to, from, size);
}

ops_status ops_upload(const ops_context *ctx, void *dst, const void *host, size_t size)
{
    return opsi_finish_direct(ctx, __func__, transfer(ctx, dst, host, size, true));
}

ops_status ops_download(const ops_context *ctx, void *host, const void *src, size_t size)
{
    return opsi_finish_direct(ctx, __func__, transfer(ctx, host, src, size, false));
}

ops_status ops_sync(const ops_context *ctx)
{
    ops_status status = opsi_check_direct(ctx);
    if (status == OPS_OK && ctx->handle->backend->sync)
        status = ctx->handle->backend->sync(ctx);
    return opsi_finish_direct(ctx, __func__, status);
}
