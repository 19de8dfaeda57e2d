/* Q3_K: the third bits of 256 codes that count from -4, their other two as in Q2_K, a factor of six bits for
 * each 16 weights, then the f16 unit of those scales. */
#ifndef OPS_FORMATS_Q3_K_H
#define OPS_FORMATS_Q3_K_H

#include "formats/quad.h"

FORMAT_FN struct quad q3_k_decode(block_reader block, unsigned group, unsigned at)
{
    enum { LOW_BITS = 32, FACTOR_NIBBLES = 96, FACTOR_TOPS = 104, UNIT = 108, FACTOR_ZERO = 32 };
    const unsigned span = 2 * group + at / HALF_GROUP;
    const format_bits factor = field_at(block, FACTOR_NIBBLES + span % 8, span / 8 * 4, 4) |
                               field_at(block, FACTOR_TOPS + span % 4, span / 4 * 2, 2) << 4;
    const format_bits low = fields_at(block, LOW_BITS + group / 4 * GROUP + at, group % 4, 2);
    return quad_of(fields_at(block, at, group, 1) << 2 | low,
                   f16_at(block, UNIT) * real_of(factor - FACTOR_ZERO), NO_MINIMUM);
}

#endif
