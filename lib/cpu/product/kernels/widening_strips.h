/* Products on any block format, with each weight as its exact f32.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/gather.h"
#include "cpu/product/kernels/strip.h"

/* What is left of the registers, beside a quad of each vector. */
enum { WIDENING_STRIP_ROWS = TILE_VECTORS > 2 ? 4 : 3 };

#define DEFINE_STRIP_DECODER(dtype, name, ...)                                    \
    static void strip_of_##name(struct strip *strip, const struct groups *groups) \
    {                                                                             \
        decode_strip(name##_decode, name##_format, strip, groups);                \
    }
EACH_BLOCK_TYPE(DEFINE_STRIP_DECODER)

VECTOR_FN void clear_minimums(struct strip *strip)
{
    for (int j = 0; j < TILE_VECTORS; j++)
        strip->minimum[0][j] = strip->minimum[1][j] = NO_MINIMUM;
}

VECTOR_FN vec weights_in_strip(const struct strip *strip, ptrdiff_t span, int vector, vbits codes, int step)
{
    const vints code = (vints)(codes << (24 - 8 * step)) >> 24;
    return v_multiply_add(strip->scale[span][vector], v_from_integers(code), strip->minimum[span][vector]);
}

VECTOR_FN ptrdiff_t span_of(const struct format *format, int quad)
{
    return quad * format->spans / GROUP_QUADS;
}

/* The same chain of multiply-adds as tile.h makes on the expanded panel. */
VECTOR_FN void widening_strips_body(int rows, struct tile *tile)
{
    const struct strip_decoder *const decoder = tile->decoder;
    struct strip strip;
    vec sum[TILE_ROWS][TILE_VECTORS];
    clear_minimums(&strip);
    tile_clear(rows, TILE_VECTORS, sum);
    struct prefetch_range range = borrow_range(tile, tile->depth / 4);
    struct groups groups = groups_of(tile->b, tile->b_pitch);
    const real *a = (const real *)tile->a;
    for (const real *const end = a + tile->depth; a < end; next_group(&groups, decoder->format)) {
        decoder->decode(&strip, &groups);
        for (int quad = 0; quad < GROUP_QUADS; quad++, a += 4) {
            const ptrdiff_t span = span_of(decoder->format, quad);
            vbits codes[TILE_VECTORS];
            prefetch_step(&range);
            UNROLL
            for (int j = 0; j < TILE_VECTORS; j++)
                codes[j] = signed_codes(decoder->format, strip.codes[quad][j]);
            UNROLL
            for (int step = 0; step < 4; step++) {
                vec row[TILE_VECTORS];
                UNROLL
                for (int j = 0; j < TILE_VECTORS; j++)
                    row[j] = weights_in_strip(&strip, span, j, codes[j], step);
                tile_multiply(STORED_REAL, rows, TILE_VECTORS, sum, a + step, row);
            }
        }
    }
    return_range(tile, &range);
    tile_add_run(rows, TILE_VECTORS, sum, (real *)tile->sums, tile->first);
}

static void widening_strips(struct tile *tile)
{
    WITH_HEIGHT(tile->rows, WIDENING_STRIP_ROWS, widening_strips_body, tile);
}

static void expand_strips(const struct strip_decoder *decoder, char *to, ptrdiff_t pitch, const char *panel,
                          int depth)
{
    struct strip strip;
    clear_minimums(&strip);
    for (struct groups groups = groups_of(panel, pitch); depth > 0;
         depth -= GROUP, next_group(&groups, decoder->format)) {
        decoder->decode(&strip, &groups);
        for (int quad = 0; quad < GROUP_QUADS; quad++, to += 4 * pitch)
            for (int j = 0; j < pitch / VECTOR_SIZE; j++) {
                const vbits codes = signed_codes(decoder->format, strip.codes[quad][j]);
                UNROLL
                for (int step = 0; step < 4; step++)
                    v_store(to + step * pitch + j * VECTOR_SIZE,
                            weights_in_strip(&strip, span_of(decoder->format, quad), j, codes, step));
            }
    }
}

#define DEFINE_STRIP_TYPE(dtype, name, ...)                                                            \
    static const struct strip_decoder decoder_of_##name = {&name##_format, strip_of_##name};           \
    static void expand_strips_of_##name(char *to, ptrdiff_t pitch, const struct view *from, int depth, \
                                        int columns)                                                   \
    {                                                                                                  \
        (void)columns;                                                                                 \
        expand_strips(&decoder_of_##name, to, pitch, from->data, depth);                               \
    }                                                                                                  \
    static const struct quantised_type in_strips_##name = {                                            \
        gather,                                                                                        \
        expand_strips_of_##name,                                                                       \
        &decoder_of_##name,                                                                            \
        {.tile = widening_strips, .tile_rows = WIDENING_STRIP_ROWS, .tile_step = 4}};
EACH_BLOCK_TYPE(DEFINE_STRIP_TYPE)
