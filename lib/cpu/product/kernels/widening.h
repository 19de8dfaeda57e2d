/* Products on the tuned types that turn each weight into its exact f32 in a register.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/dot.h"
#include "cpu/product/kernels/gather.h"

/* What is left of the registers, beside the scales. */
enum { WIDENING_ROWS = 4 };

/* The same chain of multiply-adds as tile.h makes on the expanded panel. */
VECTOR_FN void widening_tile_body(int rows, struct coding coding, struct tile *tile)
{
    vec sum[TILE_ROWS][TILE_VECTORS];
    tile_clear(rows, TILE_VECTORS, sum);
    struct prefetch_range range = borrow_range(tile, tile->depth / 4);
    struct cursor cursor = cursor_of(coding, tile->b, tile->b_pitch);
    const real *a = (const real *)tile->a;
    for (const real *const end = a + tile->depth; a < end; cursor_advance(&cursor)) {
        if (coding.bits == 8 &&
            coding.scale_bytes != 0) /* with nibbles, the other steps have time to spare */
            prefetch_step(&range);
        vec scale[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            scale[j] = scale_for_codes(coding, cursor_scale(coding, &cursor, j));
        for (int quad = 0; quad < GROUP_QUADS && a < end; quad++, a += 4) {
            prefetch_step(&range);
            UNROLL
            for (int step = 0; step < 4; step++) {
                vec row[TILE_VECTORS];
                UNROLL
                for (int j = 0; j < TILE_VECTORS; j++)
                    row[j] = weights_of(coding, cursor_codes(coding, &cursor, quad, j), 8 * step, scale[j]);
                tile_multiply(STORED_REAL, rows, TILE_VECTORS, sum, a + step, row);
            }
        }
    }
    return_range(tile, &range);
    tile_add_run(rows, TILE_VECTORS, sum, (real *)tile->sums, tile->first);
}

/* The types of bytes differ only in their scales, which a tile reads once in a group. */
__attribute__((noinline)) static void widening_tile_of_bytes(int scale_bytes, struct tile *tile)
{
    const struct coding coding = {scale_bytes, 8};
    /* A last quad is filled with zeros in the panel, and must meet none but finite activations. */
    for (ptrdiff_t at = tile->depth; at % 4 != 0; at++)
        for (ptrdiff_t i = 0; i < tile->rows; i++)
            ((real *)(uintptr_t)tile->a)[i * STAGED_PITCH + at] = 0;
    WITH_HEIGHT(tile->rows, WIDENING_ROWS, widening_tile_body, coding, tile);
}

VECTOR_FN void widening_tile(struct coding coding, struct tile *tile)
{
    if (coding.bits == 8)
        widening_tile_of_bytes(coding.scale_bytes, tile);
    else
        WITH_HEIGHT(tile->rows, WIDENING_ROWS, widening_tile_body, coding, tile);
}

/* LANES weights, from weight `at` of one half of a group as it is stored. */
VECTOR_FN vec weights_in_place(struct coding coding, const char *group, int half, ptrdiff_t at, vec scale)
{
    const char *const codes = group + coding.scale_bytes + at;
    if (coding.bits == 4)
        return weights_of(coding, i_widen_bytes(codes), 4 * half, scale);
    return v_from_integers((vints)i_widen_bytes(codes + HALF_GROUP * half)) * scale;
}

VECTOR_FN void widening_dot_group(int rows, struct coding coding, vec sum[DOT_ROWS][DOT_COLUMNS],
                                  const char *a, ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS],
                                  ptrdiff_t offset)
{
    vec scale[DOT_COLUMNS];
    UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        const vec stored =
            coding.scale_bytes != 0 ? v_from_f16(h_set(*(const uint16_t *)(b[j] + offset))) : v_set(1);
        scale[j] = coding.bits == 4 ? scale_for_codes(coding, stored) : stored;
    }
    for (ptrdiff_t at = 0; at < HALF_GROUP; at += LANES)
        UNROLL
    for (int step = 0; step < 2 * DOT_COLUMNS; step++) {
        const int j = step / 2, half = step % 2;
        const vec weights = weights_in_place(coding, b[j] + offset, half, at, scale[j]);
        UNROLL
        for (int i = 0; i < rows; i++)
            sum[i][j] = v_multiply_add(v_load(a + i * a_pitch + (HALF_GROUP * half + at) * REAL_SIZE),
                                       weights, sum[i][j]);
    }
}

VECTOR_FN void widening_dot_body(int rows, struct coding coding, const struct tile tile,
                                 struct prefetch_range *range)
{
    for (int column = 0; column < tile.columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        vec sum[DOT_ROWS][DOT_COLUMNS];
        dot_columns(b, &tile, column, 1);
        dot_clear(rows, sum);
        for (ptrdiff_t group = 0; group < tile.depth / GROUP; group++) {
            prefetch_step(range);
            widening_dot_group(rows, coding, sum, tile.a + group * GROUP * REAL_SIZE, tile.a_pitch, b,
                               group * group_bytes(coding));
        }
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++)
            v_add_sums((real *)tile.sums + i * TILE_COLUMNS + column, sum[i]);
    }
}

VECTOR_FN void widening_dot(struct coding coding, struct tile *tile)
{
    struct prefetch_range range = start_dot(tile, GROUP);
    WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, widening_dot_body, coding, *tile, &range);
    return_range(tile, &range);
    if (!may_end_inside_a_group(coding))
        return;
    for (ptrdiff_t at = tile->depth - tile->depth % GROUP; at < tile->depth; at++)
        for (ptrdiff_t i = 0; i < tile->rows; i++)
            for (ptrdiff_t j = 0; j < tile->columns; j++)
                ((real *)tile->sums)[i * TILE_COLUMNS + j] +=
                    ((const real *)(tile->a + i * tile->a_pitch))[at] *
                    (real)(int8_t)tile->b[j * tile->b_pitch + at];
}

#define DEFINE_TUNED_TYPE(dtype, name, ...)                                                               \
    static void expand_##name(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns) \
    {                                                                                                     \
        (void)columns;                                                                                    \
        expand(name##_coding, to, pitch, from->data, depth);                                              \
    }                                                                                                     \
    static void widening_tile_##name(struct tile *tile)                                                   \
    {                                                                                                     \
        widening_tile(name##_coding, tile);                                                               \
    }                                                                                                     \
    static void widening_dot_##name(struct tile *tile)                                                    \
    {                                                                                                     \
        widening_dot(name##_coding, tile);                                                                \
    }                                                                                                     \
    static const struct quantised_type tuned_##name = {gather,                                            \
                                                       expand_##name,                                     \
                                                       NULL,                                              \
                                                       {.tile = widening_tile_##name,                     \
                                                        .dot = widening_dot_##name,                       \
                                                        .tile_rows = WIDENING_ROWS,                       \
                                                        .dot_rows = QUANTISED_DOT_ROWS,                   \
                                                        .tile_step = 4,                                   \
                                                        .dot_step = GROUP}};
EACH_TUNED_TYPE(DEFINE_TUNED_TYPE)
