/* What Arm's bf16 extension adds to the vocabulary; see avx512bf16.h. Its dot product flushes subnormals to
 * zero, and rounds to odd: twice the error of a multiply-add, in half as many steps. */
#if !defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && !defined(__clang__)
#pragma GCC target("arch=armv8.2-a+bf16")
#endif

#include "cpu/simd/neon.h"

#define HAS_PAIRS

VECTOR_FN vec v_dot_pairs(vec a, vec b, vec sum)
{
    return vbfdotq_f32(sum, vreinterpretq_bf16_f32(a), vreinterpretq_bf16_f32(b));
}

/* With the intrinsic, GCC first copies the pair to every lane. */
VECTOR_FN vec v_dot_pair(real a, vec b, vec sum)
{
    __asm__("bfdot %0.4s, %1.8h, %2.2h[0]" : "+w"(sum) : "w"(b), "w"(a));
    return sum;
}

PART_FN vec v_load_part_pairs(const void *from, int count)
{
    const int low = count < LANES ? count : LANES;
    const vhalves high =
        count > LANES ? h_load_part((const uint16_t *)from + LANES, count - LANES) : h_set(0);
    return (vec)vcombine_u16(h_load_part(from, low), high);
}
