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

static inline struct view transposed(struct view view)
{
    return (struct view){view.data, view.dtype, view.column_step, view.row_step};
}

static inline bool is_transposed(const struct view *view)
{
    return view->row_step == dtype_size(view->dtype) && view->column_step != 0 &&
           view->column_step != view->row_step;
}

static inline struct view view_of_elements(const struct operand *operand, char *start)
{
    const int64_t size = dtype_size(operand->dtype);
    return (struct view){start, operand->dtype, (ptrdiff_t)(operand->stride[ROW] * size),
                         (ptrdiff_t)(operand->stride[COLUMN] * size)};
}

/* An empty operand may have any strides, and no data. This one is safe to take views of. */
static inline struct operand without_extent(const struct operand *empty, char *anywhere)
{
    return (struct operand){.data = anywhere, .name = empty->name, .dtype = empty->dtype};
}

/* Blocks run along the axis whose stride is 1, and every other stride is in whole blocks. */
static inline struct view view_from(const struct operand *operand, char *start)
{
    const int32_t dtype = operand->dtype;
    const int64_t rows = operand->stride[ROW], columns = operand->stride[COLUMN];
    if (!has_blocks(dtype))
        return view_of_elements(operand, start);
    return (struct view){start, dtype, (ptrdiff_t)(rows == 1 ? dtype_size(dtype) : bytes_of(dtype, rows)),
                         (ptrdiff_t)(columns == 1 ? dtype_size(dtype) : bytes_of(dtype, columns))};
}

/* An operand's part of one matrix of the batch. */
static inline struct view view_of(const struct map *map, const struct operand *operand, int64_t batch)
{
    return view_from(operand, batch_start(map, operand, batch));
}

#endif
