/* The outer-product kernel of tile.h, on rows of a that are staged by their addresses. Layers have many rows
 * and often a short k, so one call takes all of a region's tiles, and may store their results from its
 * registers.
 *
 * Parameters: a vocabulary, with its TILE_ROWS and TILE_VECTORS. */
#include "cpu/product/kernels/tile.h"

/* A lower tile repeats its last row. */
VECTOR_FN const struct addressed_row *addressed_row(const char *a, int row, int rows)
{
    return (const struct addressed_row *)(a + smaller(row, rows - 1) * (STAGED_PITCH * REAL_SIZE));
}

/* `ends` are where the piece ends in each row. */
VECTOR_FN void addressed_step(int height, int vectors, vec sum[TILE_ROWS][TILE_VECTORS],
                              const real *const ends[TILE_ROWS], ptrdiff_t p, const char *b)
{
    vec row[TILE_VECTORS];
    UNROLL
    for (ptrdiff_t j = 0; j < vectors; j++)
        row[j] = v_load(b + j * VECTOR_SIZE);
    UNROLL
    for (int i = 0; i < height; i++) {
        const vec element = v_set(ends[i][p]);
        UNROLL
        for (int j = 0; j < vectors; j++)
            sum[i][j] = v_fma(element, row[j], sum[i][j]);
    }
}

/* Most tiles have nothing left to prefetch, and get a loop without that. A narrow panel is the last. */
VECTOR_FN void multiply_pieces(int height, int vectors, vec sum[TILE_ROWS][TILE_VECTORS], struct tile *tile,
                               const char *a, int rows)
{
    const ptrdiff_t b_pitch = vectors * VECTOR_SIZE;
    const char *b = tile->b;
    uint32_t skipped = UINT32_MAX;
    UNROLL
    for (int i = 0; i < height; i++)
        skipped &= addressed_row(a, i, rows)->skippable;
    for (ptrdiff_t piece = 0, left = tile->depth, length; left > 0; piece++, left -= length, skipped >>= 1) {
        const real *ends[TILE_ROWS];
        length = addressed_row(a, 0, rows)->length[piece];
        if (skipped & 1) {
            b += length * b_pitch;
            continue;
        }
        UNROLL
        for (int i = 0; i < height; i++)
            ends[i] = (const real *)addressed_row(a, i, rows)->piece[piece] + length;
        ptrdiff_t p = -length;
        if (vectors == TILE_VECTORS && tile->prefetch.steps > 0) {
            struct prefetch_range range = borrow_range(tile, (int)length);
            for (; p < 0; p++, b += b_pitch) {
                prefetch_step(&range);
                addressed_step(height, vectors, sum, ends, p, b);
            }
            return_range(tile, &range);
        }
        for (; p < 0; p++, b += b_pitch)
            addressed_step(height, vectors, sum, ends, p, b);
    }
}

VECTOR_FN void add_rows(int vectors, vec sum[TILE_ROWS][TILE_VECTORS], const char *from, ptrdiff_t step,
                        int rows)
{
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++, from += i < rows ? step : 0)
        UNROLL
    for (ptrdiff_t j = 0; j < vectors; j++)
        sum[i][j] = v_load(from + j * VECTOR_SIZE) + sum[i][j];
}

/* Unless the rows go to their ending, its bias is zeros, and it has no bounds. */
VECTOR_FN void store_tile(int vectors, vec sum[TILE_ROWS][TILE_VECTORS], const struct ending *ending,
                          ptrdiff_t row, int rows)
{
    add_rows(vectors, sum, ending->bias, 0, rows);
    if (ending->residual)
        add_rows(vectors, sum, ending->residual + row * ending->residual_step, ending->residual_step, rows);
    const vec low = v_set(ending->low), high = v_set(ending->high);
    char *out = ending->out + row * ending->out_step;
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++, out += ending->out_step) {
        UNROLL
        for (ptrdiff_t j = 0; j < vectors; j++)
            v_store(out + j * VECTOR_SIZE, v_min(high, v_max(low, sum[i][j])));
        if (i + 1 == rows)
            break;
    }
}

VECTOR_FN void addressed_body(int vectors, struct tile *tile)
{
    static const vec zeros[TILE_VECTORS];
    const ptrdiff_t pitch = TILE_COLUMNS * REAL_SIZE;
    struct ending ending =
        tile->ending ? *tile->ending : (struct ending){tile->sums, NULL, NULL, pitch, 0, -INFINITY, INFINITY};
    vec bias[TILE_VECTORS];
    UNROLL
    for (ptrdiff_t j = 0; j < vectors; j++) /* adding +0 first, so that no total is -0 */
        bias[j] = v_load((ending.bias ? ending.bias : (const char *)zeros) + j * VECTOR_SIZE) + v_set(0);
    ending.bias = (const char *)bias;

    /* The last few tiles of a whole panel are one row lower, so that none is much lower. */
    for (int row = 0, rows, left = tile->rows; left > 0; row += rows, left -= rows) {
        const char *const a = tile->a + row * (STAGED_PITCH * REAL_SIZE);
        vec sum[TILE_ROWS][TILE_VECTORS];
        rows = smaller(left, vectors < TILE_VECTORS || left % TILE_ROWS == 0 || left > TILE_ROWS * TILE_ROWS
                                 ? TILE_ROWS
                                 : TILE_ROWS - 1);
        UNROLL
        for (ptrdiff_t i = 0; i < TILE_ROWS; i++)
            for (ptrdiff_t at = 0; at < vectors * VECTOR_SIZE; at += CACHE_LINE)
                __builtin_prefetch((const void *)((uintptr_t)ending.out +
                                                  (uintptr_t)((row + TILE_ROWS + i) * ending.out_step + at)),
                                   1);
        tile_clear(TILE_ROWS, vectors, sum);
        if (rows == TILE_ROWS || vectors < TILE_VECTORS)
            multiply_pieces(TILE_ROWS, vectors, sum, tile, a, vectors < TILE_VECTORS ? rows : TILE_ROWS);
        else
            multiply_pieces(TILE_ROWS - 1, vectors, sum, tile, a, rows);
        if (!tile->first)
            add_rows(vectors, sum, tile->sums + row * pitch, pitch, rows);
        store_tile(vectors, sum, &ending, row, rows);
    }
}

static void tile_addressed(struct tile *tile)
{
    if (TILE_VECTORS == 1 || tile->columns > TILE_COLUMNS - LANES)
        addressed_body(TILE_VECTORS, tile);
    else if (TILE_VECTORS == 2 || tile->columns <= LANES)
        addressed_body(1, tile);
    else if (tile->columns <= 2 * LANES)
        addressed_body(2, tile);
    else
        addressed_body(TILE_VECTORS - 1, tile);
}
