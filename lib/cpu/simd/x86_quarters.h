/* x86 shuffles are cheap inside each 128 bits of a vector, here called a quarter. These are the steps of sums
 * and transposes that stay inside them, for AVX2 and AVX-512 alike. */

#if REAL_BITS == 32
/* Lane i of each quarter is the sum of that quarter of x[i]. */
VECTOR_FN vec sum_within_quarters(const vec x[4])
{
    const vec first = INTRINSIC(unpacklo)(x[0], x[1]) + INTRINSIC(unpackhi)(x[0], x[1]);
    const vec second = INTRINSIC(unpacklo)(x[2], x[3]) + INTRINSIC(unpackhi)(x[2], x[3]);
    return low_halves(first, second) + high_halves(first, second);
}

VECTOR_FN void v_transpose_quarters(vec x[4])
{
    const vec low01 = INTRINSIC(unpacklo)(x[0], x[1]), low23 = INTRINSIC(unpacklo)(x[2], x[3]);
    const vec high01 = INTRINSIC(unpackhi)(x[0], x[1]), high23 = INTRINSIC(unpackhi)(x[2], x[3]);
    x[0] = low_halves(low01, low23);
    x[1] = high_halves(low01, low23);
    x[2] = low_halves(high01, high23);
    x[3] = high_halves(high01, high23);
}

VECTOR_FN void transpose_within_quarters(vec x[LANES])
{
    UNROLL
    for (int i = 0; i < LANES; i += 4)
        v_transpose_quarters(x + i);
}
#else
VECTOR_FN vec sum_within_quarters(const vec x[2]) { return low_halves(x[0], x[1]) + high_halves(x[0], x[1]); }

VECTOR_FN void transpose_within_quarters(vec x[LANES])
{
    UNROLL
    for (int i = 0; i < LANES; i += 2) {
        const vec low = low_halves(x[i], x[i + 1]);
        x[i + 1] = high_halves(x[i], x[i + 1]);
        x[i] = low;
    }
}
#endif
