/* sin, cos and tan in f32. The argument is reduced by quarter turns to r + low, with |r| <= pi / 4.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "math/f32.h"
#include "math/libm.h"

/* From here on, pi / 2 in three floats is too short. */
#define LARGEST_REDUCED 0x1p17F

/* Out of line, so that no vector waits on the stack for a call that is seldom made. */
__attribute__((noinline)) static vec with_large_arguments(int opcode, vec x, vec result)
{
    for (int i = 0; i < LANES; i++)
        if (!(fabsf(x[i]) < LARGEST_REDUCED))
            result[i] = (float)(opcode == OP_SIN ? sin(x[i]) : opcode == OP_COS ? cos(x[i]) : tan(x[i]));
    return result;
}

VECTOR_FN vec circular(int opcode, vec x)
{
    /* (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in r^2 */
    const float sine_fit[] = {-0.000195021334F, 0.00833206344F, -0.166666538F},
                cosine_fit[] = {2.43664854e-05F, -0.00138864969F, 0.0416666158F, -0.5F};
    const float quarter_turn[] = {0x1.921FB6p0F, -0x1.777A5Cp-25F, -0x1.EE59DAp-50F};
    const vec size = v_abs(x), rounded = v_fma(size, v_set(0.636619772F), v_set(ROUNDER));
    const vec back = v_set(ROUNDER) - rounded, exact = v_fma(back, v_set(quarter_turn[0]), size);
    const vec second = back * v_set(quarter_turn[1]), r = exact + second, square = r * r;
    const vec lost =
        v_fma(back, v_set(quarter_turn[1]), -second) + (exact - r + second); /* by those two roundings */
    const vec low = v_fma(back, v_set(quarter_turn[2]), lost);
    const vec sine = r + v_fma(POLYNOMIAL(square, sine_fit), square * r, low);
    const vec cosine = v_set(1) + v_fma(POLYNOMIAL(square, cosine_fit), square, -r * low);

    const vbits quarters = v_bits(rounded) + (opcode == OP_COS ? 1U : 0U);
    const vmask is_odd = v_less(v_set(0), v_from_integers((vints)(quarters & 1U)));
    vec result = v_select(is_odd, cosine, sine);
    if (opcode == OP_TAN)
        result /= v_select(is_odd, -sine, cosine);
    else
        result = v_from_bits(v_bits(result) ^ (quarters & 2U) << 30);
    result = v_from_bits(v_bits(result) ^ (v_bits(x) & (opcode == OP_COS ? 0 : 0x80000000U)));
    return v_all(v_less(size, v_set(LARGEST_REDUCED))) ? result : with_large_arguments(opcode, x, result);
}
