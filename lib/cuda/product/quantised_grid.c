/* Shapes the launch of a quantised gemv kernel: how many warps share k, and how many slabs each has in
 * flight. */
#include "cuda/product/grid.h"

/* Smaller blocks even out the kernels that have the most arithmetic for each byte: those for f32, and those
 * for few rows of less than a byte a weight. Best of all is a size at which the whole grid is there at once.
 */
static int64_t warps_in_large_grid(const struct gpu *gpu, const struct kernel *kernel, int64_t blocks)
{
    enum { WAVE_WARPS = 24, FEWEST = 3, USUAL = 6, FOR_TERMS = 4 };
    if (kernel->a_type == OPS_F32)
        return FOR_TERMS;
    if (bytes_of(kernel->b_type, kernel->depth) >= kernel->depth || kernel->rows == FEW_ROWS)
        return MAX_QUANTISED_WARPS;
    const int64_t for_one_wave = (int64_t)gpu->multiprocessors * WAVE_WARPS / blocks;
    return for_one_wave >= FEWEST ? smaller(for_one_wave, USUAL) : USUAL;
}

struct grid opsi_cuda_quantised_grid(const struct gpu *gpu, const struct product *product,
                                     const struct kernel *kernel)
{
    const int64_t m = product->map.shape[ROW];
    const int64_t blocks = tile_count(&product->map, kernel);
    const int64_t slabs = divide_up(product->k, kernel->depth);
    const int64_t slab_bytes = kernel->columns * (bytes_of(kernel->b_type, kernel->depth) | CHUNK);
    const bool one_wave = blocks <= 2 * (int64_t)gpu->multiprocessors;
    const bool in_terms = kernel->a_type == OPS_F32 && !(product->map.flags & OPS_FAST_MATH);
    const int64_t most = one_wave ? MAX_QUANTISED_WARPS : warps_in_large_grid(gpu, kernel, blocks);
    const int64_t turns = divide_up(slabs, most);
    /* Idle warps keep the blocks of a small grid from crowding on a few multiprocessors. */
    const int64_t warps =
        one_wave && turns == 1 ? most : larger(divide_up(slabs, turns), warps_for_outputs(m, kernel));
    /* Where many warps share a multiprocessor, they hide the latency that a second stage would. */
    const int32_t stages = gpu->code_architecture >= AMPERE && turns > 1 && (one_wave || in_terms) ? 2 : 1;
    return (struct grid){{.kernel = kernel,
                          .blocks = blocks,
                          .block_rows = 1,
                          .threads = warps * WARP,
                          .shared_bytes = warps * stages * slab_bytes},
                         {.stages = stages, .row_tiles = divisor_of(divide_up(m, kernel->rows))}};
}
