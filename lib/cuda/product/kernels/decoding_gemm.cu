/* Products of many rows of 16-bit activations by quantised weights of any format, which are decoded in the
 * tile.
 *
 * A block takes both factors through stages in shared memory, the weights still in their blocks. Each warp
 * has all of the tile's rows, and 32 of its columns. The host chooses how wide the tile is; the warps that a
 * narrow one leaves over share the groups of a stage.
 *
 *   Warp  how a warp multiplies: ExactWarp or RoundingWarp
 *   ROWS  of a tile */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/epilogue.cuh"
#include "cuda/product/kernels/fragments.cuh"

template <class Warp, int ROWS> class Tile
{
    static constexpr int WARPS = BLOCK_THREADS / WARP, A_BYTES = ROWS * STAGE_PITCH;
    const product_arguments &p;
    const int columns = p.tiling.column_tiles.columns, across = columns / WARP_COLUMNS,
              along = WARPS / across;
    const int own_column = warp_index() / along * WARP_COLUMNS + lane_index() / 4,
              first_group = warp_index() % along;
    const int steps = ((int)p.k + STAGE_DEPTH - 1) / STAGE_DEPTH;
    const CopyTarget target{};
    int first_row, first_column;
    Warp warp;

    DEVICE_FN uint32_t start_of(int stage) const
    {
        return stage * (A_BYTES + columns * p.segments.slot);
    }

    DEVICE_FN uint32_t slot(int stage, int column) const
    {
        return start_of(stage) + A_BYTES + column * p.segments.slot;
    }

    DEVICE_FN Line line(int column) const
    {
        return {p.segments, p.b.view.data, (first_column + column) * p.b.view.stride[NEXT_LINE]};
    }

    /* Columns and rows past the end hold anything: their sums are dropped. */
    DEVICE_FN void fetch_weights(int step, int stage) const
    {
        constexpr int LANES = 4;
        const int end = step < steps ? within(first_column, p.n, columns) : 0;
#pragma unroll 1
        for (int column = threadIdx.x / LANES; column < end; column += BLOCK_THREADS / LANES)
            line(column).template copy<LANES, STAGE_DEPTH / GROUP * MOST_GROUP_BYTES>(
                target.at(slot(stage, column)), step);
    }

    DEVICE_FN void fetch_activations(int step, int stage) const
    {
        const int k = step * STAGE_DEPTH + lane_index() * CHUNK / 2;
        const int rows = k < p.k ? within(first_row, p.m, ROWS) - warp_index() : 0;
        const int64_t pitch = p.a.view.stride[NEXT_LINE];
        const char *from = p.a.view.data + (first_row + warp_index()) * pitch + 2 * k;
        const uint32_t to = start_of(stage) + warp_index() * STAGE_PITCH + lane_index() * CHUNK;
        UNROLL
        for (int row = 0; row < ROWS; row += WARPS, from += WARPS * pitch) {
            if (row < rows)
                copy_chunk(target.at(to + row * STAGE_PITCH), from);
        }
        close_copy_group();
    }

    DEVICE_FN void multiply(int step, int stage)
    {
        const uint32_t lead = line(own_column).lead(step); /* the same in every eighth column */
        const Operands operands = {p.b.view.dtype, slot(stage, own_column) + lead, 8 * p.segments.slot,
                                   start_of(stage)};
        const unsigned groups = within(step * STAGE_DEPTH, p.k, STAGE_DEPTH) / GROUP;
#pragma unroll 1
        for (unsigned group = first_group; group < groups; group += along)
            warp.accumulate(operands, group);
    }

    /* The stages' memory is used again. */
    DEVICE_FN float &partial(int share, int row, int column) const
    {
        return ((float *)shared_at(0))[(share * ROWS + row) * (columns + SUMS_PADDING) + column];
    }

    DEVICE_FN void complete() const
    {
        constexpr int N = ROWS / WARPS;
        __syncthreads();
        UNROLL
        for (int i = 0; i < ROWS / 8 * WARP_TILES * 4; i++) {
            const int band = i / (WARP_TILES * 4), tile = i / 4 % WARP_TILES, e = i % 4;
            partial(first_group, band * 8 + lane_index() % 4 * 2 + e % 2,
                    own_column + tile * 16 + e / 2 * 8) = warp.sum[band][tile][e];
        }
        __syncthreads();
        const int column = threadIdx.x % columns, start = threadIdx.x / columns * across * N;
        const int rows = first_column + column < p.n ? within(first_row + start, p.m, across * N) : 0;
        Outputs<float, N, 1> results(p, 0, first_row + start, first_column + column, rows);
#pragma unroll 1
        for (int row = start; results.any(); row += N, results.advance()) {
            float x[N] = {};
            results.load_inputs();
            for (int share = 0; share < along; share++) {
                UNROLL
                for (int i = 0; i < N; i++)
                    x[i] = fmaf(partial(share, row + i, column), Warp::Pairs::UNIT, x[i]);
            }
            results.template complete<QUICK>(x);
        }
    }

  public:
    DEVICE_FN explicit Tile(const product_arguments &p) : p(p)
    {
        uint32_t tile = blockIdx.x;
        first_row = take_remainder(tile, p.tiling.row_tiles) * ROWS;
        first_column = tile * columns;
    }

    DEVICE_FN void run()
    {
        const int ahead = p.tiling.stages - 1;
        release_next_kernel();
        if (!p.early)
            await_earlier_kernels();
#pragma unroll 1
        for (int step = 0; step < ahead; step++)
            fetch_weights(step, step);
        await_earlier_kernels();
#pragma unroll 1
        for (int step = 0; step < ahead; step++)
            fetch_activations(step, step);
#pragma unroll 1
        for (int step = 0, stage = 0, spare = ahead; step < steps; step++) {
            await_copies(ahead - 1);
            __syncthreads();
            fetch_weights(step + ahead, spare);
            fetch_activations(step + ahead, spare);
            multiply(step, stage);
            spare = stage;
            stage = stage == ahead ? 0 : stage + 1;
        }
        complete();
    }
};

#define DEFINE(module, name, engine, a, b, rows, columns, depth)                                 \
    static_assert(columns == WARP_COLUMNS && depth == STAGE_DEPTH, "one warp's, and a stage's"); \
    KERNEL(BLOCK_THREADS, rows <= MOST_PAIRED_ROWS ? 2 : 1)                                      \
    name(const __grid_constant__ product_arguments p)                                            \
    {                                                                                            \
        Tile<engine##Warp<OPS_##a, rows>, rows>(p).run();                                        \
    }

DECODING_KERNELS(DEFINE)
