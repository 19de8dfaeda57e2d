/* Gather and scatter: a copy of each row, as a map would make it. */
#include "config.h"

#include "cpu/rows/index.h"

#include "cpu/elements/integers.h"
#include "cpu/map/blocks.h"
#include "cpu/product/packed.h"

#include <math.h>
#include <string.h>

/* Out of line, for the sake of the stack and of the rows that need no converting. */
__attribute__((noinline)) static void convert_rows(const struct kernel_set *set, const struct view *to,
                                                   const struct view *from, ptrdiff_t rows, ptrdiff_t count)
{
    if (has_blocks(from->dtype))
        opsi_copy_blocks(set, to, from, rows, 0, count);
    else
        copy_view(&kernels_for(set, takes_f64_kernels(to->dtype, from->dtype))->elements, to, from, rows,
                  count);
}

static inline void copy_row(const struct kernel_set *set, struct view to, struct view from, ptrdiff_t count)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(to.dtype);
    if (to.dtype == from.dtype && (count == 1 || (to.column_step == size && from.column_step == size)))
        memcpy(to.data, from.data, (size_t)(count * size));
    else
        convert_rows(set, &to, &from, 1, count);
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

static void gather_each(const struct kernel_set *set, const struct rows *rows, const struct patch *patch)
{
    static const float nan = NAN;
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const int64_t index = index_of_row(patch, row);
        const struct view to = view_at(patch->out, row, 0);
        if (index < 0 || index >= rows->table.count)
            convert_rows(set, &to, &(struct view){(char *)&nan, OPS_F32, 0, 0}, 1, patch->columns);
#ifdef HAVE_PRODUCT
        else if (rows->map.in[ROW_X].packed)
            gather_packed(set, rows, to, patch->in[ROW_X], index);
#endif
        else
            copy_row(set, to, row_of_table(rows, patch->in[ROW_X], row, index), patch->columns);
    }
}

static void scatter_each(const struct kernel_set *set, const struct rows *rows, const struct patch *patch,
                         int share, int shares)
{
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const int64_t index = index_of_row(patch, row);
        if (index >= 0 && index < rows->table.count && (shares == 1 || index % shares == share))
            copy_row(set, row_of_table(rows, patch->out, row, index), view_at(patch->in[ROW_X], row, 0),
                     patch->columns);
    }
}

/* ---- Short rows that must be converted or transposed pass through the stack, many at a time ---- */

enum { ROOM_BYTES = 8192, FEWEST_TOGETHER = 8 };

/* How many; or 0 if each is better off alone. Without vectors, the stack of a microcontroller is the limit.
 */
static ptrdiff_t rows_together(const struct kernel_set *set, const struct view *table,
                               const struct view *other, const struct patch *patch)
{
    if (!HAS_VECTOR_SETS || set->f32->lanes == 1 || patch->rows < FEWEST_TOGETHER ||
        has_blocks(table->dtype) || (table->dtype == other->dtype && !is_transposed(other)))
        return 0;
    const int64_t fitting = ROOM_BYTES / dtype_size(table->dtype) / patch->columns;
    return fitting < FEWEST_TOGETHER ? 0 : (ptrdiff_t)fitting;
}

static bool are_in_table(const struct rows *rows, const struct patch *patch)
{
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        if ((uint64_t)index_of_row(patch, row) >= (uint64_t)rows->table.count)
            return false;
    return true;
}

static struct view rows_in_room(char *room, int32_t dtype, ptrdiff_t columns)
{
    return (struct view){room, dtype, columns * (ptrdiff_t)dtype_size(dtype), (ptrdiff_t)dtype_size(dtype)};
}

static void skip_rows(struct patch *part, const struct patch *whole, ptrdiff_t row, ptrdiff_t most)
{
    part->rows = (ptrdiff_t)least(most, whole->rows - row);
    part->columns = whole->columns;
    part->out = view_at(whole->out, row, 0);
    part->in[ROW_X] = view_at(whole->in[ROW_X], row, 0);
    part->in[ROW_INDEX] = view_at(whole->in[ROW_INDEX], row, 0);
}

/* A bad row's NaN may not fit the table's type, so its neighbours go alone too. */
__attribute__((noinline)) static void gather_together(const struct kernel_set *set, const struct rows *rows,
                                                      const struct patch *patch, ptrdiff_t most)
{
    _Alignas(CACHE_LINE) char room[ROOM_BYTES + CACHE_LINE];
    struct patch part;
    for (ptrdiff_t row = 0; row < patch->rows; row += most) {
        skip_rows(&part, patch, row, most);
        const struct view out = part.out;
        const bool together = are_in_table(rows, &part);
        if (together)
            part.out = rows_in_room(room, part.in[ROW_X].dtype, part.columns);
        gather_each(set, rows, &part);
        if (together)
            convert_rows(set, &out, &part.out, part.rows, part.columns);
    }
}

__attribute__((noinline)) static void scatter_together(const struct kernel_set *set, const struct rows *rows,
                                                       const struct patch *patch, ptrdiff_t most)
{
    _Alignas(CACHE_LINE) char room[ROOM_BYTES];
    const struct view converted = rows_in_room(room, patch->out.dtype, patch->columns);
    struct patch part;
    for (ptrdiff_t row = 0; row < patch->rows; row += most) {
        skip_rows(&part, patch, row, most);
        convert_rows(set, &converted, &part.in[ROW_X], part.rows, part.columns);
        part.in[ROW_X] = converted;
        scatter_each(set, rows, &part, 0, 1);
    }
}

void opsi_gather_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch)
{
    const ptrdiff_t most = rows_together(set, &patch->in[ROW_X], &patch->out, patch);
    if (HAS_VECTOR_SETS && most > 0)
        gather_together(set, rows, patch, most);
    else
        gather_each(set, rows, patch);
}

void opsi_scatter_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch,
                       int share, int shares)
{
    const ptrdiff_t most = rows_together(set, &patch->out, &patch->in[ROW_X], patch);
    if (HAS_VECTOR_SETS && most > 0 && shares == 1)
        scatter_together(set, rows, patch, most);
    else
        scatter_each(set, rows, patch, share, shares);
}
