/* What Arm's dot product extension changes in the vocabulary. */
#if !defined(__ARM_FEATURE_DOTPROD) && !defined(HAS_BYTE_MATRIX) && !defined(__clang__)
#pragma GCC target("arch=armv8.2-a+dotprod") /* unlike a flag, this outranks the user's -march and -mcpu */
#endif

#define HAS_BYTE_DOT
#include "cpu/simd/neon.h"

VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    return vdotq_s32(sum, (int8x16_t)codes, (int8x16_t)a);
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }

#ifndef HAS_BYTE_MATRIX
enum { HELD_ROWS = 1, HELD_VECTORS = 2 };
VECTOR_FN vbits i_hold(const vbits codes[4], int step) { return codes[step]; }
VECTOR_FN void i_dot_held(const vbits held[2], int step, const vbits a[1], vints sum[2][1])
{
    UNROLL
    for (int j = 0; j < 2; j++) {
        const int8x16_t x = (int8x16_t)held[j], y = (int8x16_t)a[0];
        sum[j][0] = step == 0   ? vdotq_laneq_s32(sum[j][0], x, y, 0)
                    : step == 1 ? vdotq_laneq_s32(sum[j][0], x, y, 1)
                    : step == 2 ? vdotq_laneq_s32(sum[j][0], x, y, 2)
                                : vdotq_laneq_s32(sum[j][0], x, y, 3);
    }
}
VECTOR_FN void i_sort_sums(vints sum[1]) { (void)sum; }
#endif
