/* Q4_1: an f16 scale and minimum, then 32 nibbles. */
#ifndef OPS_FORMATS_Q4_1_H
#define OPS_FORMATS_Q4_1_H

#include "formats/quad.h"

FORMAT_FN struct quad q4_1_decode(block_reader block, unsigned group, unsigned at)
{
    enum { MINIMUM = 2, NIBBLES = 4 };
    (void)group;
    return quad_of(nibbles_at(block, NIBBLES, at), f16_at(block, 0), f16_at(block, MINIMUM));
}

#endif
