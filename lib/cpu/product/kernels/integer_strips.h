/* Products of any block format and quantised activations. Each span is summed exactly, in 32-bit integers,
 * and then scaled and added in f32.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/activations.h"
#include "cpu/product/kernels/strip.h"

/* A strip is decoded once for so many rows. Their sums stay in the first-level cache. */
enum { STRIP_ROWS = 72 };

/* Kernels prefetch four times in a span. */
#define STRIP_STEP(span) ((span) / 4)

/* The sum of a span's activations. */
VECTOR_FN int32_t span_sum(const struct activations *row, int spans, int span)
{
    return spans == 1 ? row->half_sum[0] + row->half_sum[1] : row->half_sum[span];
}

/* What cancels the zero of the weights' codes, or the bias that the dot instruction wants. */
VECTOR_FN vbits span_offset(struct format format, int32_t sum)
{
    return (vbits){0} +
           (uint32_t)(format.has_minimum ? 0 : sum * -(format.bits == 8 ? BYTE_BIAS : format.zero));
}

VECTOR_FN void add_span(struct format format, real *to, vints dot, vec scale, vec minimum,
                        const struct activations *row, int32_t sum)
{
    vec total = v_from_integers(dot_end(format.bits, span_offset(format, sum), dot)) * scale;
    if (format.has_minimum)
        total = v_multiply_add(minimum, v_set((real)sum), total);
    v_store(to, v_multiply_add(total, v_set(row->scale), v_load(to)));
}

VECTOR_FN void multiply_span(int rows, struct format format, const struct strip *strip, int span,
                             const char *a, real *sums)
{
    const int quads = format.spans == 1 ? GROUP_QUADS : GROUP_QUADS / 2;
    vints dot[TILE_ROWS][TILE_VECTORS];
    int32_t sum[TILE_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        sum[i] = span_sum(staged_activations(a, i), format.spans, span);
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] = dot_start(format.bits, span_offset(format, sum[i]));
    }
    ptrdiff_t quad = span * quads;
    do {
        vbits codes[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            codes[j] = for_dot(format.bits, strip->codes[quad][j]);
        multiply_quad(rows, format.bits, dot, a, quad, codes);
    } while (++quad < (span + 1) * quads);
    UNROLL
    for (ptrdiff_t i = 0; i < rows; i++)
        UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
        add_span(format, sums + i * TILE_COLUMNS + j * LANES, dot[i][j], strip->scale[span][j],
                 strip->minimum[span][j], staged_activations(a, i), sum[i]);
}

/* `bits` and `has_minimum` are constants that suit the tile's format. */
VECTOR_FN void integer_strips(uint8_t bits, bool has_minimum, struct tile *tile)
{
    const struct strip_decoder *const decoder = tile->decoder;
    struct format format = *decoder->format;
    format.bits = bits;
    format.has_minimum = has_minimum;
    struct strip strip;
    struct groups groups = groups_of(tile->b, tile->b_pitch);
    struct prefetch_range range = borrow_range(tile, tile->depth / STRIP_STEP(GROUP / format.spans));
    start_sums(tile->rows, tile);
    for (ptrdiff_t group = 0; group < tile->depth / GROUP; group++, next_group(&groups, &format)) {
        for (int step = 0; step < 4 * format.spans; step++)
            prefetch_step(&range);
        decoder->decode(&strip, &groups);
        for (ptrdiff_t row = 0, rows; row < tile->rows; row += rows) {
            const char *const a = (const char *)activations_at(tile->a, tile->a_pitch, row, group);
            real *const sums = (real *)tile->sums + row * TILE_COLUMNS;
            rows = row + INTEGER_ROWS <= tile->rows ? INTEGER_ROWS : 1;
            for (int span = 0; span < format.spans; span++)
                if (rows == 1)
                    multiply_span(1, format, &strip, span, a, sums);
                else
                    multiply_span(INTEGER_ROWS, format, &strip, span, a, sums);
        }
    }
    return_range(tile, &range);
}

/* Only a set with half sums gains by knowing that codes are nibbles. */
static void integer_on_strips(struct tile *tile)
{
    const struct format *const format = tile->decoder->format;
    if (format->bits == 8)
        integer_strips(8, false, tile);
    else if (!format->has_minimum)
        integer_strips(7, false, tile);
    else if (in_half_sums(format->bits))
        integer_strips(4, true, tile);
    else
        integer_strips(7, true, tile);
}

/* A single row would use each code of a strip once, so it takes them straight from the decoder. */
VECTOR_FN void row_by_span(quad_decoder *decode, struct format format, const struct groups *groups, int span,
                           const struct activations *row, real *sums, struct prefetch_range *range, int lead)
{
    const unsigned group = groups->group % format.groups, length = GROUP / format.spans,
                   first = (unsigned)span * length;
    const int32_t sum = span_sum(row, format.spans, span);
    const uintptr_t ahead = (uintptr_t)groups->blocks + (unsigned)lead +
                            group * format.bytes * (unsigned)TILE_COLUMNS / format.groups;
    vints dot[TILE_VECTORS];
    UNROLL
    for (int j = 0; j < TILE_VECTORS; j++)
        dot[j] = dot_start(format.bits, span_offset(format, sum));
    for (unsigned at = 0; at < HALF_GROUP; at += 4) {
        if (lead)
            prefetch_lead(ahead, (format.bytes + format.groups - 1) / format.groups,
                          (unsigned)span * 4 + at / 4, 4 * format.spans);
        else
            prefetch_step(range);
        UNROLL
        for (unsigned half = 0; half < length; half += HALF_GROUP) {
            const unsigned weight = first + half + at % HALF_GROUP;
            UNROLL
            for (int j = 0; j < TILE_VECTORS; j++) {
                const vbits codes = decode(reader_at(groups, j), group, weight).codes;
                dot[j] =
                    dot_codes(format.bits, for_dot(format.bits, codes), i_repeat(row->code + weight), dot[j]);
            }
        }
    }
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) {
        const struct quad terms = decode(reader_at(groups, (int)j), group, first);
        add_span(format, sums + j * LANES, dot[j], terms.scale, terms.minimum, row, sum);
    }
}

VECTOR_FN void integer_row(quad_decoder *decode, struct format format, struct tile *tile)
{
    struct groups groups = groups_of(tile->b, tile->b_pitch);
    struct prefetch_range range = borrow_range(tile, tile->depth / STRIP_STEP(GROUP / format.spans));
    real *const sums = (real *)tile->sums;
    start_sums(1, tile);
    const struct activations *row = (const struct activations *)tile->a;
    const struct activations *const end = row + tile->depth / GROUP;
    for (; row < end; row++, next_group(&groups, &format))
        for (int span = 0; span < format.spans; span++)
            row_by_span(decode, format, &groups, span, row, sums, &range, tile->lead);
    return_range(tile, &range);
}

/* Only Skylake's Xeons have long vectors and no dot product, so there a single row does without its own code.
 */
#if defined(HAS_BYTE_DOT)
enum { HAS_ROW_KERNELS = true };
#else
enum { HAS_ROW_KERNELS = LANES <= 8 };
#endif

#define DEFINE_STRIP_KERNELS(dtype, name, length, bytes, access, bits, zero, minimum, span, ...)          \
    static void integer_row_##name(struct tile *tile)                                                     \
    {                                                                                                     \
        integer_row(name##_decode, name##_format, tile);                                                  \
    }                                                                                                     \
    static const struct quantised_kernels on_strips_##name = {.tile = integer_on_strips,                  \
                                                              .row = HAS_ROW_KERNELS ? integer_row_##name \
                                                                                     : NULL,              \
                                                              .tile_rows = STRIP_ROWS,                    \
                                                              .tile_step = STRIP_STEP(span)};
EACH_BLOCK_TYPE(DEFINE_STRIP_KERNELS)
