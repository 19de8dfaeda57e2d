/* Quantised elements. Only the kernels that copy, and those that take anything, have these. */
#pragma once

#include "cuda/device/storage.cuh"

/* As quad_weight. A code, raised to be positive, replaces the low bits of 2^23: quicker than a conversion. */
DEVICE_FN void weights_of(const quad &quad, float *to)
{
    UNROLL
    for (int i = 0; i < 4; i++) {
        const float raised = __uint_as_float(__byte_perm(quad.codes ^ 0x80808080U, 0x4B000000, 0x7440 + i));
        to[i] = fmaf(quad.scale, raised - (0x1p23F + 128), quad.minimum);
    }
}

/* As load_raw and store, with OPS_I8. widen takes a type that it does not know for f32. */
template <class real> DEVICE_FN Raw<real> load_any(const char *from, int dtype)
{
    return dtype == OPS_I8 ? __float_as_uint(*(const int8_t *)from) : load_raw<real>(from, dtype);
}

template <class real> DEVICE_FN void store_any(char *to, int dtype, real x)
{
    if (dtype == OPS_I8)
        *(int8_t *)to = isnan(x) ? 0 : (int8_t)fmin(fmax(rint(x), (real)INT8_MIN), (real)INT8_MAX);
    else
        store(to, dtype, x);
}
