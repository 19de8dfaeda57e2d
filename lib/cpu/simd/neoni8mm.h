/* What Arm's 8-bit matrix extension changes in the vocabulary. Its instruction multiplies two rows of eight
 * bytes by two columns, and leaves the sums row by row. */
#if !(defined(__ARM_FEATURE_MATMUL_INT8) && defined(__ARM_FEATURE_DOTPROD)) && !defined(__clang__)
#pragma GCC target("arch=armv8.2-a+dotprod+i8mm")
#endif

#define HAS_BYTE_MATRIX
#include "cpu/simd/neondot.h"

/* Even steps take the first two columns, and odd ones the others. */
enum { HELD_ROWS = 2, HELD_VECTORS = 2 };
VECTOR_FN vbits i_hold(const vbits codes[4], int step)
{
    const vbits x = codes[step & 2], y = codes[(step & 2) + 1];
    return step % 2 == 0 ? vzip1q_u32(x, y) : vzip2q_u32(x, y);
}
VECTOR_FN void i_dot_held(const vbits held[2], int step, const vbits a[2], vints sum[2][2])
{
    const uint64x2_t x = (uint64x2_t)a[0], y = (uint64x2_t)a[1];
    const int8x16_t rows = (int8x16_t)(step < 2 ? vzip1q_u64(x, y) : vzip2q_u64(x, y));
    UNROLL
    for (int j = 0; j < 2; j++)
        sum[j][step % 2] = vmmlaq_s32(sum[j][step % 2], rows, (int8x16_t)held[j]);
}
VECTOR_FN void i_sort_sums(vints sum[2])
{
    const int64x2_t left = (int64x2_t)sum[0], right = (int64x2_t)sum[1];
    sum[0] = (vints)vzip1q_s64(left, right);
    sum[1] = (vints)vzip2q_s64(left, right);
}
