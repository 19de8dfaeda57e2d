/* The formats on a single block in memory, for the CPU and the GPU. Blocks are little-endian. */
#ifndef OPS_FORMATS_ONE_BLOCK_H
#define OPS_FORMATS_ONE_BLOCK_H

#include "math/half.h"

#ifdef __CUDACC__
#define FORMAT_FN static __device__ __forceinline__
#elif defined(__OPTIMIZE_SIZE__)
#define FORMAT_FN static inline
#else
#define FORMAT_FN static inline __attribute__((always_inline))
#endif

/* ---- The reader: all that a decoder may ask of a block ---- */

typedef const uint8_t *block_reader;
typedef uint32_t format_bits;
typedef float format_real;

/* Adding this changes nothing, not even a zero's sign, so compilers leave the addition out. */
#define NO_MINIMUM (-0.0F)

FORMAT_FN format_bits half_at(block_reader block, unsigned offset)
{
    return *(const uint16_t *)(block + offset);
}

FORMAT_FN format_real f16_at(block_reader block, unsigned offset)
{
    return f16_to_float((uint16_t)half_at(block, offset));
}

/* Blocks are only sure to start at an even address. */
FORMAT_FN format_bits word_at(block_reader block, unsigned offset)
{
    const uint16_t *const halves = (const uint16_t *)(block + offset);
    return halves[0] | (uint32_t)halves[1] << 16;
}

/* Of a number in two's complement. */
FORMAT_FN format_real real_of(format_bits number)
{
    return (float)(int32_t)number;
}

/* A constant to multiply bits by. */
FORMAT_FN uint32_t as_factor(uint32_t constant)
{
    return constant;
}

/* Each of four bytes, which are under 16, picks a byte of the table. */
FORMAT_FN format_bits look_up_bytes(uint64_t lower_table, uint64_t upper_table, format_bits bytes)
{
#ifdef __CUDACC__
    const uint32_t nibbles = __byte_perm(bytes | bytes >> 4, 0, 0x20);
    return __byte_perm(__byte_perm(lower_table, lower_table >> 32, nibbles),
                       __byte_perm(upper_table, upper_table >> 32, nibbles),
                       0x3210 | (nibbles & 0x8888) >> 1);
#else
    uint32_t picked = 0;
    for (int shift = 0; shift < 32; shift += 8, bytes >>= 8)
        picked |= (uint32_t)((bytes & 8 ? upper_table : lower_table) >> 8 * (bytes & 7) & 0xFF) << shift;
    return picked;
#endif
}

/* A kernel may bring a reader of its own, by overloading half_at, f16_at and word_at. */
#ifdef __CUDACC__
#undef FORMAT_FN
#define FORMAT_FN template <class block_reader = ::block_reader> static __device__ __forceinline__
#endif

#include "formats/decoders.h"

/* ---- What is made of it ---- */

/* Subtracts from each of four bytes under 128. The top bits are set so that none borrows from the next. */
FORMAT_FN struct quad less_zero(struct quad quad, uint32_t zero)
{
    quad.codes = ((quad.codes | 0x80808080U) - zero * 0x01010101U) ^ 0x80808080U;
    return quad;
}

/* From a weight that is a multiple of 4, with signed codes that count from 0. With a constant dtype this is
 * just that format's decoder. */
FORMAT_FN struct quad decode_quad(int32_t dtype, const uint8_t *block, unsigned first)
{
#define DECODE(type, name, length, bytes, access, bits, zero, ...)                              \
    if (IS_BUILT(type) && dtype == (type)) {                                                    \
        const struct quad quad = name##_decode(block, first % (length) / GROUP, first % GROUP); \
        return (zero) == 0 ? quad : less_zero(quad, zero);                                      \
    }
    EACH_BLOCK_TYPE(DECODE)
#undef DECODE
    return quad_of(0, NAN, NAN);
}

/* Of what decode_quad gives. The product is exact in f32. */
FORMAT_FN float quad_weight(struct quad quad, int i)
{
    return quad.scale * (float)(int8_t)(quad.codes >> 8 * i) + quad.minimum;
}

FORMAT_FN void encode_block(int32_t dtype, uint8_t *block, const float *x)
{
#define ENCODE_READ_ONLY(type, name)
#define ENCODE_WRITABLE(type, name)      \
    if (IS_BUILT(type) && dtype == type) \
        name##_encode(block, x);
#define ENCODE(type, name, length, bytes, access, ...) ENCODE_##access(type, name)
    EACH_BLOCK_TYPE(ENCODE)
#undef ENCODE
}

#endif
