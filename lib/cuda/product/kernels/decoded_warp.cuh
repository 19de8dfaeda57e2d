/* A warp of bundle.cu for one row on quantised weights. It decodes them to f32 as it loads them, which for a
 * small layer is while earlier kernels still run. What is left after the wait is less than with 16 bits. */
#pragma once

#include "cuda/product/kernels/formats.cuh"
#include "cuda/product/kernels/warps.cuh"
#include "cuda/rows/kernels/access.cuh"

/* A lane's N neighbours along k, in each of so many lines. What is absent is zero. */
template <int LINES, int N> struct DecodedShare {
    const char *const start;
    const int64_t pitch;
    int64_t distance; /* from the first half of the lines to the second */
    const int dtype;
    int first, end;
    float weight[LINES][N] = {};

    DEVICE_FN DecodedShare(const plane &v, int first, int k)
        : start(v.data), pitch(v.stride[NEXT_LINE]), dtype(v.dtype), first(first), end(k)
    {
    }

    DEVICE_FN void split(int64_t bytes)
    {
        distance = bytes;
    }

    template <class Format> DEVICE_FN static void widen(float *to, const quad &quad)
    {
        constexpr float POWER = 0x1p23F; /* whose last place is worth 1 */
        const uint32_t unsigned_codes = quad.codes ^ (Format::IS_SIGNED ? 0x80808080 : 0);
        UNROLL
        for (int i = 0; i < 4; i++) {
            const float code =
                __uint_as_float(__byte_perm(unsigned_codes, __float_as_uint(POWER), 0x7440 + i));
            to[i] = fmaf(quad.scale, code - (POWER + (Format::IS_SIGNED ? 128 : Format::ZERO)), quad.minimum);
        }
    }

    DEVICE_FN void stream()
    {
        if (first >= end)
            return;
        with_format(dtype, [&](auto format) {
            using Format = decltype(format);
            const unsigned group = (unsigned)first / GROUP, at = (unsigned)first % GROUP / N * N;
            const uint8_t *const block = (const uint8_t *)start + group / Format::GROUPS * Format::BYTES;
            __builtin_assume(__isGlobal(block));
            UNROLL
            for (int i = 0; i < LINES * N / 4; i++) {
                const int line = i / (N / 4), offset = i % (N / 4) * 4;
                const uint8_t *const own = block + line % (LINES / 2) * pitch + line / (LINES / 2) * distance;
                widen<Format>(weight[line] + offset,
                              Format::decode(own, group % Format::GROUPS, at | offset));
            }
        });
    }

    DEVICE_FN void advance(int k)
    {
        first += k;
        memset(weight, 0, sizeof weight);
    }
};

/* The same of a row in f32, f16 or bf16. */
template <int N> struct AnyShare {
    const char *const row;
    const int dtype;
    int first, end;
    Group<N> raw = {};

    DEVICE_FN void load()
    {
        if (first < end)
            raw.load(row, first, dtype);
    }

    DEVICE_FN void advance(int k)
    {
        first += k;
        raw = {};
    }
};

/* It takes a and b in any of their types. */
template <int A, int B, int ROWS, int COLUMNS, int DEPTH> struct DecodedWarp {
    static_assert(ROWS == 1, "it has the registers for no more");
    static constexpr int PER_B = DEPTH / WARP;
    AnyShare<PER_B> a;
    DecodedShare<COLUMNS, PER_B> b;
    float sum[COLUMNS] = {};

    template <class Factors>
    DEVICE_FN DecodedWarp(const Factors &p, int, int, int k)
        : a{p.a.data, p.a.dtype, k + lane_index() * PER_B, p.k}, b(p.b, a.first, p.k)
    {
    }

    DEVICE_FN void take_norm(int, const float (&x)[PER_B], char *copy, int at)
    {
        const auto take = [&](auto normed) {
            memcpy(&a.raw, &normed, sizeof normed);
            if (copy)
                ((decltype(normed) *)copy)[at / PER_B] = normed;
        };
        if (a.dtype == OPS_F32)
            take(Pack<OPS_F32, PER_B>::of(x));
        else if (a.dtype == OPS_F16)
            take(Pack<OPS_F16, PER_B>::of(x));
        else
            take(Pack<OPS_BF16, PER_B>::of(x));
    }

    DEVICE_FN void accumulate()
    {
        float x[PER_B];
        a.raw.widen(a.dtype, x);
        UNROLL
        for (int i = 0; i < PER_B * COLUMNS; i++)
            sum[i % COLUMNS] = fmaf(x[i / COLUMNS], b.weight[i % COLUMNS][i / COLUMNS], sum[i % COLUMNS]);
    }

    template <class Put> DEVICE_FN void hand_over(Put put) const
    {
        hand_over_lanes(sum, put);
    }
};
