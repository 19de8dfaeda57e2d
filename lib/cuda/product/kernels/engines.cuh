/* The two ways for a warp to multiply panels. An engine holds ROWS by COLUMNS sums.
 *
 * a_start and b_start give the line and k at which a lane begins to read. accumulate gets those addresses,
 * and goes on from them by constant offsets. At the end, hand_over calls put(row, column, sum) for each sum.
 */
#pragma once

#include "cuda/device/storage.cuh"

struct Position {
    int line, k;
};

template <int A, int B, int ROWS, int COLUMNS> class TensorEngine
{
    static constexpr int CHUNK_DEPTH = CHUNK / SIZE<A>;
    float sum[ROWS / 16][COLUMNS / 8][4] = {};

    /* Factors of f32 are rounded to TF32, and must lie along k. */
    template <bool ACROSS> DEVICE_FN static uint4 load_factor(const char *shared)
    {
        const uint4 m = load_matrices<ACROSS>(shared);
        return A == OPS_F32 ? uint4{to_tf32(m.x), to_tf32(m.y), to_tf32(m.z), to_tf32(m.w)} : m;
    }

    /* Each lane points at one segment of one quarter of 16 lines by two chunks of k. */
    DEVICE_FN static Position start(bool across, int line, int k)
    {
        return across ? Position{line, k + lane_index() % 8} : Position{line + lane_index() % 8, k};
    }

  public:
    /* The instruction wants a's quarters in the order of lines, and b's in that of k. */
    DEVICE_FN static Position a_start(bool across)
    {
        return start(across, lane_index() & 8, lane_index() / 16 * CHUNK_DEPTH);
    }

    DEVICE_FN static Position b_start(bool across)
    {
        return start(across, lane_index() / 16 * 8, (lane_index() & 8) / (8 / CHUNK_DEPTH));
    }

    template <int DEPTH, class LayoutA, class LayoutB> DEVICE_FN void accumulate(const char *a, const char *b)
    {
        UNROLL
        for (int k = 0; k < DEPTH; k += 2 * CHUNK_DEPTH) {
            uint4 weights[COLUMNS / 16];
            UNROLL
            for (int j = 0; j < COLUMNS / 16; j++)
                weights[j] = load_factor<LayoutB::ACROSS>(b + LayoutB::offset(j * 16, k));
            UNROLL
            for (int i = 0; i < ROWS / 16; i++) {
                const uint4 x = load_factor<LayoutA::ACROSS>(a + LayoutA::offset(i * 16, k));
                UNROLL
                for (int j = 0; j < COLUMNS / 16; j++) {
                    multiply_matrices<B>(sum[i][2 * j], x, weights[j].x, weights[j].y);
                    multiply_matrices<B>(sum[i][2 * j + 1], x, weights[j].z, weights[j].w);
                }
            }
        }
    }

    template <class Put> DEVICE_FN void hand_over(bool, bool, Put put) const
    {
        UNROLL
        for (int i = 0; i < ROWS / 16; i++) {
            UNROLL
            for (int j = 0; j < COLUMNS / 8; j++) {
                UNROLL
                for (int e = 0; e < 4; e++)
                    put(i * 16 + lane_index() / 4 + e / 2 * 8, j * 8 + lane_index() % 4 * 2 + e % 2,
                        sum[i][j][e]);
            }
        }
    }
};

/* Fused multiply-adds in rising k. Lanes form a grid of 4 by 8, and read four elements at a time. */
template <int A, int B, int ROWS, int COLUMNS> class ScalarEngine
{
    using real = Real<A>;
    static constexpr int DOWN = 4, ALONG = WARP / DOWN, HEIGHT = ROWS / DOWN, WIDTH = COLUMNS / ALONG;
    real sum[HEIGHT][WIDTH] = {};

    /* From a lane's first line to its i-th, such that reads are wide and free of bank conflicts either way.
     */
    template <int LANES> DEVICE_FN static int line(bool across, int i)
    {
        return across ? i / 4 * 4 * LANES + i % 4 : i * LANES;
    }

    template <int DTYPE, int LANES, class Layout, int COUNT>
    DEVICE_FN static void read(const char *start, real (&to)[COUNT][4])
    {
        UNROLL
        for (int i = 0; i < COUNT; i++) {
            const int at = Layout::ACROSS ? Layout::offset(line<LANES>(true, i / 4 * 4), i % 4)
                                          : Layout::offset(line<LANES>(false, i), 0);
            const auto four = *(const Pack<DTYPE, 4> *)(start + at);
            UNROLL
            for (int e = 0; e < 4; e++)
                (Layout::ACROSS ? to[i / 4 * 4 + e][i % 4] : to[i][e]) = four[e];
        }
    }

  public:
    /* Any four neighbouring lanes cover two rows and two columns: shared memory serves that at twice the
     * rate. */
    DEVICE_FN static Position a_start(bool across)
    {
        return {(lane_index() % 2 + lane_index() / 16 * 2) * (across ? 4 : 1), 0};
    }

    DEVICE_FN static Position b_start(bool across)
    {
        return {lane_index() / 2 % ALONG * (across ? 4 : 1), 0};
    }

    template <int DEPTH, class LayoutA, class LayoutB> DEVICE_FN void accumulate(const char *a, const char *b)
    {
        constexpr int UNROLLED = HEIGHT * WIDTH > 16 ? 2 : 8; /* hides the reads' latency, and costs code */
#pragma unroll UNROLLED
        for (int k = 0; k < DEPTH; k += 4) {
            real x[HEIGHT][4], weights[WIDTH][4];
            read<A, DOWN, LayoutA>(a + LayoutA::offset(0, k), x);
            read<B, ALONG, LayoutB>(b + LayoutB::offset(0, k), weights);
            UNROLL
            for (int e = 0; e < 4; e++) {
                UNROLL
                for (int i = 0; i < HEIGHT; i++) {
                    UNROLL
                    for (int j = 0; j < WIDTH; j++)
                        sum[i][j] = fma(x[i][e], weights[j][e], sum[i][j]);
                }
            }
        }
    }

    /* Adds the other's sums to these, and starts them again. */
    DEVICE_FN void absorb(ScalarEngine &other)
    {
        UNROLL
        for (int i = 0; i < HEIGHT * WIDTH; i++)
            sum[i / WIDTH][i % WIDTH] += other.sum[i / WIDTH][i % WIDTH];
        other = {};
    }

    template <class Put> DEVICE_FN void hand_over(bool a_across, bool b_across, Put put) const
    {
        UNROLL
        for (int i = 0; i < HEIGHT; i++) {
            UNROLL
            for (int j = 0; j < WIDTH; j++)
                put(a_start(a_across).line + line<DOWN>(a_across, i),
                    b_start(b_across).line + line<ALONG>(b_across, j), sum[i][j]);
        }
    }
};
