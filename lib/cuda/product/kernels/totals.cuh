/* Ends a tile whose warps have split k: gathers their partial sums in shared memory, and adds them up. */
#pragma once

#include "cuda/product/kernels/epilogue.cuh"

/* What one of the tile's first threads has to finish: N outputs of column threadIdx.x % COLUMNS. */
template <int ROWS, int COLUMNS, int MOST_WARPS, class Arguments> class Totals
{
    static constexpr int FOURS = MOST_WARPS / 4;

    /* An output's partial sums, one from each warp; the padding spreads the outputs over the banks. */
    DEVICE_FN static float4 *partials(int output)
    {
        __shared__ float4 partial[ROWS * COLUMNS][FOURS + 1];
        return partial[output];
    }

    DEVICE_FN static float4 &own(int i)
    {
        return partials(threadIdx.x + i / FOURS * OUTPUT_ROW_STEP * COLUMNS)[i % FOURS];
    }

    DEVICE_FN static int rows_from(int row, const Arguments &p, int first_row, int column)
    {
        return row < OUTPUT_ROW_STEP && column < p.n ? within(first_row, p.m, ROWS) - row : 0;
    }

  public:
    static constexpr int N = (ROWS + OUTPUT_ROW_STEP - 1) / OUTPUT_ROW_STEP;
    Outputs<float, N, OUTPUT_ROW_STEP, Arguments> results;

    /* Touches no operand, so it can come before the wait. A barrier must come between it and any put. */
    DEVICE_FN Totals(const Arguments &p, int first_row, int column)
        : results(p, 0, first_row + (int)threadIdx.x / COLUMNS, column,
                  rows_from(threadIdx.x / COLUMNS, p, first_row, column))
    {
        UNROLL
        for (int i = 0; i < N * FOURS && results.any(); i++)
            own(i) = float4{};
    }

    /* The whole block calls this. */
    DEVICE_FN void prepare()
    {
        results.prepare();
        __syncthreads();
    }

    DEVICE_FN static void put(int output, float sum)
    {
        ((float *)partials(output))[warp_index()] = sum;
    }

    /* After a barrier, and only if results.any(). */
    DEVICE_FN static void add_to(float (&sum)[N])
    {
        UNROLL
        for (int i = 0; i < N * FOURS; i++) {
            const float4 four = own(i);
            sum[i / FOURS] += (four.x + four.y) + (four.z + four.w);
        }
    }

    DEVICE_FN void complete() const
    {
        __syncthreads();
        if (!results.any())
            return;
        float sum[N] = {};
        add_to(sum);
        results.template complete<QUICK>(sum);
    }
};

/* Which of a tile's outputs a lane's i-th sum is, when 16 columns take the tensor cores' 16-row side. */
DEVICE_FN int output_of_sum(int i)
{
    return (i / 4 * 8 + lane_index() % 4 * 2 + i % 2) * 16 + lane_index() / 4 + i / 2 % 2 * 8;
}
