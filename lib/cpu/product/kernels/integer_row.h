/* One row of quantised activations against a panel of any block format. It would use each code of a strip
 * once, so it takes them straight from the decoder.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/activations.h"
#include "cpu/product/kernels/strip.h"

/* Half sums have room for two quads of six bits, which then share their widening. */
VECTOR_FN vints dot_two_quads(int bits, const vbits codes[2], const vbits a[2], vints sum)
{
    const bool shares = bits <= 6 && in_half_sums(4) && !in_half_sums(bits);
    vints both = shares ? (vints){0} : sum;
    UNROLL
    for (int i = 0; i < 2; i++)
        both = dot_codes(shares ? 4 : bits, for_dot(bits, codes[i]), a[i], both);
    return shares ? sum + whole_sums(both) : both;
}

/* The processor drops prefetches that come too fast, as those of a whole span of a wide tile would. */
enum { SPREADS_PREFETCHES = TILE_COLUMNS > 32, NEAR_LEAD = 2 << 10 };

/* One of so many parts of a group, `lead` bytes on. A long block is read out of order, so the hardware does
 * not make up for a line that was dropped. It is asked for again, just beyond the block. */
VECTOR_FN void prefetch_part(struct format format, const struct groups *groups, int lead, unsigned part,
                             int parts)
{
    const unsigned block_bytes = format.bytes * (unsigned)TILE_COLUMNS;
    const uintptr_t here =
        (uintptr_t)groups->blocks + groups->group % format.groups * block_bytes / format.groups;
    const int bytes = (format.bytes + format.groups - 1) / format.groups;
    prefetch_lead(here + (unsigned)lead, bytes, part, parts);
    if (SPREADS_PREFETCHES && format.groups > 1)
        prefetch_lead(here + block_bytes + NEAR_LEAD, bytes, part, parts);
}

VECTOR_FN void row_by_span(quad_decoder *decode, struct format format, const struct groups *groups, int span,
                           const struct activations *row, real *sums, struct prefetch_range *range, int lead)
{
    const unsigned group = groups->group % format.groups, length = GROUP / format.spans,
                   first = (unsigned)span * length;
    const int32_t sum = span_sum(row, format.spans, span);
    vints dot[TILE_VECTORS];
    UNROLL
    for (int j = 0; j < TILE_VECTORS; j++)
        dot[j] = dot_start(format.bits, span_offset(format, sum));
    for (int step = 0; step < 4 && range->streams; step++)
        prefetch_step(range);
    if (lead && !SPREADS_PREFETCHES)
        prefetch_part(format, groups, lead, (unsigned)span, format.spans);
    for (unsigned at = 0; at < length / 2; at += 4) {
        if (lead && SPREADS_PREFETCHES)
            prefetch_part(format, groups, lead, first / 8 + at / 4, 4);
        const unsigned low = first + at % (length / 2), high = low + length / 2;
        const vbits a[2] = {i_repeat(row->code + low), i_repeat(row->code + high)};
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++) {
            const block_reader block = reader_at(groups, j);
            const vbits codes[2] = {decode(block, group, low).codes, decode(block, group, high).codes};
            dot[j] = dot_two_quads(format.bits, codes, a, dot[j]);
        }
    }
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) {
        const struct quad terms = decode(reader_at(groups, (int)j), group, first);
        add_span(format, sums + j * LANES, dot[j], terms.scale, terms.minimum, row, span);
    }
}

/* The pitch of a panel that is a whole tile wide. With that a constant, so is every offset in a block. */
enum { WHOLE_PITCH = TILE_COLUMNS * sizeof(real) };

VECTOR_FN void integer_row(quad_decoder *decode, struct format format, struct tile *tile)
{
    struct groups groups = groups_of(tile->b, WHOLE_PITCH);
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
