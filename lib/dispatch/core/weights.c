/* Checks weights as they were given, and recognises packed ones when they come back. */
#include "dispatch/core/weights.h"

#include "dispatch/core/overlap.h"

ops_status opsi_place_packed(char **start, char *memory, size_t bytes, const struct argument *source)
{
    struct argument target;
    TRY(require(memory, "memory"));
    *start = memory + -(uintptr_t)memory % PACKED_ALIGNMENT;
    TRY(check_bytes(&target, *start, bytes, "memory"));
    return check_apart(&target, source);
}

ops_status opsi_packed_bytes(const ops_handle *handle, size_t *size, const struct argument *b,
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
        k <= MOST_PACKED_ELEMENTS / n ? handle->backend->packed_size(handle, tensor->dtype, k, n) : -1;
    if (bytes < 0 || bytes > PTRDIFF_MAX - PACKED_ALIGNMENT)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; its packed size overflows", b->name,
                         opsi_shape_text(tensor).text);
    *size = (size_t)bytes;
    return OPS_OK;
}

ops_status opsi_check_unpacked(struct argument *argument, const ops_tensor *tensor, const char *name,
                               bool transposed)
{
    TRY(opsi_storage_check(argument, tensor, name));
    if (!is_float(tensor->dtype) && !is_quantised(tensor->dtype))
        return opsi_fail(OPS_ERR_UNSUPPORTED, "%s is %s; of the integer types, weights may only be i8", name,
                         type_of(tensor->dtype)->name);
    if (has_blocks(tensor->dtype) && !transposed)
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s is %s, whose blocks must run along the summed axis: store it as [N, K], and "
                         "pass OPS_TRANS_B (to ops_gemv, no flag)",
                         name, type_of(tensor->dtype)->name);
    return OPS_OK;
}

static ops_status check_packed(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                               const char *name, bool transposed)
{
    ops_tensor plain = *tensor;
    plain.layout = 0;
    plain.stride[1] = has_blocks(plain.dtype);
    TRY(opsi_check_unpacked(argument, &plain, name, tensor->layout & PACKED_TRANSPOSED));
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
    TRY(opsi_packed_bytes(handle, &size, argument, transposed));
    TRY(check_bytes(argument, tensor->data, size, name));
    argument->tensor = tensor;
    return OPS_OK;
}

ops_status opsi_weights_check(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                              const char *name, bool transposed)
{
    return tensor->layout != 0 && tensor->rank == 2 ? check_packed(handle, argument, tensor, name, transposed)
                                                    : opsi_check_unpacked(argument, tensor, name, transposed);
}
