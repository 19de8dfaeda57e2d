/* What AVX-512 BF16 adds to the vocabulary. Its dot product flushes subnormals to zero. */
#include "cpu/simd/avx512.h"

#define HAS_PAIRS

/* Adds to each lane of the sum the two products of that lane's pairs. */
VECTOR_FN vec v_dot_pairs(vec a, vec b, vec sum) { return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b); }

/* The same with one pair for every lane. */
VECTOR_FN vec v_dot_pair(real a, vec b, vec sum) { return v_dot_pairs(v_set(a), b, sum); }

/* The first count < 2 LANES values of bf16. */
VECTOR_FN vec v_load_part_pairs(const void *from, int count)
{
    return (vec)_mm512_maskz_loadu_epi16((1U << count) - 1, from);
}
