/* Q8_0: an f16 scale, then 32 signed bytes. */
#ifndef OPS_FORMATS_Q8_0_H
#define OPS_FORMATS_Q8_0_H

#include "formats/quad.h"

enum { Q8_0_LENGTH = 32, Q8_0_CODES = 2 };

FORMAT_FN struct quad q8_0_decode(block_reader block, unsigned group, unsigned at)
{
    (void)group;
    return quad_of(word_at(block, Q8_0_CODES + at), f16_at(block, 0), NO_MINIMUM);
}

FORMAT_FN void q8_0_encode(uint8_t *block, const float *x)
{
    const float inverse = put_scale(block, fabsf(extreme_of(x, Q8_0_LENGTH)) / 127);
    for (int i = 0; i < Q8_0_LENGTH; i++) {
        const float level = roundf(x[i] * inverse);
        block[Q8_0_CODES + i] = (uint8_t)(isfinite(level) ? (int)level : 0);
    }
}

#endif
