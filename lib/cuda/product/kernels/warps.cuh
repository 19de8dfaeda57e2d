/* The ways in which a warp multiplies factors that it has taken straight to registers. Each is made from
 * something with planes a and b and sizes m, n and k, and from its first row, column and k. */
#pragma once

#include "cuda/product/kernels/totals.cuh"

DEVICE_FN void load_once(uint4 &to, const char *from)
{
    to = stream_chunk(from);
}

/* Through L1, which holds the sector that the next load shares with this one. */
DEVICE_FN void load_once(uint16_t &to, const char *from)
{
    asm volatile("ld.global.u16 %0, [%1];" : "=h"(to) : "l"(from) : "memory");
}

/* A lane's share of a factor: COUNT chunks, STEP bytes apart, from each of LINES lines. What is absent is
 * zero. */
template <int DTYPE, int LINES, int LINE_STEP, int COUNT, int STEP, class Piece = uint4> struct Share {
    static constexpr int CHUNKS = LINES * COUNT;
    const char *start;
    int64_t pitch, jump = pitch; /* the second is from the first half of the lines to the second */
    int lines_left, bytes_left;
    Piece chunk[LINES][COUNT] = {};

    DEVICE_FN Share(const plane &v, int line, int lines, int first_k, int k)
        : start(v.data + line * v.stride[NEXT_LINE] + first_k * SIZE<DTYPE>),
          pitch(LINE_STEP * v.stride[NEXT_LINE]), lines_left(lines - line),
          bytes_left((k - first_k) * SIZE<DTYPE>)
    {
        settle(start);
    }

    /* Has the second half of the lines start so many bytes after the first. */
    DEVICE_FN void split(int64_t distance)
    {
        jump = distance - (LINES / 2 - 1) * pitch;
    }

    template <class Visit> DEVICE_FN void each(Visit visit)
    {
        const char *line = start;
        UNROLL
        for (int i = 0; i < LINES; line += ++i == LINES / 2 ? jump : pitch) {
            UNROLL
            for (int j = 0; j < COUNT; j++) {
                if (i * LINE_STEP < lines_left && j * STEP < bytes_left)
                    visit(chunk[i][j], line + j * STEP);
            }
        }
    }

    /* Activations go through L1, where the multiprocessor's other blocks find them. */
    DEVICE_FN void load()
    {
        each([](Piece &to, const char *from) { to = *(const Piece *)from; });
    }

    DEVICE_FN void stream()
    {
        each([](Piece &to, const char *from) { load_once(to, from); });
    }

    DEVICE_FN void advance(int k)
    {
        start += k * SIZE<DTYPE>;
        bytes_left -= k * SIZE<DTYPE>;
        UNROLL
        for (int i = 0; i < CHUNKS; i++)
            chunk[i / COUNT][i % COUNT] = Piece{};
    }
};

/* The order of k within a sum is free, so chunks serve as the tensor cores' fragments just as they were
 * loaded. The weights take the instruction's 16-row side. */
template <int A, int B, int ROWS, int COLUMNS, int DEPTH> struct TensorWarp {
    static_assert(COLUMNS == 16, "one instruction's worth");
    static constexpr int PER_B = CHUNK / SIZE<B>, COUNT = DEPTH / 32, GROUPS = ROWS / 8;
    static constexpr int CHAINS = 2 / GROUPS; /* two sums in all, so that neither waits on itself */
    Share<A, GROUPS, 8, COUNT, 4 * CHUNK> a;
    Share<B, 2, 8, COUNT, 4 * CHUNK> b;
    float sum[GROUPS][CHAINS][4] = {};

    template <class Factors>
    DEVICE_FN TensorWarp(const Factors &p, int row, int column, int k)
        : a(p.a, row + lane_index() / 4, p.m, k + lane_index() % 4 * 8, p.k),
          b(p.b, column + lane_index() / 4, p.n, k + lane_index() % 4 * 8, p.k)
    {
    }

    DEVICE_FN void accumulate()
    {
        UNROLL
        for (int k = 0; k < COUNT; k++) {
            const uint4 top = b.chunk[0][k], bottom = b.chunk[1][k];
            UNROLL
            for (int i = 0; i < GROUPS; i++) {
                const uint4 x = a.chunk[i][k];
                multiply_matrices<B>(sum[i][0], {top.x, bottom.x, top.y, bottom.y}, x.x, x.y);
                multiply_matrices<B>(sum[i][CHAINS - 1], {top.z, bottom.z, top.w, bottom.w}, x.z, x.w);
            }
        }
    }

    template <class Put> DEVICE_FN void hand_over(Put put) const
    {
        UNROLL
        for (int i = 0; i < GROUPS * 4; i++) {
            const float first = sum[i / 4][0][i % 4];
            put(output_of_sum(i), CHAINS == 1 ? first : first + sum[i / 4][CHAINS - 1][i % 4]);
        }
    }
};

/* Sums each of N values over the warp, halving their number at each exchange. Lane i gets sum i N / 32. */
template <int N, int DISTANCE = WARP / 2> DEVICE_FN float sum_over_warp(const float (&value)[N])
{
    if constexpr (DISTANCE == 0) {
        return value[0];
    } else {
        constexpr int HALF = N / 2;
        const bool upper = lane_index() & DISTANCE;
        float kept[N - HALF];
        UNROLL
        for (int i = 0; i < N - HALF; i++) {
            const float mine = upper ? value[i + HALF] : value[i],
                        theirs = upper ? value[i] : value[i + HALF];
            kept[i] = mine + __shfl_xor_sync(~0U, theirs, DISTANCE);
        }
        return sum_over_warp<N - HALF, DISTANCE / 2>(kept);
    }
}

/* Ends a warp whose lanes each have a partial sum of every output. */
template <int N, class Put> DEVICE_FN void hand_over_lanes(const float (&sum)[N], Put put)
{
    const float total = sum_over_warp(sum);
    if (lane_index() % (WARP / N) == 0)
        put(lane_index() / (WARP / N), total);
}

/* For one row, and for f32. Each lane has the same part of k from every row and column. */
template <int A, int B, int ROWS, int COLUMNS, int DEPTH> struct ScalarWarp {
    static constexpr int PER_LANE = DEPTH / WARP, PER_A = CHUNK / SIZE<A>, PER_B = CHUNK / SIZE<B>;
    /* In one type a lane's chunks can be a warp apart, so that each load is dense. */
    static constexpr int STEP = A == B ? WARP * CHUNK : CHUNK;
    static_assert(A == B || PER_LANE == PER_B, "a lane's chunks of a must match its one chunk of b");
    Share<A, ROWS, 1, PER_LANE / PER_A, STEP> a;
    Share<B, COLUMNS, 1, PER_LANE / PER_B, STEP> b;
    float sum[ROWS * COLUMNS] = {};

    template <class Factors>
    DEVICE_FN ScalarWarp(const Factors &p, int row, int column, int k)
        : a(p.a, row, p.m, k + lane_index() * PER_B, p.k), b(p.b, column, p.n, k + lane_index() * PER_B, p.k)
    {
    }

    /* In place of loading the lane's i-th group of a. It also goes to that place in any copy of the row. */
    DEVICE_FN void take_norm(int i, const float (&x)[PER_B], char *copy, int at)
    {
        const auto normed = Pack<A, PER_B>::of(x);
        memcpy((char *)a.chunk + i * sizeof normed, &normed, sizeof normed);
        if (copy)
            *(Pack<A, PER_B> *)(copy + at * SIZE<A>) = normed;
    }

    DEVICE_FN void accumulate()
    {
        UNROLL
        for (int k = 0; k < PER_LANE; k++) {
            UNROLL
            for (int i = 0; i < ROWS * COLUMNS; i++)
                sum[i] = fmaf(Chunk<A>::of(a.chunk[i / COLUMNS][k / PER_A])[k % PER_A],
                              Chunk<B>::of(b.chunk[i % COLUMNS][k / PER_B])[k % PER_B], sum[i]);
        }
    }

    template <class Put> DEVICE_FN void hand_over(Put put) const
    {
        hand_over_lanes(sum, put);
    }
};

/* For 16-bit factors whose lines are not whole, aligned chunks: a lane loads single elements, a warp apart.
 */
template <int A, int B, int ROWS, int COLUMNS, int DEPTH> struct UnalignedWarp {
    static constexpr int PER_LANE = DEPTH / WARP, STEP = WARP * sizeof(uint16_t);
    Share<A, ROWS, 1, PER_LANE, STEP, uint16_t> a;
    Share<B, COLUMNS, 1, PER_LANE, STEP, uint16_t> b;
    float sum[ROWS * COLUMNS] = {};

    template <class Factors>
    DEVICE_FN UnalignedWarp(const Factors &p, int row, int column, int k)
        : a(p.a, row, p.m, k + lane_index(), p.k), b(p.b, column, p.n, k + lane_index(), p.k)
    {
    }

    DEVICE_FN void accumulate()
    {
        UNROLL
        for (int i = 0; i < PER_LANE * ROWS * COLUMNS; i++) {
            const int k = i / (ROWS * COLUMNS), at = i % (ROWS * COLUMNS);
            sum[at] = fmaf(widen((uint32_t)a.chunk[at / COLUMNS][k], A),
                           widen((uint32_t)b.chunk[at % COLUMNS][k], B), sum[at]);
        }
    }

    template <class Put> DEVICE_FN void hand_over(Put put) const
    {
        hand_over_lanes(sum, put);
    }
};

/* With the first round of both factors loaded. */
template <int DEPTH, class Warp> DEVICE_FN void multiply(Warp &warp, int end)
{
    const int round = blockDim.x / WARP * DEPTH;
    warp.accumulate();
#pragma unroll 1
    for (int k = round; k < end; k += round) {
        warp.b.advance(round);
        warp.b.stream();
        warp.a.advance(round);
        warp.a.load();
        warp.accumulate();
    }
}
