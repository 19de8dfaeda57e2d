/* Moves a tensor from the file to a device, and gives the file's pages back, so that it is resident once. */
#include "file/tensors.h"

/* copy and pack may leave *memory allocated when they fail. */

static ops_status copy(const ops_context *ctx, ops_tensor *tensor, void **memory, const struct tensor *stored)
{
    const struct mapping *const mapping = &stored->part->mapping;
    const size_t start = (size_t)stored->offset, end = start + (size_t)stored->size;
    TRY(ops_alloc(ctx->handle, memory, end - start));
    /* A piece at a time, so that little of the file is resident beside the copy. */
    for (size_t offset = start, size; offset < end; offset += size) {
        size = MAPPED_AT_ONCE - offset % MAPPED_AT_ONCE;
        size = size < end - offset ? size : end - offset;
        opsi_file_will_read(mapping, offset, size);
        TRY(ops_upload(ctx, (char *)*memory + (offset - start), mapping->bytes + offset, size));
        opsi_file_release(mapping, offset, size);
    }
    tensor->data = *memory;
    return ops_sync(ctx); /* as OPS_CONSTANT promises */
}

static ops_status pack_view(const ops_context *ctx, ops_tensor *tensor, void **memory)
{
    size_t size;
    TRY(ops_pack_size(ctx->handle, &size, *tensor, OPS_TRANS_B));
    TRY(ops_alloc(ctx->handle, memory, size));
    return ops_pack(ctx, tensor, *memory, size, *tensor, OPS_TRANS_B);
}

static ops_status pack(const ops_context *ctx, ops_tensor *tensor, void **memory, const struct tensor *stored)
{
    if (stored->rank != 2)
        return fail(OPS_ERR_SHAPE, "OPS_TRANS_B packs a matrix, and this is %s", stored->description);
    const ops_device device = ops_handle_device(ctx->handle);
    if ((device == OPS_DEVICE_CPU || device == OPS_DEVICE_REFERENCE) && is_aligned(stored)) {
        const struct mapping *const mapping = &stored->part->mapping;
        opsi_file_will_read(mapping, (size_t)stored->offset, (size_t)stored->size);
        const ops_status status = pack_view(ctx, tensor, memory);
        opsi_file_release(mapping, (size_t)stored->offset, (size_t)stored->size);
        return status;
    }
    void *staged = NULL;
    ops_status status = copy(ctx, tensor, &staged, stored);
    if (status == OPS_OK)
        status = pack_view(ctx, tensor, memory);
    ops_free(ctx->handle, staged);
    return status;
}

static ops_status load(const ops_context *ctx, ops_tensor *tensor, void **memory, const ops_file *file,
                       const char *name, unsigned flags)
{
    TRY(not_null(memory));
    *memory = NULL;
    TRY(not_null(ctx));
    TRY(not_null(tensor));
    const unsigned unknown = flags & ~(unsigned)OPS_TRANS_B;
    if (unknown)
        return fail(OPS_ERR_ARGUMENT, "flags has %#x, which is no flag of this call", unknown);
    struct tensor *stored;
    ops_tensor loaded;
    TRY(opsi_file_view(file, name, &stored, &loaded));
    const ops_status status = flags ? pack(ctx, &loaded, memory, stored) : copy(ctx, &loaded, memory, stored);
    if (status == OPS_OK) {
        *tensor = loaded;
    } else {
        ops_free(ctx->handle, *memory);
        *memory = NULL;
    }
    return about_tensor(stored, status);
}

ops_status ops_file_load(const ops_context *ctx, ops_tensor *tensor, void **memory, ops_file *file,
                         const char *name, unsigned flags)
{
    return within(__func__, load(ctx, tensor, memory, file, name, flags));
}
