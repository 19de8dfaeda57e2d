/* The expression functions that need no approximation, for any type, on the CPU and the GPU.
 *
 * The includer defines the vocabulary first (cpu/simd/generic.h is its plainest form), and compiles without
 * contraction of a * b + c. */
#ifndef OPS_MATH_PIECEWISE_H
#define OPS_MATH_PIECEWISE_H

/* v_min and v_max give their second argument if either is NaN. These give NaN. */
VECTOR_FN vec math_min(vec a, vec b)
{
    return v_select(v_equal(a, a), v_min(a, b), a);
}

VECTOR_FN vec math_max(vec a, vec b)
{
    return v_select(v_equal(a, a), v_max(a, b), a);
}

VECTOR_FN vec math_clamp(vec x, vec low, vec high)
{
    return math_min(math_max(x, low), high);
}

/* Comparisons give 1 or 0. Only != holds of a NaN. */
VECTOR_FN vec math_less(vec a, vec b)
{
    return v_select(v_less(a, b), v_set(1), v_set(0));
}

VECTOR_FN vec math_less_equal(vec a, vec b)
{
    return v_select(v_equal(a, b), v_set(1), math_less(a, b));
}

VECTOR_FN vec math_equal(vec a, vec b)
{
    return v_select(v_equal(a, b), v_set(1), v_set(0));
}

VECTOR_FN vec math_not_equal(vec a, vec b)
{
    return v_select(v_equal(a, b), v_set(0), v_set(1));
}

VECTOR_FN vec math_where(vec condition, vec a, vec b)
{
    return v_select(v_equal(condition, v_set(0)), b, a);
}

VECTOR_FN vec math_relu(vec x)
{
    vec zero = v_set(0);
#if defined(__clang__) && defined(__aarch64__) /* or it picks fmax, which turns -0 into +0 */
    __asm__("" : "+w"(zero));
#endif
    return v_max(zero, x);
}

/* x * gate, except that a closed gate also stops an infinite x: that is the limit of every gated activation.
 */
VECTOR_FN vec math_gated(vec x, vec gate)
{
    return v_select(v_equal(gate, v_set(0)), gate, x * gate);
}

VECTOR_FN vec math_leaky_relu(vec x, vec slope)
{
    return v_select(v_less(x, v_set(0)), math_gated(x, slope), x);
}

/* Adding first is exact near -3, where x / 6 + 1/2 would cancel. */
VECTOR_FN vec math_hardsigmoid(vec x)
{
    return v_min(v_set(6), math_relu(x + v_set(3))) / v_set(6);
}

VECTOR_FN vec math_hardswish(vec x)
{
    return math_gated(x, math_hardsigmoid(x));
}

#endif
