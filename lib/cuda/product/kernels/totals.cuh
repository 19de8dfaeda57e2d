/* Ends a tile whose warps have split k: gathers their partial sums in shared memory, and adds them up. */
#pragma once

#include "cuda/product/kernels/epilogue.cuh"

template <int ROWS, int COLUMNS, int MOST_WARPS, class Arguments> class Totals
{
    static constexpr int N = (ROWS + OUTPUT_ROW_STEP - 1) / OUTPUT_ROW_STEP, FOURS = MOST_WARPS / 4;
    using Results = Outputs<float, N, OUTPUT_ROW_STEP, Arguments>;
    Results results;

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

    DEVICE_FN static Results results_of(const Arguments &p, int first_row, int first_column)
    {
        const int row = threadIdx.x / COLUMNS, column = first_column + threadIdx.x % COLUMNS;
        const int rows = row < OUTPUT_ROW_STEP && column < p.n ? within(first_row, p.m, ROWS) - row : 0;
        return Results(p, 0, first_row + row, column, rows);
    }

  public:
    /* Touches no operand, so it can come before the wait. */
    DEVICE_FN Totals(const Arguments &p, int first_row, int first_column)
        : results(results_of(p, first_row, first_column))
    {
        results.prepare();
        UNROLL
        for (int i = 0; i < N * FOURS && results.any(); i++)
            own(i) = float4{};
        __syncthreads();
    }

    DEVICE_FN void load_inputs()
    {
        results.load_inputs();
    }

    DEVICE_FN static void put(int output, float sum)
    {
        ((float *)partials(output))[warp_index()] = sum;
    }

    DEVICE_FN void complete() const
    {
        __syncthreads();
        if (!results.any())
            return;
        float sum[N] = {};
        UNROLL
        for (int i = 0; i < N * FOURS; i++) {
            const float4 four = own(i);
            sum[i / FOURS] += (four.x + four.y) + (four.z + four.w);
        }
        results.template complete<QUICK>(sum);
    }
};

/* Which of a tile's outputs a lane's i-th sum is, when 16 columns take the tensor cores' 16-row side. */
DEVICE_FN int output_of_sum(int i)
{
    return (i / 4 * 8 + lane_index() % 4 * 2 + i % 2) * 16 + lane_index() / 4 + i / 2 % 2 * 8;
}
