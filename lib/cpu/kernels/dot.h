/* The inner-product kernel, for a few rows of a against weights that are contiguous in k. It reads them where
 * they lie, four rows at a time, and sums across lanes only at the end. */
#include "cpu/kernels/tile.h"

enum { DOT_COLUMNS = 4 };

VECTOR_FN vec load_depth(enum format format, const char *from, int count)
{
#ifdef HAS_PAIRS
    if (format == FORMAT_BOTH_PAIRS)
        return count == 2 * LANES ? v_load(from) : v_load_part_pairs(from, count);
#endif
    return load_as(format, from, count);
}

/* Multiplies `count` elements of k, starting `at`. */
VECTOR_FN void dot_step(enum format format, int rows, vec sum[DOT_ROWS][DOT_COLUMNS], const char *a,
                        ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS], ptrdiff_t at, int count)
{
    const bool pairs = format == FORMAT_BOTH_PAIRS;
    vec staged[DOT_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++)
        staged[i] =
            load_depth(pairs ? format : FORMAT_REAL, a + i * a_pitch + at * (pairs ? 2 : REAL_SIZE), count);
    UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        const vec weights =
            v_in_register(load_depth(format, b[j] + at * (pairs ? 2 : format_size(format)), count));
        UNROLL
        for (int i = 0; i < rows; i++)
            sum[i][j] = accumulate(format, staged[i], weights, sum[i][j]);
    }
}

/* Prefetches `distance` bytes ahead of each row of b. */
VECTOR_FN void dot_body(enum format format, int rows, const struct tile *tile, int row,
                        const char *const b[DOT_COLUMNS], real *sums, ptrdiff_t distance)
{
    vec sum[DOT_ROWS][DOT_COLUMNS];
    UNROLL
    for (int i = 0; i < rows; i++)
        UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++)
        sum[i][j] = v_set(0);

    const int step = format == FORMAT_BOTH_PAIRS ? 2 * LANES : LANES, depth = tile->depth;
    const ptrdiff_t a_pitch = tile->a_pitch, size = format == FORMAT_BOTH_PAIRS ? 2 : format_size(format);
    const char *const a = tile->a + row * a_pitch;
    ptrdiff_t at = 0;
    for (; at + step <= depth; at += step) {
        UNROLL
        for (int j = 0; j < DOT_COLUMNS; j++)
            if (LANES > 1)
                __builtin_prefetch((const void *)((uintptr_t)b[j] + (uintptr_t)(at * size + distance)), 0, 3);
        dot_step(format, rows, sum, a, a_pitch, b, at, step);
    }
    if (at < depth)
        dot_step(format, rows, sum, a, a_pitch, b, at, (int)(depth - at) & (step - 1));

    UNROLL
    for (ptrdiff_t i = 0; i < rows; i++)
        v_add_sums(sums + (row + i) * TILE_COLUMNS, sum[i]);
}

VECTOR_FN void dot_of_format(enum format format, const struct tile *tile)
{
    _Static_assert(DOT_ROWS <= 6, "each height needs a case");
    for (ptrdiff_t at = 0; tile->first && at < tile->rows * TILE_COLUMNS; at += LANES)
        v_store((real *)tile->sums + at, v_set(0));

    for (int column = 0; column < tile->columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        UNROLL
        for (int j = 0; j < DOT_COLUMNS; j++) /* past the last column, that column again */
            b[j] = tile->b + smaller(column + j, tile->columns - 1) * tile->b_pitch;
        real *const sums = (real *)tile->sums + column;
        const ptrdiff_t distance = DOT_COLUMNS * tile->b_pitch;
        for (int row = 0, rows; row < tile->rows; row += rows) {
            rows = next_height(tile->rows - row, DOT_ROWS);
            if (rows == 1)
                dot_body(format, 1, tile, row, b, sums, distance);
            else if (DOT_ROWS == 2 || rows == 2)
                dot_body(format, 2, tile, row, b, sums, distance);
            else if (DOT_ROWS == 3 || rows == DOT_ROWS)
                dot_body(format, DOT_ROWS, tile, row, b, sums, distance);
            else if (rows == 3)
                dot_body(format, smaller(3, DOT_ROWS), tile, row, b, sums, distance);
            else if (rows == 4)
                dot_body(format, smaller(4, DOT_ROWS), tile, row, b, sums, distance);
            else
                dot_body(format, smaller(5, DOT_ROWS), tile, row, b, sums, distance);
        }
    }
}
