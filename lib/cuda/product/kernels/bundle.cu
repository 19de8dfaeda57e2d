/* A bundle of products of few rows, in one launch. It is gemv.cu, but that a block
 *
 *   - belongs to one of several branches,
 *   - may make its row of a, by a norm, in place of loading it, and
 *   - takes two halves of a tile that may lie apart, so that the outputs which a rope turns together, or
 * which one product hands to the next, end in neighbouring lanes. */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/decoded_warp.cuh"
#include "cuda/product/kernels/norm.cuh"
#include "cuda/product/kernels/tails.cuh"
#include "cuda/product/kernels/warps.cuh"

#include <new>

template <int COLUMNS> struct Tile {
    static constexpr int HALF = COLUMNS / 2;
    const int branch;
    int first_column, column_step = 1; /* of the first half */

    DEVICE_FN explicit Tile(const bundle_arguments &p) : branch(branch_of_block(p))
    {
        const branch_arguments &own = p.branch[branch];
        uint32_t pair = (blockIdx.x - p.first_block[branch]) * HALF;
        first_column = pair;
        if (!own.feeds_next) {
            first_column = 2 * first_column - take_remainder(pair, own.distance);
            column_step = own.distance.value == 1 ? 2 : 1;
        }
    }

    /* These two are of the thread's outputs. */
    DEVICE_FN static bool is_second()
    {
        return threadIdx.x & HALF;
    }

    DEVICE_FN int column(const branch_arguments &own) const
    {
        return first_column + threadIdx.x % HALF * column_step +
               (is_second() && !own.feeds_next ? own.distance.value : 0);
    }
};

/* The first half of a tile's weights, as if the rest followed it. */
template <int COLUMNS> struct Factors {
    static constexpr int n = COLUMNS;
    plane a, b;
    int m, k;

    DEVICE_FN Factors(const gemv_arguments &p, const plane &weights, const Tile<COLUMNS> &tile)
        : a(p.a), b(weights), m(p.m), k(p.k)
    {
        b.data += tile.first_column * b.stride[NEXT_LINE];
        b.stride[NEXT_LINE] *= tile.column_step;
    }
};

/* What becomes of a thread's sums. */
template <int ROWS, int COLUMNS> struct End : Totals<ROWS, COLUMNS, MAX_GEMV_WARPS, gemv_arguments> {
    using Base = Totals<ROWS, COLUMNS, MAX_GEMV_WARPS, gemv_arguments>;
    using Base::N;
    using Base::results;
    static constexpr int THREADS = (ROWS < OUTPUT_ROW_STEP ? ROWS : OUTPUT_ROW_STEP) * COLUMNS;
    Tails tails[N] = {};
    int out_type;
    bool is_fed; /* its branch, or the next one, reads the one before */

    DEVICE_FN End(const branch_arguments &own, const Tile<COLUMNS> &tile)
        : Base((&own)[own.feeds_next && tile.is_second()].product, blockIdx.y * ROWS, tile.column(own)),
          out_type(own.product.out.dtype), is_fed(own.feeds_next)
    {
    }

    DEVICE_FN void find_tails(const branch_arguments &own, const Tile<COLUMNS> &tile)
    {
        UNROLL
        for (int i = 0; i < N; i++) {
            const int row = blockIdx.y * ROWS + threadIdx.x / COLUMNS + i * OUTPUT_ROW_STEP;
            if (row < own.product.m)
                tails[i] = Tails::of(own, row, tile.column(own), tile.is_second());
        }
    }

    DEVICE_FN void complete()
    {
        constexpr uint32_t LANES = THREADS < WARP ? (1U << THREADS % WARP) - 1 : ~0U;
        float x[N] = {};
        if (results.any())
            Base::add_to(x);
        complete_pairs<COLUMNS / 2, LANES>(results, x, tails, out_type, is_fed);
    }
};

/* Room for an object that is made later. */
template <class T> union Room {
    T object;
    DEVICE_FN Room()
    {
    }
};

template <class Warp, int ROWS, int COLUMNS, int DEPTH> DEVICE_FN void bundle(const bundle_arguments &p)
{
    using Ending = End<ROWS, COLUMNS>;
    static_assert(ROWS > 1 || DEPTH == NORM_DEPTH, "a warp makes the part of a that it multiplies");
    constexpr int PER_B = Warp::PER_B;
    /* The kernels for one row have no registers to spare. */
    __shared__ Room<Ending> in_shared[ROWS == 1 ? COLUMNS : 1];
    Room<Ending> in_registers;
    Ending &end = (ROWS == 1 ? in_shared[threadIdx.x % COLUMNS] : in_registers).object;
    const bool ends = threadIdx.x < Ending::THREADS, norms = ROWS == 1 && p.norm.x.data;

    release_next_kernel();
    const Tile<COLUMNS> tile(p);
    const branch_arguments &own = p.branch[tile.branch];
    const gemv_arguments &first = p.branch[0].product; /* which has the same a as any */
    Warp warp(Factors<COLUMNS>(first, own.product.b, tile), blockIdx.y * ROWS, 0, warp_index() * DEPTH);
    warp.b.split(own.feeds_next ? (&own)[1].product.b.data - own.product.b.data
                                : own.distance.value * own.product.b.stride[NEXT_LINE]);
    Norm<PER_B, NORM_DEPTH / WARP / PER_B> norm(p.norm, warp_index() * NORM_DEPTH + lane_index() * PER_B,
                                                WARP * PER_B, (int)first.k);
    if (!p.early)
        await_earlier_kernels();
    warp.b.stream();
    if (ends)
        (new (&end) Ending(own, tile))->results.prefetch_addend();
    __syncthreads();
    if (ends && own.tails == EARLY_TAILS)
        end.find_tails(own, tile);
    if (norms)
        norm.load_gamma();

    await_earlier_kernels();
    if (norms) {
        norm.load_row();
        if (ends)
            end.results.load_inputs();
        if constexpr (ROWS == 1)
            norm.make([&](int i, int at, const float(&x)[PER_B]) {
                warp.take_norm(i, x, blockIdx.x == 0 ? first.a.data : nullptr, at);
            });
        warp.accumulate();
    } else {
        warp.a.load();
        if (ends)
            end.results.load_inputs();
        multiply<DEPTH>(warp, (int)first.k);
    }
    warp.hand_over([](int output, float sum) { Ending::put(output, sum); });
    if (ends && own.tails == LATE_TAILS)
        end.find_tails(own, tile);
    __syncthreads();
    if (ends)
        Ending(end).complete();
}

#define DEFINE(module, name, engine, a, b, rows, columns, depth)                               \
    KERNEL(MAX_GEMV_THREADS, rows == 1 ? 2 : 1)                                                \
    name(const __grid_constant__ bundle_arguments p)                                           \
    {                                                                                          \
        bundle<engine##Warp<OPS_##a, OPS_##b, rows, columns, depth>, rows, columns, depth>(p); \
    }

BUNDLE_KERNELS(DEFINE)
