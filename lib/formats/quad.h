/* What every block format decodes to, and the few helpers that their files share.
 *
 * Parameters: a reader. */
#ifndef OPS_FORMATS_QUAD_H
#define OPS_FORMATS_QUAD_H

#include "formats/formats.h"
#include "math/half.h"

#include <math.h>

/* Four neighbouring weights. */
struct quad {
    format_bits codes; /* a byte each, the first in the lowest */
    format_real scale, minimum;
};

FORMAT_FN struct quad quad_of(format_bits codes, format_real scale, format_real minimum)
{
    const struct quad quad = {codes, scale, minimum};
    return quad;
}

/* From each of four bytes, the index-th field of so many bits. */
FORMAT_FN format_bits fields_at(block_reader block, unsigned offset, unsigned index, unsigned bits)
{
    return word_at(block, offset) >> index * bits & ((1U << bits) - 1) * 0x01010101U;
}

/* So many bits of one byte, from bit `first` on. Words must start at multiples of 4. */
FORMAT_FN format_bits field_at(block_reader block, unsigned offset, unsigned first, unsigned bits)
{
    return word_at(block, offset / 4 * 4) >> (offset % 4 * 8 + first) & ((1U << bits) - 1);
}

/* Of 16 bytes that hold weights 0 to 15 in their low halves and 16 to 31 in their high ones. */
FORMAT_FN format_bits nibbles_at(block_reader block, unsigned offset, unsigned at)
{
    return fields_at(block, offset + at % HALF_GROUP, at / HALF_GROUP, 4);
}

/* Of a word with a bit for each weight. The multiplication spreads four of them out, to a byte each. */
FORMAT_FN format_bits fifth_bits_at(block_reader block, unsigned offset, unsigned at)
{
    return (word_at(block, offset) >> at & 15U) * as_factor(0x02040810U) & 0x10101010U;
}

/* For encoders: the first value of largest magnitude, or a NaN if there is one. */
FORMAT_FN float extreme_of(const float *x, int count)
{
    float extreme = x[0];
    for (int i = 1; i < count; i++)
        extreme = fabsf(x[i]) > fabsf(extreme) || isnan(x[i]) ? x[i] : extreme;
    return extreme;
}

/* Stores a block's leading f16 scale, and returns what turns a weight into its code. */
FORMAT_FN float put_scale(uint8_t *block, float scale)
{
    *(uint16_t *)block = f16_from_float(scale);
    return scale == 0 ? 0 : 1 / scale;
}

#endif
