/* The helpers that make and reshape tensors. */
#include "os/for_size.h"

#include "dispatch/core/problem.h"
#include "dispatch/core/spoiled.h"

const char *ops_dtype_name(ops_dtype dtype)
{
    return is_type((int32_t)dtype) ? type_of((int32_t)dtype)->name : "unknown";
}

size_t ops_bytes(ops_dtype dtype, int64_t elements)
{
    const int32_t type = (int32_t)dtype;
    ptrdiff_t bytes;
    if (elements < 0 || cuts_a_block(type, elements) ||
        __builtin_mul_overflow(blocks_of(type, elements), dtype_size(type), &bytes))
        return 0;
    return (size_t)bytes;
}

ops_tensor ops_none(void)
{
    return (ops_tensor){0};
}

/* With every field written out, compilers store them directly, rather than start by clearing the struct. */
ops_tensor ops_vector(const void *data, ops_dtype dtype, int64_t size)
{
    return (ops_tensor){(void *)data, (int32_t)dtype, 1, 0, 0, {size, 0, 0, 0, 0, 0}, {1, 0, 0, 0, 0, 0}};
}

ops_tensor ops_matrix(const void *data, ops_dtype dtype, int64_t rows, int64_t columns)
{
    return (ops_tensor){
        (void *)data, (int32_t)dtype, 2, 0, 0, {rows, columns, 0, 0, 0, 0}, {columns, 1, 0, 0, 0, 0}};
}

ops_tensor ops_dense(const void *data, ops_dtype dtype, int rank, const int64_t *shape)
{
    if (rank < 0 || rank > OPS_MAX_RANK)
        return spoiled(BAD_RANK, rank, 0, 0);
    if (rank > 0 && !shape)
        return spoiled(NO_SHAPE, 0, 0, 0);
    ops_tensor t = {.data = (void *)data, .dtype = (int32_t)dtype, .rank = rank};
    uint64_t stride = 1; /* wraps only for a shape that the operator will refuse, or an empty one */
    for (int axis = rank - 1; axis >= 0; axis--) {
        t.shape[axis] = shape[axis];
        t.stride[axis] = (int64_t)stride;
        stride *= (uint64_t)shape[axis];
    }
    return t;
}

/* Spoils a tensor that no view can be made of. */
static bool has_views(ops_tensor *t)
{
    if (t->rank == SPOILED_RANK)
        return false;
    if (t->rank < 0 || t->rank > OPS_MAX_RANK)
        *t = spoiled(BAD_RANK, t->rank, 0, 0);
    else if (t->layout != 0)
        *t = spoiled(PACKED, 0, 0, 0);
    return t->rank != SPOILED_RANK;
}

/* Makes the axis non-negative, or spoils the tensor. */
static bool resolve_axis(ops_tensor *t, int *axis)
{
    if (!has_views(t))
        return false;
    if (*axis < -t->rank || *axis >= t->rank)
        *t = spoiled(BAD_AXIS, *axis, t->rank, 0);
    else if (*axis < 0)
        *axis += t->rank;
    return t->rank != SPOILED_RANK;
}

ops_tensor ops_transpose(ops_tensor t, int axis0, int axis1)
{
    if (resolve_axis(&t, &axis0) && resolve_axis(&t, &axis1)) {
        swap_sizes(&t.shape[axis0], &t.shape[axis1]);
        swap_sizes(&t.stride[axis0], &t.stride[axis1]);
    }
    return t;
}

ops_tensor ops_slice(ops_tensor t, int axis, int64_t start, int64_t count)
{
    if (!resolve_axis(&t, &axis))
        return t;
    if (start < 0 || count < 0 || start > t.shape[axis] || count > t.shape[axis] - start)
        return spoiled(BAD_RANGE, start, count, t.shape[axis]);
    if (cuts_a_block(t.dtype, t.stride[axis]) && t.shape[axis] > 1 && cuts_a_block(t.dtype, start | count))
        return spoiled(CUT_BLOCK, start, count, type_of(t.dtype)->block_length);
    t.shape[axis] = count;
    if (count == 0 || !t.data)
        return t;
    ptrdiff_t offset;
    if (__builtin_mul_overflow(start, t.stride[axis], &offset) ||
        __builtin_mul_overflow(blocks_of(t.dtype, offset), dtype_size(t.dtype), &offset))
        return spoiled(TOO_LARGE, 0, 0, 0);
    t.data = (void *)((uintptr_t)t.data + (uintptr_t)offset); /* the operator checks where that is */
    return t;
}

ops_tensor ops_select(ops_tensor t, int axis, int64_t index)
{
    if (!resolve_axis(&t, &axis))
        return t;
    if (index < 0 || index >= t.shape[axis])
        return spoiled(BAD_INDEX, index, t.shape[axis], 0);
    t = ops_slice(t, axis, index, 1);
    if (t.rank == SPOILED_RANK)
        return t;
    for (t.rank--; axis < t.rank; axis++) {
        t.shape[axis] = t.shape[axis + 1];
        t.stride[axis] = t.stride[axis + 1];
    }
    t.shape[axis] = t.stride[axis] = 0;
    return t;
}

ops_tensor ops_permute(ops_tensor t, const int *axes)
{
    if (!has_views(&t))
        return t;
    if (t.rank > 0 && !axes)
        return spoiled(NO_AXES, 0, 0, 0);
    ops_tensor view = t;
    unsigned taken = 0;
    for (int i = 0; i < view.rank; i++) {
        int axis = axes[i];
        if (!resolve_axis(&t, &axis))
            return t;
        if (taken >> axis & 1)
            return spoiled(REPEATED_AXIS, axis, 0, 0);
        taken |= 1U << axis;
        view.shape[i] = t.shape[axis];
        view.stride[i] = t.stride[axis];
    }
    return view;
}

/* The dense tensor of a new shape, on t's elements. */
static ops_tensor dense_over(ops_tensor t, int rank, const int64_t *shape)
{
    if (!has_views(&t))
        return t;
    ops_tensor view = ops_dense(t.data, (ops_dtype)t.dtype, rank, shape);
    view.flags = t.flags;
    return view;
}

ops_tensor ops_broadcast(ops_tensor t, int rank, const int64_t *shape)
{
    ops_tensor view = dense_over(t, rank, shape);
    if (view.rank == SPOILED_RANK)
        return view;
    if (rank < t.rank)
        return spoiled(FEWER_AXES, t.rank, rank, 0);
    for (int axis = 0, old = t.rank - rank; axis < rank; axis++, old++) {
        const bool kept = old >= 0 && t.shape[old] == shape[axis];
        if (!kept && old >= 0 && t.shape[old] != 1)
            return spoiled(BAD_BROADCAST, t.shape[old], shape[axis], 0);
        view.stride[axis] = kept ? t.stride[old] : 0;
    }
    return view;
}

/* Of every axis but one. -1 if a size is negative, or the count overflows. */
static int64_t count_elements(const ops_tensor *t, int but)
{
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++)
        if (axis != but && (t->shape[axis] < 0 || __builtin_mul_overflow(count, t->shape[axis], &count)))
            return -1;
    return count;
}

/* From the innermost out, each new axis takes its share of a run of evenly spaced elements. A run that is too
 * short for that grows by the next old axis, which must carry on where the run ends. */
static ops_tensor with_strides_of(ops_tensor view, const ops_tensor *t)
{
    int64_t left = 1, step = 1;
    for (int axis = view.rank - 1, old = t->rank - 1; axis >= 0; axis--) {
        for (; left % view.shape[axis] != 0; left *= t->shape[old--]) {
            int64_t end;
            if (left == 1)
                step = t->stride[old];
            else if (t->shape[old] > 1 && (__builtin_mul_overflow(step, left, &end) || t->stride[old] != end))
                return spoiled(NEEDS_COPY, old, 0, 0);
        }
        view.stride[axis] = step;
        left /= view.shape[axis];
        if (__builtin_mul_overflow(step, view.shape[axis], &step) && left > 1)
            return spoiled(TOO_LARGE, 0, 0, 0);
    }
    return view;
}

ops_tensor ops_reshape(ops_tensor t, int rank, const int64_t *shape)
{
    ops_tensor view = dense_over(t, rank, shape);
    if (view.rank == SPOILED_RANK)
        return view;
    int open = rank - 1;
    while (open >= 0 && shape[open] != -1)
        open--;
    const int64_t count = count_elements(&t, -1), given = count_elements(&view, open);
    if (count < 0 || given < 0)
        return spoiled(BAD_SIZES, 0, 0, 0);
    if (open < 0 ? given != count : given == 0 || count % given != 0)
        return spoiled(BAD_COUNT, count, given, open >= 0);
    if (open >= 0)
        view.shape[open] = count / given;
    return count == 0 ? dense_over(t, rank, view.shape) : with_strides_of(view, &t);
}
