/* Quantised elements and integers. Only the kernels that copy, and those that take anything, have these. */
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

/* As load_raw, with OPS_I8. widen takes a type that it does not know for f32. */
template <class real> DEVICE_FN Raw<real> load_any(const char *from, int dtype)
{
    return dtype == OPS_I8 ? __float_as_uint(*(const int8_t *)from) : load_raw<real>(from, dtype);
}

/* N numbers of any type without blocks. The type is tested once, so that all the loads are in flight at once.
 */
template <class real, int N, class Address>
DEVICE_FN void load_numbers(int dtype, Address address, real (&to)[N])
{
    if (is_integer(dtype)) {
        with_integer_type(dtype, [&](auto type) {
            UNROLL
            for (int i = 0; i < N; i++)
                to[i] = (real)type.load(address(i));
        });
        return;
    }
    Raw<real> raw[N];
    UNROLL
    for (int i = 0; i < N; i++)
        raw[i] = load_raw<real>(address(i), dtype);
    UNROLL
    for (int i = 0; i < N; i++)
        to[i] = widen(raw[i], dtype);
}

template <int N, class Address> DEVICE_FN void load_integers(int dtype, Address address, int64_t (&to)[N])
{
    with_integer_type(dtype, [&](auto type) {
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = type.load(address(i));
    });
}

DEVICE_FN void store_integer(char *to, int dtype, int64_t x)
{
    with_integer_type(dtype, [&](auto type) { type.store(to, x); });
}

/* The GPU's conversions saturate. */
template <class real> DEVICE_FN void store_number(char *to, int dtype, real x)
{
    if (!is_integer(dtype))
        store(to, dtype, x);
    else if constexpr (sizeof(real) == 4)
        store_integer(to, dtype, isnan(x) ? 0 : __float2ll_rn(x));
    else
        store_integer(to, dtype, isnan(x) ? 0 : __double2ll_rn(x));
}
