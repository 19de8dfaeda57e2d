/* What Arm's dot product extension changes in the vocabulary. */
#define HAS_BYTE_DOT
#include "cpu/simd/neon.h"

VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    return vdotq_s32(sum, (int8x16_t)codes, (int8x16_t)a);
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }
