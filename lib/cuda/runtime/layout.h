/* Turns the parts of a problem into the parts of a kernel's arguments. */
#ifndef OPS_CUDA_RUNTIME_LAYOUT_H
#define OPS_CUDA_RUNTIME_LAYOUT_H

#include "cuda/device/arguments.h"
#include "dispatch/core/problem.h"

#include <stdlib.h>

/* Kernels count elements and blocks in 31 bits; the host cuts up what has more. */
#define INDEX_LIMIT INT64_C(0x7FFF0000)

static inline int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

static inline int64_t round_up(int64_t count, int64_t step)
{
    return divide_up(count, step) * step;
}

static inline int64_t power_of_two_below(int64_t count)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)count - 1));
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline struct divisor divisor_of(int64_t value)
{
    const uint64_t by = (uint64_t)value;
    if (by == 1)
        return (struct divisor){1, 0, 0};
    const int shift = 64 - __builtin_clzll(by - 1);
    const uint64_t excess = (UINT64_C(1) << shift) - by;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no axis is empty */
    return (struct divisor){(uint32_t)by, (uint32_t)((excess << 32) / by + 1), (uint32_t)shift};
}

static inline struct axes axes_of(const int64_t *shape, int first, int rank)
{
    struct axes axes = {.rank = rank};
    for (int axis = first; axis < rank; axis++)
        axes.size[axis] = divisor_of(shape[axis]);
    return axes;
}

/* An absent operand has type 0. Along blocks, the stride is from one block to the next. */
static inline struct view view_of(const struct operand *operand, int rank)
{
    struct view view = {.data = operand->data, .dtype = operand->data ? operand->dtype : 0};
    for (int axis = 0; axis < rank && operand->data; axis++)
        view.stride[axis] = operand->stride[axis] == 1 ? dtype_size(operand->dtype)
                                                       : bytes_of(operand->dtype, operand->stride[axis]);
    return view;
}

/* What each run along an axis starts on, in bytes and at most a chunk; 0 if the runs are not contiguous. */
static inline int alignment_along(const struct operand *operand, int rank, int axis)
{
    uint64_t offsets = (uintptr_t)operand->data | CHUNK;
    for (int other = 0; other < rank; other++)
        offsets |= other == axis ? 0 : (uint64_t)bytes_of(operand->dtype, operand->stride[other]);
    return operand->stride[axis] == 1 ? 1 << __builtin_ctzll(offsets) : 0;
}

/* Whether an operand is contiguous along an axis, with every such run starting on a chunk. */
static inline bool in_chunks(const struct operand *operand, int rank, int axis)
{
    return alignment_along(operand, rank, axis) == CHUNK;
}

static inline bool in_chunks_either_way(const struct operand *matrix, int rank)
{
    return in_chunks(matrix, rank, COLUMN) || in_chunks(matrix, rank, ROW);
}

static inline int longest_axis(const int64_t *shape, int rank)
{
    int longest = 0;
    for (int axis = 1; axis < rank; axis++)
        longest = shape[axis] >= shape[longest] ? axis : longest;
    return longest;
}

#endif
