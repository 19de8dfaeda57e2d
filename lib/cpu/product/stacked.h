/* Matrices of a batch that share b are folded into one where their strides allow. Where they do not, as with
 * the rows of an image that has a border, they are stacked: the loops see one tall matrix, so b is still read
 * once for all of them, and the source and the sink find each row's batch. */
#ifndef OPS_CPU_PRODUCT_STACKED_H
#define OPS_CPU_PRODUCT_STACKED_H

#include "cpu/elements/view.h"
#include "cpu/runtime/integers.h"

/* Rows that lie in one matrix of the stack. */
struct row_range {
    int64_t batch, row;
    int rows;
};

/* The first range among these rows of the tall matrix. */
static inline struct row_range row_range_at(const struct map *map, int64_t row, int rows)
{
    const int64_t height = map->shape[ROW];
    return (struct row_range){row / height, row % height, (int)least(rows, height - row % height)};
}

/* `top` is the operand's part of the stack's first matrix. */
static inline char *matrix_in_stack(char *top, const struct operand *operand, struct row_range range)
{
    return top + range.batch * operand->stride[FIRST_BATCH] * dtype_size(operand->dtype);
}

#endif
