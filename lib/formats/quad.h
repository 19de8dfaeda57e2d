/* What every block format decodes to, and the few helpers that their files share. Blocks are little-endian.
 */
#ifndef OPS_FORMATS_QUAD_H
#define OPS_FORMATS_QUAD_H

#include "math/half.h"

#include <math.h>

#ifdef __CUDACC__
#define FORMAT_FN static __device__ __forceinline__
#elif defined(__OPTIMIZE_SIZE__)
#define FORMAT_FN static inline
#else
#define FORMAT_FN static inline __attribute__((always_inline))
#endif

/* Four neighbouring weights. Each is scale * code + minimum, and that product is exact in f32. */
struct quad {
    uint32_t codes; /* signed bytes, the first in the lowest */
    float scale, minimum;
};

/* Adding this changes nothing, not even a zero's sign, so compilers leave the addition out. */
#define NO_MINIMUM (-0.0F)

FORMAT_FN float quad_weight(struct quad quad, int i)
{
    return quad.scale * (float)(int8_t)(quad.codes >> 8 * i) + quad.minimum;
}

/* Blocks are only sure to start at an even address, so fields are read two bytes at a time. */
FORMAT_FN uint32_t word_at(const uint8_t *bytes)
{
    const uint16_t *const halves = (const uint16_t *)bytes;
    return halves[0] | (uint32_t)halves[1] << 16;
}

FORMAT_FN float f16_at(const uint8_t *bytes)
{
    return f16_to_float(*(const uint16_t *)bytes);
}

/* Of 16 bytes that hold weights 0 to 15 in their low halves and 16 to 31 in their high ones. */
FORMAT_FN uint32_t nibbles_at(const uint8_t *bytes, int first)
{
    return word_at(bytes + first % 16) >> first / 16 * 4 & 0x0F0F0F0FU;
}

/* Bit i of the lowest four becomes bit 0 of byte i. */
FORMAT_FN uint32_t bits_to_bytes(uint32_t bits)
{
    return (bits & 15U) * 0x00204081U & 0x01010101U;
}

/* Subtracts from each of four bytes under 128. The top bits are set so that none borrows from the next. */
FORMAT_FN uint32_t each_minus(uint32_t bytes, uint32_t zero_point)
{
    return ((bytes | 0x80808080U) - zero_point * 0x01010101U) ^ 0x80808080U;
}

/* For encoders: the first value of largest magnitude, or a NaN if there is one. */
FORMAT_FN float extreme_of(const float *x, int count)
{
    float extreme = x[0];
    for (int i = 1; i < count; i++)
        extreme = fabsf(x[i]) > fabsf(extreme) || isnan(x[i]) ? x[i] : extreme;
    return extreme;
}

/* Stores a block's leading f16 scale, and returns what turns a weight into its code. */
FORMAT_FN float put_scale(uint8_t *block, float scale)
{
    *(uint16_t *)block = f16_from_float(scale);
    return scale == 0 ? 0 : 1 / scale;
}

#endif
