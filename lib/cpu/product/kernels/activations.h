/* Activations that are quantised to bytes, and their exact products with the codes of weights. `bits` are
 * those of a code, as in formats.h.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#ifndef OPS_CPU_PRODUCT_KERNELS_ACTIVATIONS_H
#define OPS_CPU_PRODUCT_KERNELS_ACTIVATIONS_H

#include "cpu/product/kernels/coding.h"
#include "cpu/product/kernels/dot.h"

/* A staged row of a is an array of these. An offset cancels the bias of a tuned type's codes. */
struct activations {
    int8_t code[GROUP]; /* -127 to 127 */
    real scale;
    int16_t half_sum[2];
    int32_t nibble_offset, byte_offset;
    union {
        int32_t lane_offset[4]; /* for a dot kernel, whose sum is spread over four lanes */
        real real_sum[4];       /* for the others: of each half, and then of both */
    };
};

/* Four bytes, in every lane. */
VECTOR_FN vbits i_repeat(const void *from)
{
    real word;
    memcpy(&word, from, sizeof word);
    return v_bits(v_set(word));
}

VECTOR_FN const struct activations *activations_at(const char *a, ptrdiff_t pitch, ptrdiff_t row,
                                                   ptrdiff_t group)
{
    return (const struct activations *)(a + row * pitch) + group;
}

VECTOR_FN const struct activations *staged_activations(const char *a, ptrdiff_t row)
{
    return activations_at(a, STAGED_PITCH * REAL_SIZE, row, 0);
}

/* ---- Multiplying ---- */

/* Whether a group's sum is in two halves of a lane, until its end. */
VECTOR_FN bool in_half_sums(int bits)
{
#ifdef HAS_HALF_SUMS
    return bits <= 4;
#else
    (void)bits;
    return false;
#endif
}

VECTOR_FN vints whole_sums(vints sum)
{
#ifdef HAS_HALF_SUMS
    sum = i_add_halves(sum);
#endif
    return sum;
}

VECTOR_FN vbits for_dot(int bits, vbits codes)
{
    return bits == 8 ? codes ^ BYTE_BIAS * 0x01010101U : codes;
}

VECTOR_FN vints dot_codes(int bits, vbits codes, vbits a, vints sum)
{
    if (bits == 8)
        return i_dot_bytes(codes, a, sum);
    return in_half_sums(bits) == in_half_sums(4) ? i_dot_nibbles(codes, a, sum)
                                                 : sum + whole_sums(i_dot_nibbles(codes, a, (vints){0}));
}

/* A group's sum takes its offset at the start, or at the end if it is in halves until then. */
VECTOR_FN vints dot_start(int bits, vbits offset)
{
    return in_half_sums(bits) || (bits == 8 && BYTE_BIAS == 0) ? (vints){0} : (vints)offset;
}

VECTOR_FN vints dot_end(int bits, vbits offset, vints sum)
{
    return in_half_sums(bits) ? whole_sums(sum) + (vints)offset : sum;
}

/* The operand of a dot instruction, from a tuned type. Of nibbles, the half that goes with this half of the
 * group. */
VECTOR_FN vbits codes_of(struct coding coding, vbits stored, int half)
{
    return for_dot(coding.bits, coding.bits == 4 ? stored >> 4 * half & 0x0F0F0F0FU : stored);
}

/* ---- Spans ---- */

/* A strip is decoded once for so many rows. Their sums stay in the first-level cache. */
enum { STRIP_ROWS = 72 };

/* Kernels prefetch four times in a span. */
#define STRIP_STEP(span) ((span) / 4)

/* The sum of a span's activations. */
VECTOR_FN int32_t span_sum(const struct activations *row, int spans, int span)
{
    return spans == 1 ? row->half_sum[0] + row->half_sum[1] : row->half_sum[span];
}

VECTOR_FN vec real_span_sum(const struct activations *row, int spans, int span)
{
    return v_set(row->real_sum[spans == 1 ? 2 : span]);
}

/* What cancels the zero of the weights' codes, or the bias that the dot instruction wants. */
VECTOR_FN vbits span_offset(struct format format, int32_t sum)
{
    return (vbits){0} +
           (uint32_t)(format.has_minimum ? 0 : sum * -(format.bits == 8 ? BYTE_BIAS : format.zero));
}

VECTOR_FN void add_span(struct format format, real *to, vints dot, vec scale, vec minimum,
                        const struct activations *row, int span)
{
    const int32_t sum = span_sum(row, format.spans, span);
    vec total = v_from_integers(dot_end(format.bits, span_offset(format, sum), dot)) * scale;
    if (format.has_minimum)
        total = v_multiply_add(minimum, real_span_sum(row, format.spans, span), total);
    v_store(to, v_multiply_add(total, v_set(row->scale), v_load(to)));
}

#endif
