/* The outer-product kernel: each step of k broadcasts a column of a against a row of b. Every sum is one
 * chain of multiply-adds in the order of k, whatever the tile's size.
 *
 * Parameters: a vocabulary, with its TILE_ROWS and TILE_VECTORS. */
#ifndef OPS_CPU_PRODUCT_KERNELS_TILE_H
#define OPS_CPU_PRODUCT_KERNELS_TILE_H

#include "cpu/elements/storage.h"
#include "cpu/product/kernels/contract.h"

/* Into the second-level cache: the first is busy with what is being multiplied. */
VECTOR_FN void prefetch_step(struct prefetch_range *range)
{
    if (range->streams == 0)
        return;
    __builtin_prefetch((const void *)range->at, 0, 2);
    if (range->streams > 1) {
        __builtin_prefetch((const void *)(range->at + range->spread), 0, 2);
        if (range->streams > 2) {
            __builtin_prefetch((const void *)(range->at + 2 * range->spread), 0, 2);
            __builtin_prefetch((const void *)(range->at + 3 * range->spread), 0, 2);
        }
    }
    range->at += range->advance;
    if (__builtin_expect(range->at >= range->row_end, 0)) {
        range->row_end += range->pitch;
        range->at = range->row_end - range->row_bytes;
    }
}

/* One of so many parts of a panel's group, which has these bytes for each column. */
VECTOR_FN void prefetch_lead(uintptr_t group, int bytes, unsigned part, int parts)
{
    const int lines = (bytes * (int)TILE_COLUMNS + parts * CACHE_LINE - 1) / (parts * CACHE_LINE);
    UNROLL
    for (int line = 0; line < lines; line++)
        __builtin_prefetch((const void *)(group + (part * (unsigned)lines + (unsigned)line) * CACHE_LINE));
}

/* A kernel keeps the range in registers while it takes these many steps. */
VECTOR_FN struct prefetch_range borrow_range(struct tile *tile, int steps)
{
    struct prefetch_range range = tile->prefetch;
    range.streams = range.steps > 0 ? range.streams : 0;
    tile->prefetch.steps -= steps;
    return range;
}

VECTOR_FN void return_range(struct tile *tile, const struct prefetch_range *range)
{
    tile->prefetch.at = range->at;
    tile->prefetch.row_end = range->row_end;
}

VECTOR_FN vec accumulate_by(enum storage storage, real a, vec b, vec sum)
{
#ifdef HAS_PAIRS
    if (storage == STORED_BOTH_PAIRS)
        return v_dot_pair(a, b, sum);
#endif
    (void)storage;
    return v_multiply_add(v_set(a), b, sum);
}

/* Calls body(rows, ...) with the rows as a constant, from 1 to `most`, so that each height gets its own code.
 */
#define WITH_HEIGHT(rows, most, body, ...)                              \
    ((rows) == (most)             ? body(most, __VA_ARGS__)             \
     : (most) == 2 || (rows) == 1 ? body(1, __VA_ARGS__)                \
     : (most) == 3 || (rows) == 2 ? body(2, __VA_ARGS__)                \
     : (most) == 4 || (rows) == 3 ? body(smaller(3, most), __VA_ARGS__) \
     : (rows) == 4                ? body(smaller(4, most), __VA_ARGS__) \
                                  : body(smaller(5, most), __VA_ARGS__))
_Static_assert(TILE_ROWS <= 6 && DOT_ROWS <= 6, "each height needs a case");

VECTOR_FN void tile_clear(int rows, int vectors, vec sum[TILE_ROWS][TILE_VECTORS])
{
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sum[i / vectors][i % vectors] = v_set(0);
}

/* One step of k: a column of the staged rows against a row of b. */
VECTOR_FN void tile_multiply(enum storage storage, int rows, int vectors, vec sum[TILE_ROWS][TILE_VECTORS],
                             const real *a, const vec row[TILE_VECTORS])
{
    UNROLL
    for (ptrdiff_t i = 0; i < rows; i++) {
        const real element = a[i * STAGED_PITCH];
        UNROLL
        for (int j = 0; j < vectors; j++)
            sum[i][j] = accumulate_by(storage, element, row[j], sum[i][j]);
    }
}

/* The loads come before the stores, so that Arm can make them in pairs. */
VECTOR_FN void tile_add_row(int vectors, vec sum[TILE_VECTORS], real *to, const real *before)
{
    UNROLL
    for (ptrdiff_t j = 0; j < vectors; j++)
        sum[j] = v_load(before + j * LANES) + sum[j];
    UNROLL
    for (ptrdiff_t j = 0; j < vectors; j++)
        v_store(to + j * LANES, sum[j]);
}

/* The first run is added to +0 like any other, so that no total is -0. */
VECTOR_FN void tile_add_run(int rows, int vectors, vec sum[TILE_ROWS][TILE_VECTORS], real *sums, bool first)
{
    static const vec zeros[TILE_VECTORS];
    const real *before = first ? (const real *)zeros : sums;
    UNROLL
    for (int i = 0; i < rows; i++, sums += TILE_COLUMNS, before += first ? 0 : TILE_COLUMNS)
        tile_add_row(vectors, sum[i], sums, before);
}

/* A vector of b. `second` picks the half of a pair that is widened. */
VECTOR_FN vec tile_row(enum storage storage, const char *b, bool second)
{
    const vec row = load_as(storage, b, LANES);
#ifdef HAS_PAIRS
    if (storage == STORED_PAIRS)
        return v_from_bits(second ? v_bits(row) & 0xFFFF0000U : v_bits(row) << 16);
#endif
    (void)second;
    return row;
}

VECTOR_FN void tile_step(enum storage storage, int rows, int vectors, vec sum[TILE_ROWS][TILE_VECTORS],
                         const real *a, const char *b, bool second)
{
    vec row[TILE_VECTORS];
    UNROLL
    for (int j = 0; j < vectors; j++)
        row[j] = tile_row(storage, b + j * stored_size(storage) * LANES, second);
    tile_multiply(storage, rows, vectors, sum, a + second, row);
}

VECTOR_FN void tile_body(int rows, enum storage storage, int vectors, struct tile *tile)
{
    vec sum[TILE_ROWS][TILE_VECTORS];
    tile_clear(rows, vectors, sum);
    const bool in_pairs = storage == STORED_PAIRS || storage == STORED_BOTH_PAIRS;
    struct prefetch_range range = borrow_range(tile, in_pairs ? (tile->depth + 1) / 2 : tile->depth);
    const ptrdiff_t b_pitch = tile->b_pitch;
    const char *b = tile->b;
    const real *a = (const real *)tile->a;
    const real *const end = a + (storage == STORED_BOTH_PAIRS ? (tile->depth + 1) / 2 : tile->depth);
    for (; a < end; a += storage == STORED_PAIRS ? 2 : 1, b += b_pitch) {
        prefetch_step(&range);
        tile_step(storage, rows, vectors, sum, a, b, false);
        if (storage == STORED_PAIRS && a + 1 < end)
            tile_step(storage, rows, vectors, sum, a, b, true);
    }
    return_range(tile, &range);
    tile_add_run(rows, vectors, sum, (real *)tile->sums, tile->first);
}

/* A single vector waits for its chains, however few they are, so one body can serve every height. A lower
 * tile repeats its last row. */
VECTOR_FN void tile_of_one_vector(enum storage storage, struct tile *tile)
{
    vec sum[TILE_ROWS];
    const real *ends[TILE_ROWS];
    const int depth = storage == STORED_BOTH_PAIRS ? (tile->depth + 1) / 2 : tile->depth, rows = tile->rows;
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        sum[i] = v_set(0);
        ends[i] = (const real *)tile->a + (ptrdiff_t)smaller(i, rows - 1) * STAGED_PITCH + depth;
    }
    const int halves = storage == STORED_PAIRS ? 2 : 1;
    struct prefetch_range range = borrow_range(tile, (depth + halves - 1) / halves);
    const ptrdiff_t b_pitch = tile->b_pitch;
    const char *b = tile->b;
    for (ptrdiff_t p = -depth; p < 0; b += b_pitch) {
        prefetch_step(&range);
        UNROLL
        for (int half = 0; half < halves; half++, p++) {
            if (half > 0 && p == 0)
                break;
            const vec row = tile_row(storage, b, half);
            UNROLL
            for (int i = 0; i < TILE_ROWS; i++)
                sum[i] = accumulate_by(storage, ends[i][p], row, sum[i]);
        }
    }
    return_range(tile, &range);
    const bool first = tile->first;
    real *sums = (real *)tile->sums;
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++, sums += TILE_COLUMNS) {
        v_store(sums, (first ? v_set(0) : v_load(sums)) + sum[i]);
        if (i + 1 == rows)
            break;
    }
}

/* Three vectors as two and one, or two as one and one, where a width is not worth code of its own. */
static inline void tile_in_two(tile_kernel *kernel, enum storage storage, struct tile *tile)
{
    const int columns = tile->columns, first = columns > 2 * LANES ? 2 * LANES : LANES;
    tile->columns = first;
    kernel(tile);
    tile->columns = columns - first;
    tile->b += stored_size(storage) * first;
    tile->sums += REAL_SIZE * first;
    kernel(tile);
    tile->columns = columns;
    tile->b -= stored_size(storage) * first;
    tile->sums -= REAL_SIZE * first;
}

/* `self` is the kernel that this is the body of. The whole width and a single vector always have code of
 * their own. Where vectors are long, edges are a large part of a product. Only there does a single vector get
 * a body for each height, and so do the widths between, for weights that need no widening. */
VECTOR_FN void tile_of_storage(tile_kernel *self, enum storage storage, struct tile *tile)
{
    _Static_assert(TILE_VECTORS <= 2 || TILE_VECTORS == 4, "each width needs a case");
    const bool is_one_vector = TILE_VECTORS == 2 || tile->columns <= LANES;
    if (TILE_VECTORS == 1 || tile->columns > TILE_COLUMNS - LANES)
        WITH_HEIGHT(tile->rows, TILE_ROWS, tile_body, storage, TILE_VECTORS, tile);
    else if (is_one_vector && VECTOR_SIZE == 16)
        tile_of_one_vector(storage, tile);
    else if (is_one_vector)
        WITH_HEIGHT(tile->rows, TILE_ROWS, tile_body, storage, 1, tile);
    else if (tile->columns <= 2 * LANES && LANES > 2 &&
             (storage == STORED_REAL || (storage == STORED_BOTH_PAIRS && LANES > 4)))
        WITH_HEIGHT(tile->rows, TILE_ROWS, tile_body, storage, 2, tile);
    else if (storage == STORED_REAL && LANES > 8)
        WITH_HEIGHT(tile->rows, TILE_ROWS, tile_body, storage, TILE_VECTORS - 1, tile);
    else
        tile_in_two(self, storage, tile);
}

#endif
