/* Q5_1: an f16 scale and minimum, the fifth bits of 32 codes, then their nibbles. */
#ifndef OPS_FORMATS_Q5_1_H
#define OPS_FORMATS_Q5_1_H

#include "formats/quad.h"

FORMAT_FN struct quad q5_1_decode(block_reader block, unsigned group, unsigned at)
{
    enum { MINIMUM = 2, FIFTH_BITS = 4, NIBBLES = 8 };
    (void)group;
    return quad_of(fifth_bits_at(block, FIFTH_BITS, at) | nibbles_at(block, NIBBLES, at), f16_at(block, 0),
                   f16_at(block, MINIMUM));
}

#endif
