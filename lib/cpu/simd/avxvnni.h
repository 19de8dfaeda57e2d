/* What AVX-VNNI changes in the vocabulary of AVX2. Its dot product takes one operand unsigned. */
#define HAS_BYTE_DOT
#include "cpu/simd/avx2.h"

enum { BYTE_BIAS = 128 };

/* With the intrinsic, GCC copies each sum to another register and back. Without the prefix, this would be
 * AVX-512's instruction. */
VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(codes), "x"(a));
    return sum;
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }
