/* The vocabulary of generic.h in AArch64's Advanced SIMD, and through neon32.h in 32-bit Arm's. */
#include "cpu/simd/base.h"

#include <arm_neon.h>

#if REAL_BITS == 32
#define INTRINSIC(name) name##_f32
typedef float32x4_t vec;
typedef uint32x4_t vmask;
#else
#define INTRINSIC(name) name##_f64
typedef float64x2_t vec;
typedef uint64x2_t vmask;
#endif

#ifdef __aarch64__
enum { LANES = sizeof(vec) / sizeof(real), TILE_ROWS = 6, TILE_VECTORS = 4, DOT_ROWS = 4 };
#else
/* A panel is as wide as the portable kernels', so that both read the same packed weights. */
enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 1, DOT_ROWS = 3 };
#endif

VECTOR_FN vec v_set(real x) { return INTRINSIC(vdupq_n)(x); }
VECTOR_FN vec v_load(const void *from) { return INTRINSIC(vld1q)(from); }
VECTOR_FN void v_store(void *to, vec x) { INTRINSIC(vst1q)(to, x); }
VECTOR_FN vec v_in_register(vec x) { return x; }
/* Arm cores notice a stream of whole-line stores by themselves. */
enum { BYPASSES_CACHES = false };
VECTOR_FN void v_stream(void *to, vec x) { v_store(to, x); }
VECTOR_FN void v_stream_fence(void) {}
VECTOR_FN vec v_fma(vec a, vec b, vec c) { return INTRINSIC(vfmaq)(c, a, b); }
VECTOR_FN vec v_multiply_add(vec a, vec b, vec c) { return v_fma(a, b, c); }
VECTOR_FN vec v_abs(vec x) { return INTRINSIC(vabsq)(x); }
#ifdef __aarch64__
VECTOR_FN vec v_sqrt(vec x) { return INTRINSIC(vsqrtq)(x); }
VECTOR_FN vec v_floor(vec x) { return INTRINSIC(vrndmq)(x); }
VECTOR_FN vec v_ceil(vec x) { return INTRINSIC(vrndpq)(x); }
VECTOR_FN vec v_round(vec x) { return INTRINSIC(vrndnq)(x); }
#endif
VECTOR_FN vmask v_less(vec a, vec b) { return INTRINSIC(vcltq)(a, b); }
VECTOR_FN vmask v_equal(vec a, vec b) { return INTRINSIC(vceqq)(a, b); }
VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return INTRINSIC(vbslq)(mask, yes, no); }
/* Not fmin and fmax, which treat NaN and the sign of zero differently from the other sets. */
VECTOR_FN vec v_min(vec a, vec b) { return v_select(v_less(a, b), a, b); }
VECTOR_FN vec v_max(vec a, vec b) { return v_select(v_less(b, a), a, b); }
VECTOR_FN bool v_all(vmask mask) { return vminvq_u32((uint32x4_t)mask) != 0; }

/* The lanes from `half` on, moved down to lane 0. */
VECTOR_FN vec upper_lanes(vec x, int half)
{
    return half == 1 ? INTRINSIC(vextq)(x, x, 1) : INTRINSIC(vextq)(x, x, LANES / 2);
}

#include "cpu/simd/folds.h"

VECTOR_FN void v_unzip(vec x[2])
{
    const vec a = x[0], b = x[1];
    x[0] = INTRINSIC(vuzp1q)(a, b);
    x[1] = INTRINSIC(vuzp2q)(a, b);
}

VECTOR_FN void v_zip(vec x[2])
{
    const vec a = x[0], b = x[1];
    x[0] = INTRINSIC(vzip1q)(a, b);
    x[1] = INTRINSIC(vzip2q)(a, b);
}

/* Interleaving the two halves of the rows log2(LANES) times is a transpose. */
VECTOR_FN void v_transpose(vec x[LANES])
{
    UNROLL
    for (int done = 1; done < LANES; done *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int i = 0; i < LANES; i += 2) {
            zipped[i] = INTRINSIC(vzip1q)(x[i / 2], x[(i + LANES) / 2]);
            zipped[i + 1] = INTRINSIC(vzip2q)(x[i / 2], x[(i + LANES) / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            x[i] = zipped[i];
    }
}

#if REAL_BITS == 32
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    v_store(to, v_load(to) + vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3])));
}

typedef uint32x4_t vbits;
typedef uint16x4_t vhalves;

VECTOR_FN vbits v_bits(vec x) { return vreinterpretq_u32_f32(x); }
VECTOR_FN vec v_from_bits(vbits x) { return vreinterpretq_f32_u32(x); }
VECTOR_FN vhalves h_load(const void *from) { return vld1_u16(from); }
VECTOR_FN void h_store(void *to, vhalves x) { vst1_u16(to, x); }
VECTOR_FN void h_stream(void *to, vhalves x) { h_store(to, x); }
VECTOR_FN vbits h_widen(vhalves x) { return vmovl_u16(x); }
VECTOR_FN vhalves h_narrow(vbits x) { return vmovn_u32(x); }
VECTOR_FN vec v_from_f16(vhalves x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
#define HAS_FROM_BF16
VECTOR_FN vec v_from_bf16(vhalves x) { return v_from_bits(vshll_n_u16(x, 16)); }
VECTOR_FN vhalves v_to_f16(vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
VECTOR_FN vhalves h_set(uint16_t x) { return vdup_n_u16(x); }

typedef int32x4_t vints;
VECTOR_FN vec v_from_integers(vints x) { return vcvtq_f32_s32(x); }
VECTOR_FN vbits i_widen_bytes(const void *from)
{
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (vbits)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32(four))));
}
VECTOR_FN void i_store_bytes(void *to, vbits x)
{
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(h_narrow(x), h_narrow(x)));
    memcpy(to, &bytes, LANES);
}
VECTOR_FN vbits i_look_up_bytes(vbits table, vbits x)
{
    return (vbits)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)x);
}
VECTOR_FN vec v_permute(vec x, vints index)
{
    return v_from_bits(i_look_up_bytes(v_bits(x), ((vbits)index & (LANES - 1)) * 0x04040404U + 0x03020100U));
}
VECTOR_FN vbits i_max(vbits a, vbits b) { return vmaxq_u32(a, b); }
VECTOR_FN uint32_t i_largest(vbits x) { return vmaxvq_u32(x); }
VECTOR_FN vbits i_repeat_quarter(const void *from) { return (vbits)vld1q_u8(from); }
VECTOR_FN vbits i_load_quarters(const char *const from[1], ptrdiff_t offset)
{
    return i_repeat_quarter(from[0] + offset);
}
VECTOR_FN vec v_spread_f16(uint64_t halves) { return v_from_f16(h_set((uint16_t)halves)); }
VECTOR_FN void v_transpose_quarters(vec x[4]) { v_transpose(x); }

#ifdef __aarch64__
#define HOLDS_CODES
#endif
enum { BYTE_BIAS = 0 };
#ifndef HAS_BYTE_DOT
/* Two products fit in 16 bits, so the even and the odd bytes of each half lane can be multiplied and added
 * there. */
VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    const int16x8_t x = (int16x8_t)codes, y = (int16x8_t)a;
    const int16x8_t pairs =
        vmlal_s8(vmull_s8(vmovn_s16(x), vmovn_s16(y)), vshrn_n_s16(x, 8), vshrn_n_s16(y, 8));
    return vpadalq_s16(sum, pairs);
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }
#endif

#if defined(HOLDS_CODES) && !defined(HAS_BYTE_DOT)
/* The same, with the even bytes in one half of a vector and the odd ones in the other. */
enum { HELD_ROWS = 1, HELD_VECTORS = 2 };
VECTOR_FN vbits i_hold(const vbits codes[4], int step)
{
    const uint8x16_t order = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
    return i_look_up_bytes(codes[step], (vbits)order);
}
VECTOR_FN void i_dot_held(const vbits held[2], int step, const vbits a[1], vints sum[2][1])
{
    const uint8x16_t order = {0, 2, 0, 2, 0, 2, 0, 2, 1, 3, 1, 3, 1, 3, 1, 3};
    const int8x16_t x = (int8x16_t)held[0], y = (int8x16_t)held[1],
                    four = (int8x16_t)i_look_up_bytes(a[0], (vbits)(order + (uint8_t)(4 * step)));
    int16x8_t first = vmull_s8(vget_low_s8(x), vget_low_s8(four));
    int16x8_t second = vmull_s8(vget_low_s8(y), vget_low_s8(four));
    first = vmlal_high_s8(first, x, four);
    second = vmlal_high_s8(second, y, four);
    sum[0][0] = vpadalq_s16(sum[0][0], first);
    sum[1][0] = vpadalq_s16(sum[1][0], second);
}
VECTOR_FN void i_sort_sums(vints sum[1]) { (void)sum; }
#endif
#else
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    v_store(to, v_load(to) + vpaddq_f64(x[0], x[1]));
    v_store(to + 2, v_load(to + 2) + vpaddq_f64(x[2], x[3]));
}
#endif

#include "cpu/simd/parts.h"
