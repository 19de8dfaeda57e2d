/* Quantises staged rows of a to bytes, in place.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/activations.h"

#include <math.h>

/* `to` may overlap x. */
VECTOR_FN void quantise_group(struct activations *to, const real *x)
{
    /* Adding this rounds to a whole number, and leaves that in the low bits, in two's complement. */
    const real rounder = 0x1.8p23F;
    vec value[GROUP / LANES];
    vbits size = {0}; /* by its bits, NaN is larger than any number */
    UNROLL
    for (ptrdiff_t i = 0; i < GROUP / LANES; i++) {
        value[i] = v_load(x + i * LANES);
        size = i_max(size, v_bits(v_abs(value[i])));
    }
    const uint32_t largest = i_largest(size);
    const real divisor = largest == 0 ? 1 : float_from_bits(largest);
    UNROLL
    for (ptrdiff_t i = 0; i < GROUP / LANES; i++)
        i_store_bytes(to->code + i * LANES, v_bits(value[i] / v_set(divisor) * v_set(127) + v_set(rounder)));
    to->scale = isfinite(divisor) ? divisor / 127 : NAN;
}

enum { FOR_PANELS = -1 }; /* in place of a dot kernel's bias */

/* An offset is what weights of zero would sum to, negated. */
VECTOR_FN void set_sums(struct activations *group, int lane_bias)
{
    const vbits ones = (vbits){0} + 0x01010101U;
    vints lanes[2];
    int32_t sum[2];
    UNROLL
    for (ptrdiff_t half = 0; half < 2; half++) {
        lanes[half] =
            whole_sums(i_dot_nibbles(ones, i_repeat_quarter(group->code + half * HALF_GROUP), (vints){0}));
        sum[half] = lanes[half][0] + lanes[half][1] + lanes[half][2] + lanes[half][3];
    }
    const vints lane_offset = (lanes[0] + lanes[1]) * -lane_bias;
    const int16_t half_sum[] = {(int16_t)sum[0], (int16_t)sum[1]};
    const int32_t nibble_offset = (sum[0] + sum[1]) * -NIBBLE_ZERO,
                  byte_offset = (sum[0] + sum[1]) * -BYTE_BIAS;
    memcpy(group->half_sum, half_sum, sizeof half_sum);
    memcpy(&group->nibble_offset, &nibble_offset, sizeof nibble_offset);
    memcpy(&group->byte_offset, &byte_offset, sizeof byte_offset);
    const vec real_sum = v_from_integers((vints){sum[0], sum[1], sum[0] + sum[1]});
    const vints last = lane_bias == FOR_PANELS ? (vints)v_bits(real_sum) : lane_offset;
    memcpy(group->lane_offset, &last, sizeof group->lane_offset);
}

/* In two passes, because loads would wait for the narrower stores just before them. */
static void quantise_rows(int lane_bias, char *rows, ptrdiff_t pitch, int count, int depth)
{
    const ptrdiff_t groups = (depth + GROUP - 1) / GROUP;
    for (; count > 0; count--, rows += pitch) {
        if (depth % GROUP != 0)
            memset(rows + depth * REAL_SIZE, 0, (size_t)(groups * GROUP - depth) * sizeof(real));
        for (ptrdiff_t group = 0; group < groups; group++)
            quantise_group((struct activations *)rows + group, (const real *)rows + group * GROUP);
        for (ptrdiff_t group = 0; group < groups; group++)
            set_sums((struct activations *)rows + group, lane_bias);
    }
}

/* Products on panels share their staged rows, whatever their types. */
static void quantise_for_panels(char *rows, ptrdiff_t pitch, int count, int depth)
{
    quantise_rows(FOR_PANELS, rows, pitch, count, depth);
}

static void quantise_for_bytes(char *rows, ptrdiff_t pitch, int count, int depth)
{
    quantise_rows(BYTE_BIAS, rows, pitch, count, depth);
}

static void quantise_for_nibbles(char *rows, ptrdiff_t pitch, int count, int depth)
{
    quantise_rows(NIBBLE_ZERO, rows, pitch, count, depth);
}
