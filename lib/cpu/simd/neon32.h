/* The vocabulary in 32-bit Arm's NEON, with VFPv4: neon.h, and what it takes for granted of AArch64. There is
 * no f64, and arithmetic flushes subnormals to zero. */
#ifndef __clang__
#pragma GCC target("fpu=neon-vfpv4") /* unlike a flag, this outranks the user's -mfpu */
#endif

#include "cpu/simd/base.h"

#include <arm_neon.h>
#include <math.h>

VECTOR_FN float32x4_t vzip1q_f32(float32x4_t a, float32x4_t b) { return vzipq_f32(a, b).val[0]; }
VECTOR_FN float32x4_t vzip2q_f32(float32x4_t a, float32x4_t b) { return vzipq_f32(a, b).val[1]; }
VECTOR_FN float32x4_t vuzp1q_f32(float32x4_t a, float32x4_t b) { return vuzpq_f32(a, b).val[0]; }
VECTOR_FN float32x4_t vuzp2q_f32(float32x4_t a, float32x4_t b) { return vuzpq_f32(a, b).val[1]; }

VECTOR_FN float32x4_t vpaddq_f32(float32x4_t a, float32x4_t b)
{
    return vcombine_f32(vpadd_f32(vget_low_f32(a), vget_high_f32(a)),
                        vpadd_f32(vget_low_f32(b), vget_high_f32(b)));
}

VECTOR_FN uint32_t vminvq_u32(uint32x4_t x)
{
    const uint32x2_t half = vmin_u32(vget_low_u32(x), vget_high_u32(x));
    return vget_lane_u32(vpmin_u32(half, half), 0);
}

VECTOR_FN uint32_t vmaxvq_u32(uint32x4_t x) { return ~vminvq_u32(~x); }

VECTOR_FN uint8x16_t vqtbl1q_u8(uint8x16_t table, uint8x16_t x)
{
    const uint8x8x2_t halves = {{vget_low_u8(table), vget_high_u8(table)}};
    return vcombine_u8(vtbl2_u8(halves, vget_low_u8(x)), vtbl2_u8(halves, vget_high_u8(x)));
}

#define BY_LANE(function, x) \
    ((float32x4_t){function((x)[0]), function((x)[1]), function((x)[2]), function((x)[3])})
VECTOR_FN float32x4_t v_sqrt(float32x4_t x) { return BY_LANE(sqrtf, x); }
VECTOR_FN float32x4_t v_floor(float32x4_t x) { return BY_LANE(floorf, x); }
VECTOR_FN float32x4_t v_ceil(float32x4_t x) { return BY_LANE(ceilf, x); }
VECTOR_FN float32x4_t v_round(float32x4_t x) { return BY_LANE(rintf, x); }

#include "cpu/simd/neon.h"
