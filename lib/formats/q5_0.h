/* Q5_0: an f16 scale, the fifth bits of 32 codes, then their nibbles. Codes count from -16. */
#ifndef OPS_FORMATS_Q5_0_H
#define OPS_FORMATS_Q5_0_H

#include "formats/quad.h"

FORMAT_FN struct quad q5_0_decode(block_reader block, unsigned group, unsigned at)
{
    enum { FIFTH_BITS = 2, NIBBLES = 6 };
    (void)group;
    return quad_of(fifth_bits_at(block, FIFTH_BITS, at) | nibbles_at(block, NIBBLES, at), f16_at(block, 0),
                   NO_MINIMUM);
}

#endif
