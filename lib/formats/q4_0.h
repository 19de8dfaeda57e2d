/* Q4_0: an f16 scale, then 32 nibbles that count from -8. */
#ifndef OPS_FORMATS_Q4_0_H
#define OPS_FORMATS_Q4_0_H

#include "formats/quad.h"

enum { Q4_0_LENGTH = 32, Q4_0_CODES = 2 };

FORMAT_FN struct quad q4_0_decode(block_reader block, unsigned group, unsigned at)
{
    (void)group;
    return quad_of(nibbles_at(block, Q4_0_CODES, at), f16_at(block, 0), NO_MINIMUM);
}

FORMAT_FN int q4_0_nibble(float scaled)
{
    const float level = scaled + 8.5F;
    return !isfinite(level) ? 0 : level < 15 ? (int)level : 15;
}

FORMAT_FN void q4_0_encode(uint8_t *block, const float *x)
{
    const float inverse = put_scale(block, extreme_of(x, Q4_0_LENGTH) / -8);
    for (int i = 0; i < Q4_0_LENGTH / 2; i++)
        block[Q4_0_CODES + i] =
            (uint8_t)(q4_0_nibble(x[i] * inverse) | q4_0_nibble(x[i + Q4_0_LENGTH / 2] * inverse) << 4);
}

#endif
