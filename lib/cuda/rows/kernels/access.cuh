/* Finds rows by 64-bit numbers, and moves groups of neighbours whose type is known only at run time. */
#pragma once

#include "cuda/device/storage.cuh"
#include "cuda/rows/arguments.h"

static __device__ __noinline__ uint64_t long_quotient(uint64_t number, uint64_t by)
{
    return number / by;
}

/* Leaves the quotient in index. */
DEVICE_FN int64_t take_remainder(int64_t &index, const wide_axis &axis)
{
    const int64_t whole = index;
    if (((uint64_t)whole | axis.size) >> 31 == 0) {
        uint32_t quotient = (uint32_t)whole;
        const uint32_t remainder = take_remainder(quotient, axis.by);
        index = quotient;
        return remainder;
    }
    index = long_quotient(whole, axis.size);
    return whole - index * axis.size;
}

/* The address at an index that counts through the axes from the first up. */
DEVICE_FN char *locate(const view &v, const wide_axis *axes, int first, int64_t index)
{
    char *at = v.data;
#pragma unroll 1
    for (int axis = first; index != 0; axis++)
        at += take_remainder(index, axes[axis]) * v.stride[axis];
    return at;
}

template <class real> DEVICE_FN real load(const char *from, int dtype)
{
    return widen(load_raw<real>(from, dtype), dtype);
}

/* N aligned neighbours in f32, f16 or bf16, loaded but not yet waited for. `at` counts elements from the row.
 */
template <int N> struct Group {
    uint32_t word[N];

    template <int DTYPE> DEVICE_FN void load_as(const char *row, int64_t at)
    {
        const auto pack = *(const Pack<DTYPE, N> *)(row + at * SIZE<DTYPE>);
        memcpy(word, &pack, sizeof pack);
    }

    template <int DTYPE> DEVICE_FN void widen_as(float *to) const
    {
        Pack<DTYPE, N> pack;
        memcpy(&pack, word, sizeof pack);
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = pack[i];
    }

    DEVICE_FN void load(const char *row, int64_t at, int dtype)
    {
        if (dtype == OPS_F32)
            load_as<OPS_F32>(row, at);
        else
            load_as<OPS_F16>(row, at);
    }

    DEVICE_FN void widen(int dtype, float *to) const
    {
        if (dtype == OPS_F32)
            widen_as<OPS_F32>(to);
        else if (dtype == OPS_F16)
            widen_as<OPS_F16>(to);
        else
            widen_as<OPS_BF16>(to);
    }
};

template <int DTYPE, int N> DEVICE_FN void store_group_as(char *row, int64_t at, const float (&x)[N])
{
    *(Pack<DTYPE, N> *)(row + at * SIZE<DTYPE>) = Pack<DTYPE, N>::of(x);
}

template <int N> DEVICE_FN void store_group(char *row, int64_t at, int dtype, const float (&x)[N])
{
    if (dtype == OPS_F32)
        store_group_as<OPS_F32>(row, at, x);
    else if (dtype == OPS_F16)
        store_group_as<OPS_F16>(row, at, x);
    else
        store_group_as<OPS_BF16>(row, at, x);
}
