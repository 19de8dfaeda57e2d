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
        const real lower = decay(highest - part.highest);
        const Factors<real> factors =
            highest < part.highest ? Factors<real>{lower, 1} : Factors<real>{1, lower};
        highest = fmax(highest, part.highest);
        weight = factors.merged(weight, part.weight);
        return factors;
    }

    DEVICE_FN real reciprocal(bool spoiled) const
    {
        return spoiled ? (real)NAN : weight == 0 ? 0 : 1 / weight;
    }
};
