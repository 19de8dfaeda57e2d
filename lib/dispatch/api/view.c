/* The helpers that make and reshape tensors. */
#include "dispatch/core/problem.h"
#include "dispatch/core/spoiled.h"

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

/* Makes the axis non-negative, or spoils the tensor. */
static bool resolve_axis(ops_tensor *t, int *axis)
{
    if (t->rank == SPOILED_RANK)
        return false;
    if (t->rank < 0 || t->rank > OPS_MAX_RANK)
        *t = spoiled(BAD_RANK, t->rank, 0, 0);
    else if (t->layout != 0)
        *t = spoiled(PACKED, 0, 0, 0);
    else if (*axis < -t->rank || *axis >= t->rank)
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
