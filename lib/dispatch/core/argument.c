/* Checks on a tensor's own fields, and on how it fits the output. */
#include "dispatch/core/argument.h"

#include "dispatch/core/report.h"
#include "dispatch/core/spoiled.h"

#include <stdio.h>

struct shape_text opsi_shape_text(const ops_tensor *tensor)
{
    struct shape_text shape = {"["};
    size_t used = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%lld", axis ? ", " : "",
                                 (long long)tensor->shape[axis]);
    shape.text[used] = ']';
    return shape;
}

static ops_status check_fields(const ops_tensor *tensor, const char *name)
{
    if (tensor->rank == SPOILED_RANK)
        return opsi_refuse_spoiled(tensor, name);
    if (tensor->rank < 0 || tensor->rank > OPS_MAX_RANK)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s has rank %ld; ranks are 0 to %d", name, (long)tensor->rank,
                         OPS_MAX_RANK);
    if (!is_type(tensor->dtype))
        return opsi_fail(OPS_ERR_ARGUMENT, "%s has dtype %ld, which is no ops_dtype", name,
                         (long)tensor->dtype);
    if (!is_built(tensor->dtype))
        return opsi_fail(OPS_ERR_UNSUPPORTED, "%s is %s, but this libops was built without %s", name,
                         type_of(tensor->dtype)->name,
                         has_blocks(tensor->dtype) ? "it; see --with-block-types"
                                                   : "double; see --enable-double");
    if (tensor->flags & ~(uint32_t)OPS_CONSTANT)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s has flags %#lx; the only tensor flag is OPS_CONSTANT", name,
                         (unsigned long)tensor->flags);
    if (tensor->layout != 0)
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "%s has layout %#lx; only the weights of a product may be packed, or a gather's "
                         "table, or the filters of "
                         "ops_conv",
                         name, (unsigned long)tensor->layout);
    return OPS_OK;
}

static ops_status check_blocks(const ops_tensor *tensor, const char *name)
{
    const char *const type = type_of(tensor->dtype)->name;
    const int last = tensor->rank - 1, length = type_of(tensor->dtype)->block_length;
    if (last >= 0 && tensor->stride[last] != 1)
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s is %s, whose blocks run along the last axis, but that has stride %lld", name,
                         type, (long long)tensor->stride[last]);
    if (last < 0 || cuts_a_block(tensor->dtype, tensor->shape[last]))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s %s; its last axis must be a multiple of %d", name, type,
                         opsi_shape_text(tensor).text, length);
    for (int axis = 0; axis < last; axis++)
        if (tensor->shape[axis] > 1 && cuts_a_block(tensor->dtype, tensor->stride[axis]))
            return opsi_fail(OPS_ERR_SHAPE,
                             "%s is %s with stride %lld on axis %d; it must be a multiple of %d", name, type,
                             (long long)tensor->stride[axis], axis, length);
    return OPS_OK;
}

static ops_status check_span(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    const uintptr_t address = (uintptr_t)tensor->data;
    const int64_t element = dtype_size(tensor->dtype);
    *argument = (struct argument){tensor, name, address, address};
    const int log_length = __builtin_ctz(type_of(tensor->dtype)->block_length);

    int64_t bytes = element, below = 0, above = 0; /* the last two in blocks from the first */
    bool empty = false, overflow = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = tensor->shape[axis];
        if (size < 0)
            return opsi_fail(OPS_ERR_SHAPE, "%s is %s; a size cannot be negative", name,
                             opsi_shape_text(tensor).text);
        int64_t reach;
        empty |= size == 0;
        overflow |= __builtin_mul_overflow(bytes, size, &bytes);
        overflow |= axis + 1 < tensor->rank
                        ? __builtin_mul_overflow(size - 1, tensor->stride[axis] >> log_length, &reach)
                        : __builtin_mul_overflow((size >> log_length) - 1, tensor->stride[axis], &reach);
        overflow |= reach < 0 ? __builtin_sub_overflow(below, reach, &below)
                              : __builtin_add_overflow(above, reach, &above);
    }
    if (empty)
        return OPS_OK;
    int64_t span = 0;
    if (overflow || below >= LONGEST_SPAN || above >= LONGEST_SPAN ||
        __builtin_mul_overflow(below + above + 1, element, &span) || span > LONGEST_SPAN)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; with its strides, its size overflows", name,
                         opsi_shape_text(tensor).text);
    if (!tensor->data)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s is %s but its data is NULL", name,
                         opsi_shape_text(tensor).text);
    if (address & (type_of(tensor->dtype)->alignment - 1U))
        return opsi_fail(OPS_ERR_ARGUMENT, "%s is at %p, which is not aligned for %s", name, tensor->data,
                         type_of(tensor->dtype)->name);
    if (__builtin_sub_overflow(address, below * element, &argument->begin) ||
        __builtin_add_overflow(address, (above + 1) * element, &argument->end))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; its strides reach outside the address space", name,
                         opsi_shape_text(tensor).text);
    return OPS_OK;
}

ops_status opsi_storage_check(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    if (passes_at_once(argument, tensor, name))
        return OPS_OK;
    TRY(check_fields(tensor, name));
    if (has_blocks(tensor->dtype))
        TRY(check_blocks(tensor, name));
    return check_span(argument, tensor, name);
}

static ops_status refuse_type(const ops_tensor *tensor, const char *name)
{
    return opsi_fail(
        OPS_ERR_UNSUPPORTED,
        is_quantised(tensor->dtype)
            ? "%s is %s; only a product's weights, a gather's table and the sides of a copy may be quantised"
            : "%s is %s; it must be of a floating-point type, so convert it with ops_copy",
        name, type_of(tensor->dtype)->name);
}

ops_status opsi_numbers_check(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    TRY(check_fields(tensor, name));
    return has_blocks(tensor->dtype) ? refuse_type(tensor, name) : check_span(argument, tensor, name);
}

ops_status opsi_argument_check(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    TRY(check_fields(tensor, name));
    return is_float(tensor->dtype) ? check_span(argument, tensor, name) : refuse_type(tensor, name);
}

ops_status opsi_refuse_mixture(const struct argument *first, const struct argument *second)
{
    return opsi_fail(
        OPS_ERR_UNSUPPORTED, "%s is %s but %s is %s; f64 mixes with no other type, so convert with ops_copy",
        first->name, type_of(first->tensor->dtype)->name, second->name, type_of(second->tensor->dtype)->name);
}

ops_status opsi_refuse_broadcast(const struct argument *argument, const struct argument *out)
{
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s, which does not broadcast to %s, %s", argument->name,
                     opsi_shape_text(argument->tensor).text, out->name, opsi_shape_text(out->tensor).text);
}
