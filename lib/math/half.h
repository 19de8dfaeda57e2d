/* One value at a time between float and the 16-bit storage formats, on the CPU and the GPU. */
#ifndef OPS_MATH_HALF_H
#define OPS_MATH_HALF_H

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#include <cuda_fp16.h>

static __device__ __forceinline__ float f16_to_float(uint16_t half)
{
    return __half2float(__ushort_as_half(half));
}

static __device__ __forceinline__ uint16_t f16_from_float(float x)
{
    return __half_as_ushort(__float2half_rn(x));
}
#else
static inline uint32_t float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float f16_to_float(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000U) << 16, size = half & 0x7FFFU;
    if (size < 0x0400U)
        return float_from_bits(sign | float_bits((float)size * 0x1p-24F));
    return float_from_bits(sign | ((size << 13) + (size >= 0x7C00U ? 0x70000000U : 0x38000000U)));
}

static inline uint16_t f16_from_float(float x)
{
    const uint32_t sign = float_bits(x) >> 16 & 0x8000U, size = float_bits(x) & 0x7FFFFFFFU;
    if (size >= 0x47800000U)
        return (uint16_t)(sign | (size > 0x7F800000U ? 0x7E00U : 0x7C00U));
    if (size < 0x38800000U) /* a float near 1/2 has the spacing of the f16 subnormals, so this add rounds */
        return (uint16_t)(sign | (float_bits(float_from_bits(size) + 0.5F) & 0x7FFU));
    return (uint16_t)(sign | (size - 0x38000000U + 0x0FFFU + (size >> 13 & 1U)) >> 13);
}

static inline uint16_t bf16_from_float(float x)
{
    const uint32_t bits = float_bits(x);
    return (uint16_t)((x != x ? bits | 0x00400000U : bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16);
}
#endif

#endif
