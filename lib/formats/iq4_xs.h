/* IQ4_XS: the f16 unit of the scales, the top two bits of a factor for each group, the factors' nibbles, then
 * eight groups of nibbles as in IQ4_NL. */
#ifndef OPS_FORMATS_IQ4_XS_H
#define OPS_FORMATS_IQ4_XS_H

#include "formats/iq4_nl.h"

FORMAT_FN struct quad iq4_xs_decode(block_reader block, unsigned group, unsigned at)
{
    enum { FACTOR_TOPS = 2, FACTOR_NIBBLES = 4, NIBBLES = 8, FACTOR_ZERO = 32 };
    const format_bits factor = (half_at(block, FACTOR_TOPS) >> 2 * group & 3U) << 4 |
                               (word_at(block, FACTOR_NIBBLES) >> 4 * group & 15U);
    return quad_of(iq4_codes_at(block, NIBBLES + group * HALF_GROUP, at),
                   f16_at(block, 0) * real_of(factor - FACTOR_ZERO), NO_MINIMUM);
}

#endif
