/* Packing weights, and recognising them when they come back. */
#include "dispatch/pack.h"

#include "dispatch/overlap.h"
#include "dispatch/run.h"

/* The bit of a tensor's layout that the handle's own leaves free. */
enum { PACKED_TRANSPOSED = 1 };

/* Keeps a backend's padded size, in bytes, far from overflow. */
static const int64_t most_packed_elements =
    PTRDIFF_MAX / 8 < INT64_C(1) << 44 ? PTRDIFF_MAX / 8 : INT64_C(1) << 44;

static ops_status packed_bytes(const ops_handle *handle, size_t *size, const struct argument *b,
                               bool transposed)
{
    const ops_tensor *const tensor = b->tensor;
    if (tensor->rank != 2)
        return opsi_fail(tensor->rank < 2 ? OPS_ERR_SHAPE : OPS_ERR_UNSUPPORTED,
                         "%s is %s; only one matrix can be packed", b->name, opsi_shape_text(tensor).text);
    const int64_t k = tensor->shape[transposed], n = tensor->shape[!transposed];
    *size = 0;
    if (k == 0 || n == 0)
        return OPS_OK;
    const int64_t bytes =
        k <= most_packed_elements / n ? handle->backend->packed_size(handle, tensor->dtype, k, n) : -1;
    if (bytes < 0 || bytes > PTRDIFF_MAX - PACKED_ALIGNMENT)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; its packed size overflows", b->name,
                         opsi_shape_text(tensor).text);
    *size = (size_t)bytes;
    return OPS_OK;
}

static ops_status check_strided(struct argument *argument, const ops_tensor *tensor, const char *name,
                                bool transposed)
{
    TRY(opsi_storage_check(argument, tensor, name));
    if (has_blocks(tensor->dtype) && !transposed)
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s is %s, whose blocks must run along the summed axis: store it as [N, K], and "
                         "pass OPS_TRANS_B (to ops_gemv, no flag)",
                         name, opsi_dtype_name(tensor->dtype));
    return OPS_OK;
}

static ops_status check_packed(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                               const char *name, bool transposed)
{
    ops_tensor plain = *tensor;
    plain.layout = 0;
    plain.stride[1] = has_blocks(plain.dtype);
    TRY(check_strided(argument, &plain, name, tensor->layout & PACKED_TRANSPOSED));
    if ((tensor->layout & ~(uint32_t)PACKED_TRANSPOSED) != handle->layout)
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "%s has layout %#lx but this handle packs as %#lx; pack it with this "
                         "handle",
                         name, (unsigned long)(tensor->layout & ~(uint32_t)PACKED_TRANSPOSED),
                         (unsigned long)handle->layout);
    if ((tensor->layout & PACKED_TRANSPOSED) != transposed)
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "%s was packed %s OPS_TRANS_B, as %s, but this call reads it as %s", name,
                         transposed ? "without" : "with", transposed ? "[K, N]" : "[N, K]",
                         transposed ? "[N, K]" : "[K, N]");
    if ((uintptr_t)tensor->data % PACKED_ALIGNMENT != 0 || tensor->stride[0] != 0 || tensor->stride[1] != 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s is packed, but its data or strides have been changed", name);
    size_t size;
    TRY(packed_bytes(handle, &size, argument, transposed));
    TRY(check_bytes(argument, tensor->data, size, name));
    argument->tensor = tensor;
    return OPS_OK;
}

ops_status opsi_weights_check(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                              const char *name, bool transposed)
{
    return tensor->layout != 0 && tensor->rank == 2 ? check_packed(handle, argument, tensor, name, transposed)
                                                    : check_strided(argument, tensor, name, transposed);
}

/* Room to align the packed bytes inside any memory. */
static size_t with_slack(size_t size)
{
    return size == 0 ? 0 : size + PACKED_ALIGNMENT - 1;
}

/* A caller may pass the flags of the product that will use the weights; only OPS_TRANS_B matters. */
static ops_status measure(const ops_handle *handle, size_t *size, struct argument *b,
                          const ops_tensor *tensor, unsigned flags)
{
    const unsigned unknown =
        flags & ~(unsigned)(OPS_TRANS_A | OPS_TRANS_B | OPS_FAST_MATH | OPS_REPRODUCIBLE);
    if (unknown)
        return opsi_fail(OPS_ERR_ARGUMENT, "flags has %#x, which is no flag of this call", unknown);
    if (tensor->layout != 0 && tensor->rank == 2)
        return opsi_fail(OPS_ERR_ARGUMENT, "b is packed already");
    TRY(check_strided(b, tensor, "b", flags & OPS_TRANS_B));
    return packed_bytes(handle, size, b, flags & OPS_TRANS_B);
}

static ops_status pack_size(const ops_handle *handle, size_t *size, const ops_tensor *tensor, unsigned flags)
{
    TRY(require(handle, "handle"));
    TRY(require(size, "size"));
    struct argument b;
    size_t bytes;
    TRY(measure(handle, &bytes, &b, tensor, flags));
    *size = with_slack(bytes);
    return OPS_OK;
}

ops_status ops_pack_size(const ops_handle *handle, size_t *size, ops_tensor b, unsigned flags)
{
    return opsi_report(__func__, pack_size(handle, size, &b, flags));
}

static ops_status pack(const ops_context *ctx, ops_tensor *packed, char *memory, size_t size,
                       const ops_tensor *tensor, unsigned flags)
{
    TRY(check_call(ctx, 0, 0));
    TRY(require(packed, "packed"));
    struct argument b;
    size_t bytes;
    TRY(measure(ctx->handle, &bytes, &b, tensor, flags));
    if (size < with_slack(bytes))
        return opsi_fail(OPS_ERR_ARGUMENT, "size is %zu but b needs %zu; ask ops_pack_size", size,
                         with_slack(bytes));
    const bool transposed = flags & OPS_TRANS_B;
    char *start = NULL;
    if (bytes != 0) {
        TRY(require(memory, "memory"));
        start = memory + -(uintptr_t)memory % PACKED_ALIGNMENT;
        struct argument target;
        TRY(check_bytes(&target, start, bytes, "memory"));
        TRY(check_apart(&target, &b));
        struct operand source;
        set_operand(&source, &b);
        if (transposed)
            swap_sizes(&source.stride[ROW], &source.stride[COLUMN]);
        TRY(ctx->handle->backend->pack(ctx, start, &source, tensor->shape[transposed],
                                       tensor->shape[!transposed]));
    }
    *packed = (ops_tensor){
        .data = start,
        .dtype = tensor->dtype,
        .rank = 2,
        .flags = OPS_CONSTANT,
        .layout = ctx->handle->layout | (transposed ? PACKED_TRANSPOSED : 0U),
        .shape = {tensor->shape[0], tensor->shape[1]},
    };
    return OPS_OK;
}

ops_status ops_pack(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size, ops_tensor b,
                    unsigned flags)
{
    return opsi_report(__func__, pack(ctx, packed, memory, size, &b, flags));
}
