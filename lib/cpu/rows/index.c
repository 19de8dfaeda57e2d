/* Gather and scatter: a copy of each row, as a map would make it. */
#include "config.h"

#include "cpu/rows/index.h"

#include "cpu/elements/integers.h"
#include "cpu/map/blocks.h"
#include "cpu/product/packed.h"

#include <math.h>
#include <string.h>

/* Out of line, for the sake of the stack and of the rows that need no converting. */
__attribute__((noinline)) static void convert_row(const struct kernel_set *set, const struct view *to,
                                                  const struct view *from, ptrdiff_t count)
{
    struct patch patch;
    patch.rows = patch.count = 1;
    patch.columns = count;
    patch.program = NULL;
    patch.sums = NULL;
    patch.streaming = false;
    patch.out = *to;
    patch.in[0] = *from;
    if (has_blocks(from->dtype))
        opsi_copy_blocks(&set->f32->elements, &patch, 0);
    else
        kernels_for(set, to->dtype == OPS_F64 || from->dtype == OPS_F64)->elements.evaluate(&patch);
}

static inline void copy_row(const struct kernel_set *set, struct view to, struct view from, ptrdiff_t count)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(to.dtype);
    if (to.dtype == from.dtype && (count == 1 || (to.column_step == size && from.column_step == size)))
        memcpy(to.data, from.data, (size_t)(count * size));
    else
        convert_row(set, &to, &from, count);
}

#ifdef HAVE_PRODUCT
/* How much of a row comes out of its panel at a time. */
enum { UNPACKED = LONGEST_BLOCK };

__attribute__((noinline)) static void gather_packed(const struct kernel_set *set, const struct rows *rows,
                                                    struct view to, struct view table, int64_t index)
{
    const int64_t k = rows->map.shape[COLUMN];
    const ptrdiff_t size = (ptrdiff_t)dtype_size(table.dtype);
    const struct packed_layout layout = packed_layout(set, table.dtype, k, rows->table.count);
    if (layout.together == 1) {
        const struct view column = packed_column(&layout, table.data, 0, index);
        copy_row(set, to, (struct view){column.data, table.dtype, 0, column.row_step}, (ptrdiff_t)k);
        return;
    }
    uint16_t weights[UNPACKED];
    for (int64_t at = 0; at < k; at += UNPACKED) {
        const int count = (int)least(UNPACKED, k - at);
        opsi_cpu_unpack(&layout, (char *)weights, table.data, at, index, count);
        copy_row(set, view_at(to, 0, (ptrdiff_t)at), (struct view){(char *)weights, table.dtype, 0, size},
                 count);
    }
}
#endif

static inline int64_t index_of_row(const struct patch *patch, ptrdiff_t row)
{
    return load_integer(patch->in[ROW_INDEX].dtype, view_at(patch->in[ROW_INDEX], row, 0).data);
}

static inline struct view row_of_table(const struct rows *rows, struct view table, ptrdiff_t row,
                                       int64_t index)
{
    table.data += row * table.row_step + bytes_of(table.dtype, index * rows->table.stride);
    return table;
}

void opsi_gather_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch)
{
    static const float nan = NAN;
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const int64_t index = index_of_row(patch, row);
        const struct view to = view_at(patch->out, row, 0);
        if (index < 0 || index >= rows->table.count)
            convert_row(set, &to, &(struct view){(char *)&nan, OPS_F32, 0, 0}, patch->columns);
#ifdef HAVE_PRODUCT
        else if (rows->map.in[ROW_X].packed)
            gather_packed(set, rows, to, patch->in[ROW_X], index);
#endif
        else
            copy_row(set, to, row_of_table(rows, patch->in[ROW_X], row, index), patch->columns);
    }
}

void opsi_scatter_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch,
                       int share, int shares)
{
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const int64_t index = index_of_row(patch, row);
        if (index >= 0 && index < rows->table.count && (shares == 1 || index % shares == share))
            copy_row(set, row_of_table(rows, patch->out, row, index), view_at(patch->in[ROW_X], row, 0),
                     patch->columns);
    }
}
