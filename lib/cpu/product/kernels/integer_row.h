/* One row of quantised activations against a panel of any block format. It would use each code of a strip
 * once, so it takes them straight from the decoder.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/activations.h"
#include "cpu/product/kernels/strip.h"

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
        add_span(format, sums + j * LANES, dot[j], terms.scale, terms.minimum, row, span);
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
