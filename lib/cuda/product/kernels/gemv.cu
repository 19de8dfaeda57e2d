/* Products of few rows that take their weights straight to registers.
 *
 * A block takes a few columns, its warps side by side along k, and loads their weights while earlier kernels
 * still run. For most layers, what is left after the wait has no loop: one round of loads from a, the
 * arithmetic, one barrier, the store. Both factors are contiguous along k.
 *
 *   Warp           how a warp multiplies: TensorWarp, ScalarWarp or UnalignedWarp
 *   A, B           the factors' types
 *   ROWS, COLUMNS  the block's tile
 *   DEPTH          a warp's share of k in one round */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/warps.cuh"

DEVICE_FN void look_ahead(const lookahead &ahead)
{
    const uint32_t block = blockIdx.y * gridDim.x + blockIdx.x;
    const uint64_t first = ((uint64_t)block * (blockDim.x / WARP) + warp_index()) * ahead.share;
    if (first < ahead.bytes)
        prefetch(ahead.start + first, min(ahead.share, ahead.bytes - (uint32_t)first));
}

template <class Warp, int ROWS, int COLUMNS, int DEPTH> DEVICE_FN void gemv(const gemv_arguments &p)
{
    const int first_row = blockIdx.y * ROWS, first_column = blockIdx.x * COLUMNS;

    release_next_kernel();
    Warp warp(p, first_row, first_column, warp_index() * DEPTH);
    if (p.early)
        warp.b.stream();
    look_ahead(p.ahead);
    Totals<ROWS, COLUMNS, MAX_GEMV_WARPS, gemv_arguments> totals(p, first_row,
                                                                 first_column + threadIdx.x % COLUMNS);
    totals.prepare();

    await_earlier_kernels();
    warp.a.load();
    if (!p.early)
        warp.b.stream();
    totals.results.load_inputs();
    multiply<DEPTH>(warp, (int)p.k);
    warp.hand_over([&](int output, float sum) { totals.put(output, sum); });
    totals.complete();
}

/* The kernels for one row are held to 64 registers, so that two full blocks share a multiprocessor. */
#define DEFINE(module, name, engine, a, b, rows, columns, depth)                               \
    KERNEL(MAX_GEMV_THREADS, rows == 1 ? 2 : 1) name(const __grid_constant__ gemv_arguments p) \
    {                                                                                          \
        gemv<engine##Warp<OPS_##a, OPS_##b, rows, columns, depth>, rows, columns, depth>(p);   \
    }

GEMV_KERNELS(DEFINE)
