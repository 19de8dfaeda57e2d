/* What AVX-512 VNNI changes in the vocabulary. Its dot product takes one operand unsigned. */
#define HAS_BYTE_DOT
#include "cpu/simd/avx512.h"

enum { BYTE_BIAS = 128 };

/* With the intrinsic, GCC copies each sum to another register and back. */
VECTOR_FN vints i_dot_bytes(vbits codes, vbits a, vints sum)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes), "v"(a));
    return sum;
}
VECTOR_FN vints i_dot_nibbles(vbits codes, vbits a, vints sum) { return i_dot_bytes(codes, a, sum); }
