/* A softmax that takes its keys in parts, in the arithmetic of ops_reproducible(7). */
#pragma once

#include "cuda/device/functions.cuh"

#include <float.h>

/* No maximum is lower, so -inf less one is never NaN. */
template <class real> constexpr real LOWEST = sizeof(real) == 8 ? -DBL_MAX : -FLT_MAX;

DEVICE_FN float decay(float x)
{
    return Fitted::exp_of_minus_abs(x);
}

DEVICE_FN double decay(double x)
{
    return exp(-fabs(x));
}

/* What brings a total and a part to one maximum. */
template <class real> struct Factors {
    real of_total, of_part;

    DEVICE_FN static Factors between(real total_highest, real part_highest)
    {
        const real lower = decay(total_highest - part_highest);
        return total_highest < part_highest ? Factors{lower, 1} : Factors{1, lower};
    }

    DEVICE_FN real merged(real total, real part) const
    {
        return fma(part, of_part, total * of_total);
    }
};

template <class real> struct Softmax {
    real highest, weight;

    DEVICE_FN static Softmax of_sink(real sink)
    {
        const real highest = fmax(sink, LOWEST<real>);
        return {highest, decay(sink - highest)};
    }

    DEVICE_FN Factors<real> take(Softmax part)
    {
        const Factors<real> factors = Factors<real>::between(highest, part.highest);
        highest = fmax(highest, part.highest);
        weight = factors.merged(weight, part.weight);
        return factors;
    }

    DEVICE_FN real reciprocal(bool spoiled) const
    {
        return spoiled ? (real)NAN : weight == 0 ? 0 : 1 / weight;
    }
};

/* ---- For the kernels on tensor cores, which have no order to keep ---- */

constexpr float LOG2_E = 1.44269504F;

DEVICE_FN float power_of_2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* These two go over LANES neighbouring lanes. */
template <int LANES> DEVICE_FN float highest_across(float x)
{
    UNROLL
    for (int step = 1; step < LANES; step *= 2)
        x = fmaxf(x, __shfl_xor_sync(~0U, x, step));
    return x;
}

template <int LANES> DEVICE_FN float sum_across(float x)
{
    UNROLL
    for (int step = 1; step < LANES; step *= 2)
        x += __shfl_xor_sync(~0U, x, step);
    return x;
}

/* Out of line, since a kernel would have a copy for each of its scores. */
static __device__ __noinline__ float quickly_capped(float score, float cap)
{
    return cap * tanhf(score / cap);
}
