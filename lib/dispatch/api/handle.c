/* The life of handles, streams and contexts. */
#include "os/for_size.h"

#include "dispatch/api/backends.h"
#include "dispatch/core/call.h"

#include <stdio.h>

static ops_status create_handle(ops_handle **result, const ops_config *config)
{
    TRY(require(result, "handle"));
    *result = NULL;
    struct settings settings;
    TRY(opsi_settings_read(&settings, config));
    void *memory;
    TRY(opsi_host_alloc(&settings, &memory, sizeof(ops_handle), _Alignof(ops_handle)));
    ops_handle *const handle = memory;
    handle->settings = settings;

    /* A GPU or vendor library that turns out to be missing is not this call's failure. */
    char earlier_error[MESSAGE_SIZE];
    snprintf(earlier_error, sizeof earlier_error, "%s", ops_last_error());
    const ops_status status = opsi_backend_open(handle);
    if (status != OPS_OK) {
        opsi_host_free(&settings, handle);
        return status;
    }
    opsi_set_error("%s", earlier_error);
    handle->reports_calls = settings.trace;
    *result = handle;
    return OPS_OK;
}

ops_status ops_handle_create(ops_handle **handle, const ops_config *config)
{
    return opsi_report(__func__, create_handle(handle, config));
}

void ops_handle_destroy(ops_handle *handle)
{
    if (!handle || is_recorder(handle))
        return;
    handle->backend->close(handle);
    const struct settings settings = handle->settings;
    opsi_host_free(&settings, handle);
}

ops_device ops_handle_device(const ops_handle *handle)
{
    return handle ? handle->backend->device : OPS_DEVICE_AUTO;
}

const char *ops_handle_describe(const ops_handle *handle)
{
    return handle ? handle->description : "no handle";
}

size_t ops_workspace_size(const ops_handle *handle)
{
    return handle ? handle->workspace_size : 0;
}

static ops_status create_stream(ops_handle *handle, ops_stream *stream)
{
    TRY(require(stream, "stream"));
    stream->native = NULL;
    TRY(require(handle, "handle"));
    return handle->backend->stream_create ? handle->backend->stream_create(handle, stream) : OPS_OK;
}

ops_status ops_stream_create(ops_handle *handle, ops_stream *stream)
{
    return opsi_report(__func__, create_stream(handle, stream));
}

void ops_stream_destroy(ops_handle *handle, ops_stream stream)
{
    if (handle && stream.native && handle->backend->stream_destroy)
        handle->backend->stream_destroy(handle, stream);
}

static ops_status open_context(ops_context *ctx, const ops_config *config)
{
    TRY(require(ctx, "ctx"));
    *ctx = (ops_context){0};
    TRY(create_handle(&ctx->handle, config));
    TRY(create_stream(ctx->handle, &ctx->stream));
    ctx->workspace.size = ctx->handle->workspace_size;
    if (ctx->workspace.size == 0)
        return OPS_OK;
    return ctx->handle->backend->alloc(ctx->handle, &ctx->workspace.data, ctx->workspace.size);
}

ops_status ops_open(ops_context *ctx, const ops_config *config)
{
    const ops_status status = open_context(ctx, config);
    if (status != OPS_OK)
        ops_close(ctx);
    return opsi_report(__func__, status);
}

void ops_close(ops_context *ctx)
{
    if (!ctx || is_recorder(ctx->handle)) /* a recorder owns nothing */
        return;
    ops_free(ctx->handle, ctx->workspace.data);
    ops_stream_destroy(ctx->handle, ctx->stream);
    ops_handle_destroy(ctx->handle);
    *ctx = (ops_context){0};
}
