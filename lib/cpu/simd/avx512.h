/* The vocabulary of generic.h in AVX-512 (F, BW, DQ and VL), with F16C. */
#include "cpu/simd/base.h"

#include <immintrin.h>

#if REAL_BITS == 32
#define INTRINSIC(name) _mm512_##name##_ps
#define COMPARE _mm512_cmp_ps_mask
typedef __m512 vec;
typedef __mmask16 vmask;
#else
#define INTRINSIC(name) _mm512_##name##_pd
#define COMPARE _mm512_cmp_pd_mask
typedef __m512d vec;
typedef __mmask8 vmask;
#endif

enum { LANES = sizeof(vec) / sizeof(real), TILE_ROWS = 6, TILE_VECTORS = 4, DOT_ROWS = 6 };

VECTOR_FN vmask first_lanes(int count) { return (vmask)((1U << count) - 1); }

VECTOR_FN vec v_set(real x) { return INTRINSIC(set1)(x); }
VECTOR_FN vec v_load(const void *from) { return INTRINSIC(loadu)(from); }
VECTOR_FN void v_store(void *to, vec x) { INTRINSIC(storeu)(to, x); }
VECTOR_FN vec v_load_part(const void *from, int count)
{
    return INTRINSIC(maskz_loadu)(first_lanes(count), from);
}
VECTOR_FN void v_store_part(void *to, vec x, int count) { INTRINSIC(mask_storeu)(to, first_lanes(count), x); }
VECTOR_FN vec v_in_register(vec x)
{
    __asm__("" : "+v"(x));
    return x;
}
enum { BYPASSES_CACHES = true };
VECTOR_FN void v_stream(void *to, vec x) { INTRINSIC(stream)(to, x); }
VECTOR_FN void v_stream_fence(void) { _mm_sfence(); }
VECTOR_FN vec v_fma(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
VECTOR_FN vec v_multiply_add(vec a, vec b, vec c) { return v_fma(a, b, c); }
VECTOR_FN vec v_abs(vec x) { return INTRINSIC(abs)(x); }
VECTOR_FN vec v_sqrt(vec x) { return INTRINSIC(sqrt)(x); }
VECTOR_FN vec v_floor(vec x) { return INTRINSIC(floor)(x); }
VECTOR_FN vec v_ceil(vec x) { return INTRINSIC(ceil)(x); }
#pragma GCC diagnostic push /* without optimisation, GCC has a macro here that warns of its own mask */
#pragma GCC diagnostic ignored "-Wsign-conversion"
VECTOR_FN vec v_round(vec x) { return INTRINSIC(roundscale)(x, _MM_FROUND_TO_NEAREST_INT); }
#pragma GCC diagnostic pop
VECTOR_FN vec v_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
VECTOR_FN vec v_max(vec a, vec b) { return INTRINSIC(max)(a, b); }
VECTOR_FN vmask v_less(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
VECTOR_FN vmask v_equal(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return INTRINSIC(mask_blend)(mask, no, yes); }
VECTOR_FN bool v_all(vmask mask) { return mask == first_lanes(LANES); }

/* The even 128-bit quarters of a and then of b; the odd ones. */
VECTOR_FN vec even_quarters(vec a, vec b) { return (vec)_mm512_shuffle_f32x4((__m512)a, (__m512)b, 0x88); }
VECTOR_FN vec odd_quarters(vec a, vec b) { return (vec)_mm512_shuffle_f32x4((__m512)a, (__m512)b, 0xDD); }

/* Within each quarter, the low 64 bits of a and of b; the high 64 bits. */
VECTOR_FN vec low_halves(vec a, vec b) { return (vec)_mm512_unpacklo_pd((__m512d)a, (__m512d)b); }
VECTOR_FN vec high_halves(vec a, vec b) { return (vec)_mm512_unpackhi_pd((__m512d)a, (__m512d)b); }

/* Transposes the quarters of x[0], x[step], x[2 step] and x[3 step]. */
VECTOR_FN void exchange_quarters(vec *x, ptrdiff_t step)
{
    const vec even01 = even_quarters(x[0], x[step]), even23 = even_quarters(x[2 * step], x[3 * step]);
    const vec odd01 = odd_quarters(x[0], x[step]), odd23 = odd_quarters(x[2 * step], x[3 * step]);
    x[0] = even_quarters(even01, even23);
    x[step] = even_quarters(odd01, odd23);
    x[2 * step] = odd_quarters(even01, even23);
    x[3 * step] = odd_quarters(odd01, odd23);
}

/* The lanes from `half` on, moved down to lane 0. */
VECTOR_FN vec upper_lanes(vec x, int half)
{
    const __m512 lanes = (__m512)x;
    const int bytes = half * (int)sizeof(real);
    return (vec)(bytes == 32   ? _mm512_shuffle_f32x4(lanes, lanes, 0xEE)
                 : bytes == 16 ? _mm512_shuffle_f32x4(lanes, lanes, 0x55)
                 : bytes == 8  ? _mm512_permute_ps(lanes, 0xEE)
                               : _mm512_movehdup_ps(lanes));
}

#include "cpu/simd/folds.h"
#include "cpu/simd/x86_quarters.h"

#if REAL_BITS == 32
typedef int32_t vnumbers __attribute__((vector_size(64)));
#define LANE_NUMBERS ((vnumbers){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#else
typedef int64_t vnumbers __attribute__((vector_size(64)));
#define LANE_NUMBERS ((vnumbers){0, 1, 2, 3, 4, 5, 6, 7})
#endif
VECTOR_FN void permute_pair(vec x[2], vnumbers first, vnumbers second)
{
    const vec a = x[0], b = x[1];
    x[0] = INTRINSIC(permutex2var)(a, (__m512i)first, b);
    x[1] = INTRINSIC(permutex2var)(a, (__m512i)second, b);
}
VECTOR_FN void v_unzip(vec x[2]) { permute_pair(x, LANE_NUMBERS * 2, LANE_NUMBERS * 2 + 1); }
VECTOR_FN void v_zip(vec x[2])
{
    const vnumbers low = (LANE_NUMBERS >> 1) + (LANE_NUMBERS & 1) * (int)LANES;
    permute_pair(x, low, low + LANES / 2);
}

VECTOR_FN void v_transpose(vec x[LANES])
{
    transpose_within_quarters(x);
    UNROLL
    for (int i = 0; i < LANES / 4; i++)
        exchange_quarters(x + i, LANES / 4);
}

#if REAL_BITS == 32
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    const vec quarters = sum_within_quarters(x);
    const __m256 halves = _mm512_castps512_ps256(quarters) + _mm512_extractf32x8_ps(quarters, 1);
    _mm_storeu_ps(to, _mm_loadu_ps(to) + (_mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1)));
}

typedef uint32_t vbits __attribute__((vector_size(64)));
typedef __m256i vhalves;

VECTOR_FN vbits v_bits(vec x) { return (vbits)x; }
VECTOR_FN vec v_from_bits(vbits x) { return (vec)x; }
VECTOR_FN vhalves h_load(const void *from) { return _mm256_loadu_si256(from); }
VECTOR_FN void h_store(void *to, vhalves x) { _mm256_storeu_si256(to, x); }
VECTOR_FN void h_stream(void *to, vhalves x) { _mm256_stream_si256(to, x); }
VECTOR_FN vhalves h_load_part(const void *from, int count)
{
    return _mm256_maskz_loadu_epi16(first_lanes(count), from);
}
VECTOR_FN void h_store_part(void *to, vhalves x, int count)
{
    _mm256_mask_storeu_epi16(to, first_lanes(count), x);
}
VECTOR_FN vbits h_widen(vhalves x) { return (vbits)_mm512_cvtepu16_epi32(x); }
VECTOR_FN vec v_from_f16(vhalves x) { return _mm512_cvtph_ps(x); }
VECTOR_FN vhalves v_to_f16(vec x) { return _mm512_maskz_cvtps_ph(0xFFFF, x, _MM_FROUND_TO_NEAREST_INT); }
/* To the nearest even, with a NaN made quiet. The instruction of AVX-512 BF16 would flush subnormals. */
#define HAS_TO_BF16
VECTOR_FN vhalves v_to_bf16(vec x)
{
    const __m512i bits = (__m512i)x, below_half = (__m512i)(v_bits(x) + 0x7FFFU);
    const vmask odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    const __m512i rounded = _mm512_mask_add_epi32(below_half, odd, below_half, _mm512_set1_epi32(1));
    const __m512i quiet =
        _mm512_mask_or_epi32(rounded, COMPARE(x, x, _CMP_UNORD_Q), bits, _mm512_set1_epi32(0x00400000));
    const vnumbers upper_halves = LANE_NUMBERS * 0x40004 + 0x30001;
    return _mm512_castsi512_si256(_mm512_permutexvar_epi16((__m512i)upper_halves, quiet));
}
VECTOR_FN vhalves h_set(uint16_t x) { return _mm256_set1_epi16((short)x); }

typedef int32_t vints __attribute__((vector_size(64)));
VECTOR_FN vec v_from_integers(vints x) { return __builtin_convertvector(x, vec); }
/* By the low four bits of each lane. Other sets do without. */
#define HAS_LOOKUP
VECTOR_FN vec v_look_up(vec table, vbits index) { return _mm512_permutexvar_ps((__m512i)index, table); }
VECTOR_FN vec v_permute(vec x, vints index) { return v_look_up(x, (vbits)index); }
VECTOR_FN vbits i_widen_bytes(const void *from) { return (vbits)_mm512_cvtepi8_epi32(_mm_loadu_si128(from)); }
VECTOR_FN void i_store_bytes(void *to, vbits x) { _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)x)); }
VECTOR_FN vbits i_look_up_bytes(vbits table, vbits x)
{
    return (vbits)_mm512_shuffle_epi8((__m512i)table, (__m512i)x);
}
VECTOR_FN vbits i_max(vbits a, vbits b) { return (vbits)_mm512_max_epu32((__m512i)a, (__m512i)b); }
VECTOR_FN uint32_t i_largest(vbits x) { return _mm512_reduce_max_epu32((__m512i)x); }
VECTOR_FN vbits i_repeat_quarter(const void *from)
{
    return (vbits)_mm512_broadcast_i32x4(_mm_loadu_si128(from));
}
VECTOR_FN vbits i_load_quarters(const char *const from[4], ptrdiff_t offset)
{
    __m512i x = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(from[0] + offset)));
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from[1] + offset)), 1);
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from[2] + offset)), 2);
    return (vbits)_mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from[3] + offset)), 3);
}
VECTOR_FN vec v_spread_f16(uint64_t halves)
{
    const vbits quarter = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
    return _mm512_permutexvar_ps((__m512i)quarter,
                                 _mm512_castps128_ps512(_mm_cvtph_ps(_mm_cvtsi64_si128((long long)halves))));
}

#ifndef HAS_BYTE_DOT
enum { BYTE_BIAS = 0 };
/* A group's products with nibbles cannot overflow 16 bits, so their sums are widened only at its end. */
#define HAS_HALF_SUMS
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints halves)
{
    return (vints)_mm512_add_epi16((__m512i)halves, _mm512_maddubs_epi16((__m512i)codes, (__m512i)a));
}
VECTOR_FN vints i_add_halves(vints halves)
{
    return (vints)_mm512_madd_epi16((__m512i)halves, _mm512_set1_epi16(1));
}
/* With the sign moved over to a, no pair of products passes 2 * 128 * 127, so none saturates. */
VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    const __m512i signed_a = _mm512_mask_sub_epi8((__m512i)a, _mm512_movepi8_mask((__m512i)codes),
                                                  _mm512_setzero_si512(), (__m512i)a);
    return sum + i_add_halves((vints)_mm512_maddubs_epi16(_mm512_abs_epi8((__m512i)codes), signed_a));
}
#endif
#else
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    const vec first = sum_within_quarters(x), second = sum_within_quarters(x + 2);
    const vec halves = even_quarters(first, second) + odd_quarters(first, second);
    const vec sums = even_quarters(halves, halves) + odd_quarters(halves, halves);
    _mm256_storeu_pd(to, _mm256_loadu_pd(to) + _mm512_castpd512_pd256(sums));
}
#endif
