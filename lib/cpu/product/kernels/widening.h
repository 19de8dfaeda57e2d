/* Products on quantised weights that turn each weight into its exact f32 in a register. */
#include "cpu/product/kernels/dot.h"
#include "cpu/product/kernels/quads.h"

/* What is left of the registers, beside the scales. */
enum { WIDENING_ROWS = 4 };

/* The same chain of multiply-adds as tile.h makes on the expanded panel. */
VECTOR_FN void widening_tile_body(int rows, bool nibbles, struct tile *tile)
{
    vec sum[TILE_ROWS][TILE_VECTORS];
    tile_clear(rows, TILE_VECTORS, sum);
    struct ahead ahead = take_ahead(tile, tile->depth / 4);
    struct quads quads = quads_of(tile->b, tile->b_pitch, tile->b_dtype);
    const real *a = (const real *)tile->a;
    for (const real *const end = a + tile->depth; a < end; quads_advance(&quads)) {
        if (!nibbles && quads.scale_step != 0)
            prefetch_step(&ahead);
        vec scale[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            scale[j] = scale_for_codes(nibbles, quads_scale(&quads, j));
        for (int quad = 0; quad < 8 && a < end; quad++, a += 4) {
            prefetch_step(&ahead);
            UNROLL
            for (int step = 0; step < 4; step++) {
                if (!nibbles && step > 0 && a + step >= end)
                    break;
                vec row[TILE_VECTORS];
                UNROLL
                for (int j = 0; j < TILE_VECTORS; j++)
                    row[j] = weights_of(nibbles, quads_steps(nibbles, &quads, quad, j), 8 * step, scale[j]);
                tile_multiply(STORED_REAL, rows, TILE_VECTORS, sum, a + step, row);
            }
        }
    }
    return_ahead(tile, &ahead);
    tile_add_run(rows, TILE_VECTORS, sum, (real *)tile->sums, tile->first);
}

static void widening_tile(struct tile *tile)
{
    if (tile->b_dtype == OPS_Q4_0)
        WITH_HEIGHT(tile->rows, WIDENING_ROWS, widening_tile_body, true, tile);
    else
        WITH_HEIGHT(tile->rows, WIDENING_ROWS, widening_tile_body, false, tile);
}

/* LANES weights, from weight `at` of one half of a block as it is stored. */
VECTOR_FN vec weights_in_place(int32_t dtype, const char *block, int half, ptrdiff_t at, vec scale)
{
    const char *const codes = block + scale_size(dtype) + at;
    if (dtype == OPS_Q4_0)
        return weights_of(true, i_widen_bytes(codes), 4 * half, scale);
    return v_from_integers((vints)i_widen_bytes(codes + 16 * half)) * scale;
}

VECTOR_FN void widening_dot_block(int rows, int32_t dtype, vec sum[DOT_ROWS][DOT_COLUMNS], const char *a,
                                  ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS], ptrdiff_t offset)
{
    vec scale[DOT_COLUMNS];
    UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        const vec stored =
            has_blocks(dtype) ? v_from_f16(h_set(*(const uint16_t *)(b[j] + offset))) : v_set(1);
        scale[j] = dtype == OPS_Q4_0 ? scale_for_codes(true, stored) : stored;
    }
    for (ptrdiff_t at = 0; at < 16; at += LANES)
        UNROLL
    for (int step = 0; step < 2 * DOT_COLUMNS; step++) {
        const int j = step / 2, half = step % 2;
        const vec weights = weights_in_place(dtype, b[j] + offset, half, at, scale[j]);
        UNROLL
        for (int i = 0; i < rows; i++)
            sum[i][j] =
                v_multiply_add(v_load(a + i * a_pitch + (16 * half + at) * REAL_SIZE), weights, sum[i][j]);
    }
}

VECTOR_FN void widening_dot_body(int rows, int32_t dtype, struct tile *callers)
{
    const struct tile tile = *callers;
    struct ahead ahead = start_dot(rows, callers, BLOCK_WEIGHTS);
    for (int column = 0; column < tile.columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        vec sum[DOT_ROWS][DOT_COLUMNS];
        dot_columns(b, &tile, column);
        dot_clear(rows, sum);
        for (ptrdiff_t block = 0; block < tile.depth / BLOCK_WEIGHTS; block++) {
            prefetch_step(&ahead);
            widening_dot_block(rows, dtype, sum, tile.a + block * BLOCK_WEIGHTS * REAL_SIZE, tile.a_pitch, b,
                               block * (ptrdiff_t)bytes_of(dtype, BLOCK_WEIGHTS));
        }
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++)
            v_add_sums((real *)tile.sums + i * TILE_COLUMNS + column, sum[i]);
    }
    return_ahead(callers, &ahead);
}

static void widening_dot(struct tile *tile)
{
    if (tile->b_dtype == OPS_Q4_0)
        WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, widening_dot_body, OPS_Q4_0, tile);
    else if (tile->b_dtype == OPS_Q8_0)
        WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, widening_dot_body, OPS_Q8_0, tile);
    else
        WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, widening_dot_body, OPS_I8, tile);

    /* Only OPS_I8 can end inside a block. */
    for (ptrdiff_t at = tile->depth - tile->depth % BLOCK_WEIGHTS; at < tile->depth; at++)
        for (ptrdiff_t i = 0; i < tile->rows; i++)
            for (ptrdiff_t j = 0; j < tile->columns; j++)
                ((real *)tile->sums)[i * TILE_COLUMNS + j] +=
                    ((const real *)(tile->a + i * tile->a_pitch))[at] *
                    (real)(int8_t)tile->b[j * tile->b_pitch + at];
}
