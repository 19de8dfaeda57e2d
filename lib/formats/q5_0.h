/* Q5_0: an f16 scale, the fifth bits of 32 codes, then their nibbles. Codes count from -16. */
#ifndef OPS_FORMATS_Q5_0_H
#define OPS_FORMATS_Q5_0_H

#include "formats/quad.h"

enum { Q5_0_FIFTH_BITS = 2, Q5_0_NIBBLES = 6 };

FORMAT_FN struct quad q5_0_decode(const uint8_t *block, int first)
{
    const uint32_t fifths = bits_to_bytes(word_at(block + Q5_0_FIFTH_BITS) >> first);
    const uint32_t codes = fifths << 4 | nibbles_at(block + Q5_0_NIBBLES, first);
    const struct quad quad = {each_minus(codes, 16), f16_at(block), NO_MINIMUM};
    return quad;
}

#endif
