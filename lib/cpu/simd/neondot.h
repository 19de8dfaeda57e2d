/* What Arm's dot product extension changes in the vocabulary. */
#if !defined(__ARM_FEATURE_DOTPROD) && !defined(__clang__)
#pragma GCC target("arch=armv8.2-a+dotprod") /* unlike a flag, this outranks the user's -march and -mcpu */
#endif

#define HAS_BYTE_DOT
#include "cpu/simd/neon.h"

VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    return vdotq_s32(sum, (int8x16_t)codes, (int8x16_t)a);
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }
