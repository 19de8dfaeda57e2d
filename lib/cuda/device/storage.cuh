/* Finds elements, and converts them between their type in memory and the one that they are computed in. */
#pragma once

#include "cuda/device/types.cuh"

/* ---- Addresses ---- */

/* Leaves the quotient in index. */
DEVICE_FN uint32_t take_remainder(uint32_t &index, const divisor &by)
{
    const uint32_t whole = index;
    index = (__umulhi(whole, by.multiplier) + whole) >> by.shift;
    return whole - index * by.value;
}

/* The address at an index that counts through the axes from FIRST up. */
template <int FIRST> DEVICE_FN char *locate(const view &v, const axes &shape, uint32_t index)
{
    char *at = v.data;
#pragma unroll 1
    for (int axis = FIRST; index != 0; axis++)
        at += take_remainder(index, shape.size[axis]) * v.stride[axis];
    return at;
}

/* The addresses at N indices, STEP apart. Those from count on are taken for the last. */
template <int STEP, int N>
DEVICE_FN void locate_each(const view &v, const axes &shape, uint32_t first, uint32_t count, char *(&at)[N])
{
    uint32_t index[N];
    UNROLL
    for (int i = 0; i < N; i++) {
        index[i] = min(first + i * STEP, count - 1);
        at[i] = v.data;
    }
#pragma unroll 1
    for (int axis = 0; axis < shape.rank; axis++) {
        UNROLL
        for (int i = 0; i < N; i++)
            at[i] += take_remainder(index[i], shape.size[axis]) * v.stride[axis];
    }
}

/* ---- One element, of a type known at run time ---- */

/* Loading and widening are apart so that a thread can start many loads before it waits for one. */
template <class real> using Raw = std::conditional_t<sizeof(real) == 8, uint64_t, uint32_t>;

template <class real> DEVICE_FN Raw<real> load_raw(const char *from, int dtype)
{
    if (sizeof(real) == 8 && dtype == OPS_F64)
        return *(const Raw<real> *)from;
    return dtype == OPS_F32 ? *(const uint32_t *)from : *(const uint16_t *)from;
}

DEVICE_FN float widen(uint32_t raw, int dtype)
{
    const float half = __half2float(__ushort_as_half((uint16_t)raw));
    return dtype == OPS_F16 ? half : __uint_as_float(dtype == OPS_BF16 ? raw << 16 : raw);
}

DEVICE_FN double widen(uint64_t raw, int dtype)
{
    return dtype == OPS_F64 ? __longlong_as_double(raw) : widen((uint32_t)raw, dtype);
}

DEVICE_FN void store(char *to, int dtype, float x)
{
    const uint16_t half = __half_as_ushort(__float2half_rn(x));
    const uint16_t brain = __nv_bfloat16_raw(__float2bfloat16_rn(x)).x;
    if (dtype == OPS_F32)
        *(float *)to = x;
    else
        *(uint16_t *)to = dtype == OPS_F16 ? half : brain;
}

/* What a store and a load would make of it. */
DEVICE_FN float as_stored(float x, int dtype)
{
    const float half = __half2float(__float2half_rn(x)), brain = __bfloat162float(__float2bfloat16_rn(x));
    return dtype == OPS_F32 ? x : dtype == OPS_F16 ? half : brain;
}

DEVICE_FN void store(char *to, int dtype, double x)
{
    if (dtype == OPS_F64)
        *(double *)to = x;
    else if (dtype == OPS_F32)
        *(float *)to = (float)x;
    else if (dtype == OPS_F16)
        *(__half *)to = __double2half(x);
    else
        *(__nv_bfloat16 *)to = __double2bfloat16(x);
}

/* ---- N neighbours, of a type known at compile time ---- */

template <int DTYPE, int N> constexpr int ALIGNMENT = (SIZE<DTYPE> * N < CHUNK) ? SIZE<DTYPE> *N : CHUNK;

template <int DTYPE, int N> struct alignas(ALIGNMENT<DTYPE, N>) Pack {
    uint32_t word[N * SIZE<DTYPE> / 4];

    DEVICE_FN Real<DTYPE> operator[](int i) const
    {
        if constexpr (DTYPE == OPS_F64)
            return __hiloint2double(word[2 * i + 1], word[2 * i]);
        else if constexpr (DTYPE == OPS_F32)
            return __uint_as_float(word[i]);
        else if constexpr (DTYPE == OPS_BF16)
            return __uint_as_float(i % 2 ? word[i / 2] & 0xFFFF0000U : word[i / 2] << 16);
        else
            return widen(word[i / 2] >> i % 2 * 16, OPS_F16);
    }

    DEVICE_FN static Pack of(const Real<DTYPE> *x)
    {
        Pack pack;
        if constexpr (DTYPE == OPS_F32 || DTYPE == OPS_F64) {
            memcpy(pack.word, x, sizeof pack);
        } else {
            UNROLL
            for (int i = 0; i < N / 2; i++) {
                if constexpr (DTYPE == OPS_F16)
                    (__half2 &)pack.word[i] = __floats2half2_rn(x[2 * i], x[2 * i + 1]);
                else
                    (__nv_bfloat162 &)pack.word[i] = __floats2bfloat162_rn(x[2 * i], x[2 * i + 1]);
            }
        }
        return pack;
    }

    DEVICE_FN static Pack of(uint4 chunk)
    {
        return {{chunk.x, chunk.y, chunk.z, chunk.w}};
    }
};

template <int DTYPE> using Chunk = Pack<DTYPE, CHUNK / SIZE<DTYPE>>;
