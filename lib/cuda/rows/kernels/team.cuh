/* Joins the values of the threads that share a row. Sums form the trees that ops_reproducible(7) describes.
 */
#pragma once

#include "cuda/device/functions.cuh"
#include "cuda/rows/arguments.h"

static_assert(SUM_LANES == WARP, "a warp's lanes are those of a run");

/* A sum that starts at +0 is never -0, so adding the identity changes no bit of it. */
template <class real> struct Sum {
    DEVICE_FN real identity() const
    {
        return 0;
    }

    DEVICE_FN real operator()(real a, real b) const
    {
        return a + b;
    }
};

/* Softmax's maximum: it skips NaN, and is at least the lowest finite number. */
template <class real> struct Peak {
    DEVICE_FN real identity() const
    {
        return sizeof(real) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;
    }

    DEVICE_FN real operator()(real a, real b) const
    {
        return fmax(a, b);
    }
};

template <class T> DEVICE_FN T from_lane_across(T value, int distance)
{
    uint32_t word[sizeof value / 4];
    memcpy(word, &value, sizeof value);
    UNROLL
    for (uint32_t &part : word)
        part = __shfl_xor_sync(~0U, part, distance);
    memcpy(&value, word, sizeof value);
    return value;
}

/* Neighbours first, within each `width` lanes: a power of two. The whole warp calls this and the next, and
 * every lane gets its result. */
template <class T, class Join> DEVICE_FN T join_lanes(T value, int width, Join join)
{
    UNROLL
    for (int distance = 1; distance < WARP; distance *= 2) {
        if (distance < width)
            value = join(value, from_lane_across(value, distance));
    }
    return value;
}

/* Halves first. */
template <class T, class Join> DEVICE_FN T fold(T value, Join join)
{
    UNROLL
    for (int half = WARP / 2; half > 0; half /= 2)
        value = join(value, from_lane_across(value, half));
    return value;
}

/* fold(value, Peak), for values that are not NaN. From Ampere on, one instruction does that for integers. */
template <class real> DEVICE_FN real warp_peak(real value)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(real) == 4) {
        const auto flipped = [](int bits) { return bits ^ (bits >> 31 & INT32_MAX); };
        return __int_as_float(flipped(__reduce_max_sync(~0U, flipped(__float_as_int(value)))));
    }
#endif
    return fold(value, Peak<real>{});
}

DEVICE_FN int power_of_two_from(int count)
{
    return 1 << (32 - __clz(count - 1));
}

/* Joins one value from each of so many warps. The whole block calls this, and must meet at another barrier
 * before it uses the same shared words again. */
template <class real, class Join>
DEVICE_FN real join_warps(real value, int first_warp, int warps, real (&shared)[WARP], Join join)
{
    const int width = power_of_two_from(warps), warp = lane_index() & (width - 1);
    if (lane_index() == 0)
        shared[warp_index()] = value;
    __syncthreads();
    return join_lanes(warp < warps ? shared[first_warp + warp] : join.identity(), width, join);
}

/* Joins total_of(0) to total_of(count - 1) in pairs, then pairs of pairs. A warp works out each, and the team
 * is one warp or the whole block. */
template <class real, class Join, class Total>
DEVICE_FN real join_in_pairs(int64_t count, int warps, Join join, Total total_of)
{
    __shared__ real shared[WARP];
    real waiting[64]; /* the total of 2^i turns, where bit i of `turns` is set */
    real total = join.identity();
    uint64_t turns = 0;
#pragma unroll 1
    for (int64_t first = 0; first < count; first += warps, turns++) {
        const int64_t mine = first + (warp_index() & (warps - 1));
        total = mine < count ? total_of(mine) : join.identity();
        if (warps > 1) {
            total = join_warps(total, 0, warps, shared, join);
            __syncthreads();
        }
        const bool is_last = first + warps >= count;
        int level = 0;
#pragma unroll 1
        for (uint64_t bits = turns; is_last ? bits != 0 : bits & 1; bits >>= 1, level++) {
            if (bits & 1)
                total = join(waiting[level], total);
        }
        if (!is_last)
            waiting[level] = total;
    }
    return total;
}
