/* Checks filters. Packed ones have no strides, so in their place they carry what they were packed for. */
#include "os/for_size.h"

#include "dispatch/core/filters.h"

#include "dispatch/core/weights.h"

#include <string.h>

enum { STAMP_GROUPS, STAMP_FAST_MATH, STAMP_STRIDES, STAMP_DILATIONS = STAMP_STRIDES + 2 };

static void write_stamp(int64_t stamp[OPS_MAX_RANK], const struct conv *conv)
{
    const int64_t facts[OPS_MAX_RANK] = {[STAMP_GROUPS] = conv->product.map.shape[CHANNEL_GROUP],
                                         [STAMP_FAST_MATH] = conv->product.map.flags & OPS_FAST_MATH,
                                         [STAMP_STRIDES] = conv->down.stride,
                                         conv->across.stride,
                                         [STAMP_DILATIONS] = conv->down.dilation,
                                         conv->across.dilation};
    memcpy(stamp, facts, sizeof facts);
}

ops_tensor opsi_packed_filters(const ops_handle *handle, void *start, const struct conv *conv,
                               const ops_tensor *filters)
{
    ops_tensor packed = {.data = start,
                         .dtype = filters->dtype,
                         .rank = filters->rank,
                         .flags = OPS_CONSTANT,
                         .layout = handle->layout};
    memcpy(packed.shape, filters->shape, (size_t)filters->rank * sizeof *packed.shape);
    write_stamp(packed.stride, conv);
    return packed;
}

ops_status opsi_packed_filters_bytes(const ops_handle *handle, size_t *size, const struct conv *conv,
                                     const struct argument *filters)
{
    const int64_t count = filters->tensor->shape[0], k = conv->product.k;
    *size = 0;
    if (count == 0 || k == 0)
        return OPS_OK;
    const int64_t bytes =
        k <= MOST_PACKED_ELEMENTS / count ? handle->backend->packed_filters_size(handle, conv) : -1;
    if (bytes < 0 || bytes > PTRDIFF_MAX - PACKED_ALIGNMENT)
        return opsi_fail(OPS_ERR_SHAPE, "filters is %s; its packed size overflows",
                         opsi_shape_text(filters->tensor).text);
    *size = (size_t)bytes;
    return OPS_OK;
}

static ops_status check_packed(const ops_handle *handle, const struct conv *conv, struct argument *filters)
{
    const ops_tensor *const tensor = filters->tensor;
    if (tensor->layout != handle->layout)
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "filters has layout %#lx but this handle packs as %#lx; pack it with this handle",
                         (unsigned long)tensor->layout, (unsigned long)handle->layout);
    if ((uintptr_t)tensor->data % PACKED_ALIGNMENT != 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "filters is packed, but its data has been changed");
    int64_t stamp[OPS_MAX_RANK];
    write_stamp(stamp, conv);
    for (int i = 0; i < OPS_MAX_RANK; i++)
        if (stamp[i] != tensor->stride[i])
            return opsi_fail(OPS_ERR_ARGUMENT, "filters was packed with %s than this call has",
                             i == STAMP_GROUPS      ? "other groups"
                             : i == STAMP_FAST_MATH ? "another choice of OPS_FAST_MATH"
                             : i < STAMP_DILATIONS  ? "another stride"
                                                    : "another dilation");
    size_t size;
    TRY(opsi_packed_filters_bytes(handle, &size, conv, filters));
    TRY(check_bytes(filters, tensor->data, size, "filters"));
    filters->tensor = tensor;
    return OPS_OK;
}

static ops_status check_alone(struct argument *filters, const ops_tensor *tensor)
{
    if (tensor->layout != 0 && tensor->rank == 2)
        return opsi_fail(OPS_ERR_ARGUMENT, "filters was packed by ops_pack; use ops_pack_filters");
    ops_tensor plain = *tensor;
    if (tensor->layout != 0 && tensor->rank >= 0) { /* a spoiled view keeps its cause in these fields */
        plain.layout = 0;
        memset(plain.stride, 0, sizeof plain.stride);
    }
    const bool is_known = is_type(plain.dtype) && plain.rank >= 0;
    if (is_known && !is_float(plain.dtype) && plain.dtype != OPS_I8)
        return opsi_fail(OPS_ERR_UNSUPPORTED, "filters is %s; it must be of a floating-point type, or i8",
                         type_of(plain.dtype)->name);
    TRY(opsi_storage_check(filters, &plain, "filters"));
    filters->tensor = tensor;
    if (tensor->rank != 3 && tensor->rank != 4)
        return opsi_fail(OPS_ERR_SHAPE,
                         "filters is %s; it must be [F, C / groups, H, W] or [F, C / groups, L]",
                         opsi_shape_text(tensor).text);
    return OPS_OK;
}

static ops_status set_taps(struct conv *conv, const ops_tensor *filters, bool has_strides)
{
    const int axes = filters->rank - 2;
    conv->channels = conv->product.k = filters->shape[1];
    for (int number = 0; number < axes; number++) {
        struct window_axis *const axis = spatial_axis(conv, number, axes);
        const int64_t size = filters->shape[2 + number];
        if (axis->size != 0 && axis->size != size)
            return opsi_fail(OPS_ERR_SHAPE, "window->size[%d] is %lld but filters is %s; leave it at 0",
                             number, (long long)axis->size, opsi_shape_text(filters).text);
        if (size == 0 || __builtin_mul_overflow(conv->product.k, size, &conv->product.k))
            return opsi_fail(OPS_ERR_SHAPE, "filters is %s; %s", opsi_shape_text(filters).text,
                             size == 0 ? "a window needs a tap" : "its size overflows");
        axis->size = size;
        axis->filter_stride = has_strides ? stride_from_end(filters, axes - 1 - number) : 0;
    }
    return OPS_OK;
}

ops_status opsi_set_filters(const ops_handle *handle, struct conv *conv, struct argument *filters,
                            const ops_tensor *tensor, const ops_window *window)
{
    int64_t groups;
    TRY(check_alone(filters, tensor));
    TRY(opsi_read_window(conv, &groups, window, tensor->rank - 2));
    if (tensor->shape[0] % groups != 0)
        return opsi_fail(OPS_ERR_SHAPE, "filters is %s; %lld groups cannot share its %lld filters evenly",
                         opsi_shape_text(tensor).text, (long long)groups, (long long)tensor->shape[0]);
    const bool has_strides = tensor->layout == 0 && !is_empty(filters);
    TRY(set_taps(conv, tensor, has_strides));
    const int64_t count = tensor->shape[0] / groups;
    struct operand *const b = &conv->product.b;
    conv->product.map.shape[COLUMN] = count;
    conv->product.map.shape[CHANNEL_GROUP] = groups;
    *b = (struct operand){.data = tensor->data,
                          .name = filters->name,
                          .dtype = tensor->dtype,
                          .constant = tensor->flags & OPS_CONSTANT,
                          .packed = tensor->layout != 0 && !is_empty(filters)};
    if (has_strides) {
        b->stride[COLUMN] = count > 1 ? tensor->stride[0] : 0;
        b->stride[ROW] = stride_from_end(tensor, tensor->rank - 2);
        b->stride[CHANNEL_GROUP] = groups > 1 ? count * tensor->stride[0] : 0;
    }
    return tensor->layout != 0 ? check_packed(handle, conv, filters) : OPS_OK;
}
