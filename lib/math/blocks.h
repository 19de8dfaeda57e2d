/* GGUF's Q8_0 and Q4_0 blocks, one at a time, on the CPU and the GPU. A block is an f16 scale, which the
 * caller converts, and then the codes. Each rounding is the one in the format's own `gguf` package, so the
 * bytes are equal. The includer defines VECTOR_FN, and compiles without contraction of a * b + c. */
#ifndef OPS_MATH_BLOCKS_H
#define OPS_MATH_BLOCKS_H

#include "ops.h"

#include <math.h>

enum { BLOCK_WEIGHTS = 32, BLOCK_SCALE_BYTES = 2 };

/* Weight i is the scale times this. */
VECTOR_FN int block_code(int dtype, const uint8_t *codes, int i)
{
    return dtype == OPS_Q8_0 ? (int8_t)codes[i] : (i < 16 ? codes[i] & 15 : codes[i - 16] >> 4) - 8;
}

/* Writes the codes and returns the scale. A NaN or an infinity makes the scale one too, and so every weight.
 */
VECTOR_FN float block_quantise(int dtype, uint8_t *codes, const float x[BLOCK_WEIGHTS])
{
    float extreme = x[0];
    for (int i = 1; i < BLOCK_WEIGHTS; i++)
        extreme = fabsf(x[i]) > fabsf(extreme) || isnan(x[i]) ? x[i] : extreme;
    const float scale = dtype == OPS_Q8_0 ? fabsf(extreme) / 127 : extreme / -8;
    const float inverse = scale == 0 ? 0 : 1 / scale;
    for (int i = 0; i < BLOCK_WEIGHTS; i++) {
        const float level = dtype == OPS_Q8_0 ? roundf(x[i] * inverse) : x[i] * inverse + 8.5F;
        const int code = isfinite(level) ? (int)level : 0;
        const int nibble = code < 15 ? code : 15;
        if (dtype == OPS_Q8_0)
            codes[i] = (uint8_t)code;
        else
            codes[i % 16] = (uint8_t)(i < 16 ? nibble : codes[i - 16] | nibble << 4);
    }
    return scale;
}

#endif
