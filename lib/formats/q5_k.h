/* Q5_K: as Q4_K, with 32 bytes of fifth bits before the nibbles. Each group has one bit of them all. */
#ifndef OPS_FORMATS_Q5_K_H
#define OPS_FORMATS_Q5_K_H

#include "formats/q4_k.h"

FORMAT_FN struct quad q5_k_decode(block_reader block, unsigned group, unsigned at)
{
    enum { FIFTH_BITS = 16, NIBBLES = 48 };
    struct quad quad = q4_k_quad(block, NIBBLES, group, at);
    quad.codes |= fields_at(block, FIFTH_BITS + at, group, 1) << 4;
    return quad;
}

#endif
