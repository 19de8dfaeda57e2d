/* A view is a matrix in any type, on any strides. */
#ifndef OPS_CPU_ELEMENTS_VIEW_H
#define OPS_CPU_ELEMENTS_VIEW_H

#include "dispatch/core/problem.h"

/* Steps are in bytes. Along the axis of a type's blocks, a step is a whole block. */
struct view {
    char *data;
    int32_t dtype;
    ptrdiff_t row_step, column_step;
};

static inline struct view view_at(struct view view, ptrdiff_t row, ptrdiff_t column)
{
    view.data += row * view.row_step + column * view.column_step;
    return view;
}

/* Blocks run along the axis whose stride is 1, and every other stride is in whole blocks. */
static inline struct view view_from(const struct operand *operand, char *start)
{
    const int32_t dtype = operand->dtype;
    int64_t rows = operand->stride[ROW], columns = operand->stride[COLUMN];
    if (has_blocks(dtype)) {
        rows = rows == 1 ? 1 : blocks_of(dtype, rows);
        columns = columns == 1 ? 1 : blocks_of(dtype, columns);
    }
    const int64_t size = dtype_size(dtype);
    return (struct view){start, dtype, (ptrdiff_t)(rows * size), (ptrdiff_t)(columns * size)};
}

/* An operand's part of one matrix of the batch. */
static inline struct view view_of(const struct map *map, const struct operand *operand, int64_t batch)
{
    return view_from(operand, batch_start(map, operand, batch));
}

#endif
