/* The vocabulary of generic.h in AVX2, with FMA and F16C. */
#include "cpu/simd/base.h"

#include <immintrin.h>

#if REAL_BITS == 32
#define INTRINSIC(name) _mm256_##name##_ps
typedef __m256 vec;
#else
#define INTRINSIC(name) _mm256_##name##_pd
typedef __m256d vec;
#endif
typedef vec vmask;

enum { LANES = sizeof(vec) / sizeof(real), TILE_ROWS = 6, TILE_VECTORS = 2, DOT_ROWS = 3 };

VECTOR_FN vec v_set(real x) { return INTRINSIC(set1)(x); }
VECTOR_FN vec v_load(const void *from) { return INTRINSIC(loadu)(from); }
VECTOR_FN void v_store(void *to, vec x) { INTRINSIC(storeu)(to, x); }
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
VECTOR_FN vec v_abs(vec x) { return INTRINSIC(andnot)(v_set((real)-0.0), x); }
VECTOR_FN vec v_sqrt(vec x) { return INTRINSIC(sqrt)(x); }
VECTOR_FN vec v_floor(vec x) { return INTRINSIC(floor)(x); }
VECTOR_FN vec v_ceil(vec x) { return INTRINSIC(ceil)(x); }
VECTOR_FN vec v_round(vec x) { return INTRINSIC(round)(x, _MM_FROUND_TO_NEAREST_INT); }
VECTOR_FN vec v_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
VECTOR_FN vec v_max(vec a, vec b) { return INTRINSIC(max)(a, b); }
VECTOR_FN vmask v_less(vec a, vec b) { return INTRINSIC(cmp)(a, b, _CMP_LT_OQ); }
VECTOR_FN vmask v_equal(vec a, vec b) { return INTRINSIC(cmp)(a, b, _CMP_EQ_OQ); }
VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return INTRINSIC(blendv)(no, yes, mask); }
VECTOR_FN bool v_all(vmask mask) { return INTRINSIC(movemask)(mask) == (1 << LANES) - 1; }

/* The first 128 bits of a and of b; the second. */
VECTOR_FN vec even_quarters(vec a, vec b) { return INTRINSIC(permute2f128)(a, b, 0x20); }
VECTOR_FN vec odd_quarters(vec a, vec b) { return INTRINSIC(permute2f128)(a, b, 0x31); }

/* Within each 128 bits, the low 64 bits of a and of b; the high 64 bits. */
VECTOR_FN vec low_halves(vec a, vec b) { return (vec)_mm256_unpacklo_pd((__m256d)a, (__m256d)b); }
VECTOR_FN vec high_halves(vec a, vec b) { return (vec)_mm256_unpackhi_pd((__m256d)a, (__m256d)b); }

/* The lanes from `half` on, moved down to lane 0. */
VECTOR_FN vec upper_lanes(vec x, int half)
{
    const int bytes = half * (int)sizeof(real);
    return bytes == 16  ? odd_quarters(x, x)
           : bytes == 8 ? high_halves(x, x)
                        : (vec)_mm256_movehdup_ps((__m256)x);
}

#include "cpu/simd/folds.h"
#include "cpu/simd/x86_quarters.h"

VECTOR_FN void v_unzip(vec x[2])
{
    const vec a = even_quarters(x[0], x[1]), b = odd_quarters(x[0], x[1]);
#if REAL_BITS == 32
    x[0] = _mm256_shuffle_ps(a, b, 0x88);
    x[1] = _mm256_shuffle_ps(a, b, 0xDD);
#else
    x[0] = low_halves(a, b);
    x[1] = high_halves(a, b);
#endif
}

VECTOR_FN void v_zip(vec x[2])
{
    const vec low = INTRINSIC(unpacklo)(x[0], x[1]), high = INTRINSIC(unpackhi)(x[0], x[1]);
    x[0] = even_quarters(low, high);
    x[1] = odd_quarters(low, high);
}

VECTOR_FN void v_transpose(vec x[LANES])
{
    transpose_within_quarters(x);
    UNROLL
    for (int i = 0; i < LANES / 2; i++) {
        const vec even = even_quarters(x[i], x[i + LANES / 2]);
        x[i + LANES / 2] = odd_quarters(x[i], x[i + LANES / 2]);
        x[i] = even;
    }
}

#if REAL_BITS == 32
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    const vec halves = sum_within_quarters(x);
    _mm_storeu_ps(to, _mm_loadu_ps(to) + (_mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1)));
}

typedef uint32_t vbits __attribute__((vector_size(32)));
typedef __m128i vhalves;

VECTOR_FN vbits v_bits(vec x) { return (vbits)x; }
VECTOR_FN vec v_from_bits(vbits x) { return (vec)x; }
VECTOR_FN vhalves h_load(const void *from) { return _mm_loadu_si128(from); }
VECTOR_FN void h_store(void *to, vhalves x) { _mm_storeu_si128(to, x); }
VECTOR_FN void h_stream(void *to, vhalves x) { _mm_stream_si128(to, x); }
VECTOR_FN vbits h_widen(vhalves x) { return (vbits)_mm256_cvtepu16_epi32(x); }
VECTOR_FN vhalves h_narrow(vbits x)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
}
VECTOR_FN vec v_from_f16(vhalves x) { return _mm256_cvtph_ps(x); }
VECTOR_FN vhalves v_to_f16(vec x) { return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
VECTOR_FN vhalves h_set(uint16_t x) { return _mm_set1_epi16((short)x); }

typedef int32_t vints __attribute__((vector_size(32)));
VECTOR_FN vec v_from_integers(vints x) { return __builtin_convertvector(x, vec); }
VECTOR_FN vec v_permute(vec x, vints index) { return _mm256_permutevar8x32_ps(x, (__m256i)index); }
VECTOR_FN vbits i_widen_bytes(const void *from) { return (vbits)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from)); }
VECTOR_FN void i_store_bytes(void *to, vbits x)
{
    const vhalves halves = h_narrow(x & 0xFFU);
    _mm_storel_epi64(to, _mm_packus_epi16(halves, halves));
}
VECTOR_FN vbits i_look_up_bytes(vbits table, vbits x)
{
    return (vbits)_mm256_shuffle_epi8((__m256i)table, (__m256i)x);
}
VECTOR_FN vbits i_max(vbits a, vbits b) { return (vbits)_mm256_max_epu32((__m256i)a, (__m256i)b); }
VECTOR_FN uint32_t i_largest(vbits x)
{
    x = i_max(x, (vbits)_mm256_permute4x64_epi64((__m256i)x, 0x4E));
    x = i_max(x, (vbits)_mm256_shuffle_epi32((__m256i)x, 0x4E));
    return i_max(x, (vbits)_mm256_shuffle_epi32((__m256i)x, 0xB1))[0];
}
VECTOR_FN vbits i_repeat_quarter(const void *from)
{
    return (vbits)_mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}
VECTOR_FN vbits i_load_quarters(const char *const from[2], ptrdiff_t offset)
{
    const __m256i low = _mm256_castsi128_si256(_mm_loadu_si128((const void *)(from[0] + offset)));
    return (vbits)_mm256_inserti128_si256(low, _mm_loadu_si128((const void *)(from[1] + offset)), 1);
}
VECTOR_FN vec v_spread_f16(uint64_t halves)
{
    const vbits quarter = {0, 0, 0, 0, 1, 1, 1, 1};
    return _mm256_permutevar8x32_ps(
        _mm256_castps128_ps256(_mm_cvtph_ps(_mm_cvtsi64_si128((long long)halves))), (__m256i)quarter);
}

#ifndef HAS_BYTE_DOT
enum { BYTE_BIAS = 0 };
/* A group's products with nibbles cannot overflow 16 bits, so their sums are widened only at its end. */
#define HAS_HALF_SUMS
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints halves)
{
    return (vints)_mm256_add_epi16((__m256i)halves, _mm256_maddubs_epi16((__m256i)codes, (__m256i)a));
}
VECTOR_FN vints i_add_halves(vints halves)
{
    return (vints)_mm256_madd_epi16((__m256i)halves, _mm256_set1_epi16(1));
}
/* With the sign moved over to a, no pair of products passes 2 * 128 * 127, so none saturates. */
VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    const __m256i signed_a = _mm256_sign_epi8((__m256i)a, (__m256i)codes);
    return sum + i_add_halves((vints)_mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)codes), signed_a));
}
#endif
#else
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    const vec first = sum_within_quarters(x), second = sum_within_quarters(x + 2);
    v_store(to, v_load(to) + (even_quarters(first, second) + odd_quarters(first, second)));
}
#endif

#include "cpu/simd/parts.h"
