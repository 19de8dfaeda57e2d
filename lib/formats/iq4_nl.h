/* IQ4_NL: an f16 scale, then 32 nibbles that each pick a code. */
#ifndef OPS_FORMATS_IQ4_NL_H
#define OPS_FORMATS_IQ4_NL_H

#include "formats/quad.h"

/* -127, -104, -83, -65, -49, -35, -22, -10; and 1, 13, 25, 38, 53, 69, 89, 113. */
FORMAT_FN format_bits iq4_codes_at(block_reader block, unsigned offset, unsigned at)
{
    return look_up_bytes(0xF6EADDCFBFAD9881U, 0x7159453526190D01U, nibbles_at(block, offset, at));
}

FORMAT_FN struct quad iq4_nl_decode(block_reader block, unsigned group, unsigned at)
{
    enum { NIBBLES = 2 };
    (void)group;
    return quad_of(iq4_codes_at(block, NIBBLES, at), f16_at(block, 0), NO_MINIMUM);
}

#endif
