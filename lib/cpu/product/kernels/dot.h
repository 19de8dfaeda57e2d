/* The inner-product kernels, for a few rows of a against weights that are contiguous in k. They read the
 * weights where they lie, and sum across lanes only at the end, four columns at a time.
 *
 * Parameters: a vocabulary, with its DOT_ROWS. */
#ifndef OPS_CPU_PRODUCT_KERNELS_DOT_H
#define OPS_CPU_PRODUCT_KERNELS_DOT_H

#include "cpu/product/kernels/tile.h"

/* Scales and codes take registers too. */
enum { QUANTISED_DOT_ROWS = DOT_ROWS * 2 / 3 };

VECTOR_FN void start_sums(int rows, const struct tile *tile)
{
    real *const sums = (real *)tile->sums;
    for (ptrdiff_t i = 0, end = tile->first ? rows : 0; i < end; i++)
        UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
        v_store(sums + i * TILE_COLUMNS + j * LANES, v_set(0));
}

/* For a kernel that takes this much of k at a step. */
VECTOR_FN struct prefetch_range start_dot(struct tile *tile, int step)
{
    start_sums(tile->rows, tile);
    return borrow_range(tile, tile->depth / step * (tile->columns / DOT_COLUMNS));
}

/* Four columns that are `apart`. Past the panel's end, the one before again. */
VECTOR_FN void dot_columns(const char *b[DOT_COLUMNS], const struct tile *tile, int column, int apart)
{
    b[0] = tile->b + column * tile->b_pitch;
    UNROLL
    for (int j = 1; j < DOT_COLUMNS; j++)
        b[j] = b[j - 1] + (column + j * apart < tile->columns ? apart * tile->b_pitch : 0);
}

VECTOR_FN void dot_clear(int rows, vec sum[DOT_ROWS][DOT_COLUMNS])
{
    UNROLL
    for (int i = 0; i < rows; i++)
        UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++)
        sum[i][j] = v_set(0);
}

VECTOR_FN vec accumulate(enum storage storage, vec a, vec b, vec sum)
{
#ifdef HAS_PAIRS
    if (storage == STORED_BOTH_PAIRS)
        return v_dot_pairs(a, b, sum);
#endif
    (void)storage;
    return v_multiply_add(a, b, sum);
}

/* Elements of k in a vector. */
VECTOR_FN int dot_step_of(enum storage storage)
{
    return storage == STORED_BOTH_PAIRS ? 2 * LANES : LANES;
}

VECTOR_FN vec load_depth(enum storage storage, const char *row, ptrdiff_t at, int count)
{
#ifdef HAS_PAIRS
    if (storage == STORED_BOTH_PAIRS)
        return count == 2 * LANES ? v_load(row + 2 * at) : v_load_part_pairs(row + 2 * at, count);
#endif
    return load_as(storage, row + at * stored_size(storage), count);
}

VECTOR_FN vec load_staged(enum storage storage, const char *row, ptrdiff_t at, int count)
{
    return load_depth(storage == STORED_BOTH_PAIRS ? storage : STORED_REAL, row, at, count);
}

/* Multiplies `count` elements of k, starting `at`, for four columns. */
VECTOR_FN void dot_step(enum storage storage, int rows, vec sum[DOT_ROWS][DOT_COLUMNS], const char *a,
                        ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS], ptrdiff_t at, int count)
{
    vec staged[DOT_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++)
        staged[i] = load_staged(storage, a + i * a_pitch, at, count);
    UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        const vec weights = load_depth(storage, b[j], at, count);
        const vec kept = rows > 1 ? v_in_register(weights) : weights;
        UNROLL
        for (int i = 0; i < rows; i++)
            sum[i][j] = accumulate(storage, staged[i], kept, sum[i][j]);
    }
}

/* Four columns side by side, which loads each vector of a once for all of them. */
VECTOR_FN void dot_abreast(enum storage storage, int rows, const struct tile *tile,
                           struct prefetch_range *range, const char *const b[DOT_COLUMNS],
                           vec sum[DOT_ROWS][DOT_COLUMNS])
{
    const int step = dot_step_of(storage), tail = tile->depth & (step - 1), whole = tile->depth - tail;
    for (ptrdiff_t at = 0; at < whole; at += step) {
        prefetch_step(range);
        dot_step(storage, rows, sum, tile->a, tile->a_pitch, b, at, step);
    }
    if (tail != 0)
        dot_step(storage, rows, sum, tile->a, tile->a_pitch, b, whole, tail);
}

/* One row does little but load. So a step takes a whole cache line of each column, and prefetches a short way
 * on, straight into the first-level cache. Past a column's end, that is in the column that takes its place.
 */
VECTOR_FN void dot_single_row(enum storage storage, const struct tile *tile, const char *const b[DOT_COLUMNS],
                              vec sum[DOT_ROWS][DOT_COLUMNS])
{
    const ptrdiff_t size = storage == STORED_BOTH_PAIRS ? 2 : stored_size(storage), line = CACHE_LINE / size;
    const ptrdiff_t length = tile->depth * size,
                    skip = (tile->order == BY_QUARTERS ? 1 : DOT_COLUMNS) * tile->b_pitch - length;
    const int step = dot_step_of(storage);
    ptrdiff_t at = 0;
    for (; at + line <= tile->depth; at += line) {
        const ptrdiff_t ahead = at * size + tile->lead;
        if (tile->lead != 0) {
            UNROLL
            for (int j = 0; j < DOT_COLUMNS; j++)
                __builtin_prefetch(
                    (const void *)((uintptr_t)b[j] + (uintptr_t)(ahead + (ahead < length ? 0 : skip))));
        }
        UNROLL
        for (int part = 0; part < line; part += step)
            dot_step(storage, 1, sum, tile->a, 0, b, at + part, step);
    }
    for (; at < tile->depth; at += step)
        dot_step(storage, 1, sum, tile->a, 0, b, at, smaller(step, (int)(tile->depth - at)));
}

/* One row, with its columns in the tile's order. */
VECTOR_FN void dot_in_order(enum storage storage, const struct tile *tile)
{
    const int groups = (tile->columns + DOT_COLUMNS - 1) / DOT_COLUMNS;
    const int apart = tile->order == BY_QUARTERS ? groups : 1;
    for (int group = 0; group < groups; group++) {
        const int column = tile->order == BY_QUARTERS ? group : group * DOT_COLUMNS;
        const char *b[DOT_COLUMNS];
        dot_columns(b, tile, column, apart);
        vec sum[DOT_ROWS][DOT_COLUMNS];
        dot_clear(1, sum);
        dot_single_row(storage, tile, b, sum);
        real totals[DOT_COLUMNS] = {0};
        v_add_sums(totals, sum[0]);
        UNROLL
        for (int j = 0; j < DOT_COLUMNS; j++)
            ((real *)tile->sums)[column + j * apart] += totals[j];
    }
}

/* The tile is a copy, which the stores cannot alias. */
VECTOR_FN void dot_body(int rows, enum storage storage, const struct tile tile, struct prefetch_range *range)
{
    real *const sums = (real *)tile.sums;
    if (LANES > 1 && rows == 1 && tile.order != AS_FOR_MANY_ROWS) {
        dot_in_order(storage, &tile);
        return;
    }
    for (int column = 0; column < tile.columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        dot_columns(b, &tile, column, 1);
        vec sum[DOT_ROWS][DOT_COLUMNS];
        dot_clear(rows, sum);
        dot_abreast(storage, rows, &tile, range, b, sum);
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++)
            v_add_sums(sums + i * TILE_COLUMNS + column, sum[i]);
    }
}

VECTOR_FN void dot_of_storage(enum storage storage, struct tile *tile)
{
    struct prefetch_range range = start_dot(tile, dot_step_of(storage));
    WITH_HEIGHT(tile->rows, DOT_ROWS, dot_body, storage, *tile, &range);
    return_range(tile, &range);
}

#endif
