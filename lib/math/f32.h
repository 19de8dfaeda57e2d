/* The f32 functions that networks use, on the CPU and the GPU. They are built from IEEE basic operations
 * alone, so every instruction set gets the same bits. The includer defines the vocabulary, as for
 * piecewise.h.
 *
 * Each polynomial is a minimax fit on the range that its comment gives, highest power first. */
#ifndef OPS_MATH_F32_H
#define OPS_MATH_F32_H

#include "math/piecewise.h"

#include <math.h>

/* Adding this to a float under 2^22 rounds it to an integer and leaves that in the low bits. */
#define ROUNDER 0x1.8p23F
/* log 2, in two parts. The first is short enough for its product with any exponent to be exact. */
#define LN2_HIGH 0.693145752F
#define LN2_LOW 1.42860677e-06F

VECTOR_FN vec polynomial(vec x, const float *coefficient, int count)
{
    vec sum = v_set(coefficient[0]);
#pragma GCC unroll 16
    for (int i = 1; i < count; i++)
        sum = v_fma(sum, x, v_set(coefficient[i]));
    return sum;
}

#define POLYNOMIAL(x, coefficients) polynomial(x, coefficients, (int)(sizeof(coefficients) / sizeof(float)))

/* exp(x) = 2^n (1 + fraction), with n in the low bits of rounded. */
struct exponential {
    vec fraction;
    vbits rounded;
};

VECTOR_FN struct exponential exp_reduce(vec x)
{
    /* (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2 */
    const float fit[] = {0.00138706458F, 0.00836625881F, 0.0416674353F, 0.166665465F, 0.49999997F};
    const vec rounded = v_fma(x, v_set(1.44269504F), v_set(ROUNDER));
    const vec n = rounded - v_set(ROUNDER);
    const vec r = v_fma(n, v_set(-LN2_LOW), v_fma(n, v_set(-LN2_HIGH), x));
    const struct exponential parts = {v_fma(POLYNOMIAL(r, fit), r * r, r), v_bits(rounded)};
    return parts;
}

/* 2^n, for n in the low bits, from -126 to 127. */
VECTOR_FN vec power_of_two(vbits n)
{
    return v_from_bits((n + 127U) << 23);
}

/* Only where the result is a normal number: x from -87 to 88. */
VECTOR_FN vec exp_normal(vec x)
{
    const struct exponential parts = exp_reduce(x);
    const vec scale = power_of_two(parts.rounded);
    return v_fma(parts.fraction, scale, scale);
}

/* exp(x) - 1, for x from -87 to 88. */
VECTOR_FN vec expm1_normal(vec x)
{
    const struct exponential parts = exp_reduce(x);
    const vec scale = power_of_two(parts.rounded);
    return v_fma(parts.fraction, scale, scale - v_set(1));
}

VECTOR_FN vec math_exp(vec x)
{
    const struct exponential parts = exp_reduce(v_min(v_set(89), v_max(v_set(-104), x)));
    /* Two half steps reach both the subnormals and infinity, and only the second rounds. */
    const vbits half = parts.rounded >> 1;
    const vec scale = power_of_two(half);
    return v_fma(parts.fraction, scale, scale) * power_of_two(parts.rounded - half);
}

/* exp(-|x|), or 0 where that is under 2e-38: subnormals are slow on many processors and no use to a gate. */
VECTOR_FN vec exp_of_minus_abs(vec x)
{
    const vec size = v_abs(x);
    return v_select(v_less(v_set(87), size), v_set(0), exp_normal(-v_min(v_set(87), size)));
}

VECTOR_FN vec with_sign_of(vec size, vec x)
{
    return v_from_bits(v_bits(size) | (v_bits(x) & 0x80000000U));
}

VECTOR_FN vec math_log(vec x)
{
    /* (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2) */
    const float fit[] = {-0.0762317032F, 0.129147291F,  -0.132475004F, 0.141805962F, -0.166084304F,
                         0.200020134F,   -0.250016093F, 0.333333254F,  -0.499999881F};
    const uint32_t sqrt_half = 0x3F3504F3U;
    const vmask subnormal = v_less(x, v_set(0x1p-126F));
    const vbits shifted = v_bits(v_select(subnormal, x * v_set(0x1p23F), x)) + (0x3F800000U - sqrt_half);
    const vec exponent = v_from_bits((shifted >> 23) | 0x4B400000U) -
                         v_select(subnormal, v_set(ROUNDER + 127 + 23), v_set(ROUNDER + 127));
    const vec f = v_from_bits((shifted & 0x007FFFFFU) + sqrt_half) - v_set(1);
    const vec small = v_fma(exponent, v_set(LN2_LOW), v_fma(POLYNOMIAL(f, fit), f * f, f));
    vec result = v_fma(exponent, v_set(LN2_HIGH), small);
    result = v_select(v_less(x, v_set(INFINITY)), result, x);
    result = v_select(v_equal(x, v_set(0)), v_set(-INFINITY), result);
    return v_select(v_less(x, v_set(0)), v_set(NAN), result);
}

/* Twice the standard normal distribution's mass beyond z >= 0, or 0 where that is under 2e-9. */
VECTOR_FN vec normal_tails(vec z)
{
    /* log(erfc(z / sqrt(2))) / z for z up to 6, weighted towards small z */
    const float fit[] = {-2.18749037e-08F, 6.34941273e-07F,  -7.92333412e-06F, 5.42229682e-05F,
                         -0.000195792425F, -5.69123301e-07F, 0.00482103182F,   -0.0363563485F,
                         -0.318304688F,    -0.797885001F};
    const vec fitted = v_min(v_set(6), z);
    return v_select(v_less(v_set(6), z), v_set(0), exp_normal(POLYNOMIAL(fitted, fit) * fitted));
}

VECTOR_FN vec math_erf(vec x)
{
    /* erf(x) / x - 1, in x^2 up to 0.85 */
    const float fit[] = {-0.000599441642F, 0.00499402639F, -0.0267673451F,
                         0.112818435F,     -0.376124978F,  0.128379151F};
    const vec square = x * x;
    const vec outer = with_sign_of(v_set(1) - normal_tails(v_abs(x) * v_set(1.41421356F)), x);
    return v_select(v_less(square, v_set(0.85F)), v_fma(POLYNOMIAL(square, fit), x, x), outer);
}

VECTOR_FN vec math_tanh(vec x)
{
    const vec size = v_min(v_set(10), v_abs(x));
    const vec grown = expm1_normal(size + size);
    return with_sign_of(grown / (grown + v_set(2)), x);
}

VECTOR_FN vec math_sigmoid(vec x)
{
    const vec small = exp_of_minus_abs(x);
    return v_select(v_less(x, v_set(0)), small, v_set(1)) / (small + v_set(1));
}

VECTOR_FN vec math_silu(vec x)
{
    return math_gated(x, math_sigmoid(x));
}

VECTOR_FN vec math_swish(vec x, vec beta)
{
    return math_gated(x, math_sigmoid(math_gated(x, beta)));
}

VECTOR_FN vec math_gelu(vec x)
{
    const vec size = v_abs(x);
    return v_fma(v_min(v_set(6), size) * v_set(-0.5F), normal_tails(size), math_relu(x));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
VECTOR_FN vec math_gelu_tanh(vec x)
{
    return math_gated(x, math_sigmoid(x * v_fma(x * x, v_set(0.0713548163F), v_set(1.59576912F))));
}

/* max(x, 0) + log(1 + e) with e = exp(-|x|), and log(1 + e) = 2 atanh(t / 2) with t = e / (1 + e / 2). */
VECTOR_FN vec math_softplus(vec x)
{
    /* (2 atanh(t / 2) - t) / t^3, in t^2 up to 4/9 */
    const float fit[] = {0.000547396485F, 0.00218739291F, 0.0125067923F, 0.0833330154F};
    const vec small = exp_of_minus_abs(x);
    const vec t = small / v_fma(small, v_set(0.5F), v_set(1));
    const vec square = t * t;
    return math_relu(x) + v_fma(POLYNOMIAL(square, fit) * square, t, t);
}

VECTOR_FN vec math_elu(vec x, vec alpha)
{
    const vec negative = v_min(v_set(0), v_max(v_set(-20), x));
    return v_select(v_less(x, v_set(0)), alpha * expm1_normal(negative), x);
}

#endif
