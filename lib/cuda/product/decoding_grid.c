/* Chooses the tile of a decoding gemm, by an estimate of the cycles that each would take. */
#include "cuda/product/grid.h"
#include "cuda/product/segments.h"

#include <math.h>

enum {
    WARPS = BLOCK_THREADS / WARP,
    FEWEST_STAGES = 2,
    /* Cycles of a multiprocessor, estimated from the instructions for Hopper: */
    DECODING = 260,     /* for each of its warps to decode a group, */
    ROUNDED_BAND = 37,  /* and to multiply that by eight rows, */
    EXACT_BAND = 51,    /* or to scale the sums as well */
    LATENCY = 900,      /* of a stage */
    ENDING = 10,        /* for each row of 32 columns */
    BYTES_A_CYCLE = 32, /* from L2 */
};

struct choice {
    struct grid grid;
    double cycles;
};

/* With so many warps side by side. It takes for ever if it does not fit. */
static struct choice try_tile(const struct gpu *gpu, const struct product *product,
                              const struct kernel *kernel, int64_t across)
{
    const int64_t columns = across * kernel->columns, steps = divide_up(product->k, kernel->depth);
    const int64_t row_tiles = divide_up(product->map.shape[ROW], kernel->rows);
    const int64_t blocks = row_tiles * divide_up(product->map.shape[COLUMN], columns);
    const int64_t turns = divide_up(blocks, gpu->multiprocessors);
    const int64_t stage =
        (int64_t)kernel->rows * STAGE_PITCH + columns * opsi_cuda_stage_segments(product).slot;
    const int64_t sums = WARPS / across * kernel->rows * (columns + SUMS_PADDING) * (int64_t)sizeof(float);
    const int64_t half = gpu->shared_per_multiprocessor / 2 - gpu->shared_reserved;
    const bool in_twos =
        turns > 1 && kernel->rows <= MOST_PAIRED_ROWS && larger(FEWEST_STAGES * stage, sums) <= half;
    const int64_t stages = smaller(MAX_STAGES, (in_twos ? half : gpu->shared_per_block) / stage);
    if (stages < FEWEST_STAGES || sums > gpu->shared_per_block || blocks >= INDEX_LIMIT)
        return (struct choice){.cycles = INFINITY};

    const int64_t band = kernel->b_type == OPS_I8 ? EXACT_BAND : ROUNDED_BAND;
    /* A block on its own has too few warps to hide their latency. */
    const int64_t arithmetic = across * (DECODING + kernel->rows / 8 * band) * (in_twos ? 5 : 6) / 5;
    const int64_t step =
        larger(larger(arithmetic, stage / BYTES_A_CYCLE), LATENCY / (stages - 1) / (in_twos ? 2 : 1));
    const struct launch launch = {.kernel = kernel,
                                  .blocks = blocks,
                                  .block_rows = 1,
                                  .threads = BLOCK_THREADS,
                                  .shared_bytes = larger(stages * stage, sums)};
    const struct tiling tiling = {.stages = (int32_t)stages,
                                  .row_tiles = divisor_of(row_tiles),
                                  .column_tiles.columns = (uint32_t)columns};
    return (struct choice){{launch, tiling},
                           (double)turns * (double)(steps * step + LATENCY + across * kernel->rows * ENDING)};
}

static struct choice best_tile(const struct gpu *gpu, const struct product *product,
                               const struct kernel *kernel)
{
    struct choice best = {.cycles = INFINITY};
    for (int64_t across = 1; across <= WARPS; across *= 2) {
        const struct choice choice = try_tile(gpu, product, kernel, across);
        if (choice.cycles < best.cycles)
            best = choice;
    }
    return best;
}

struct segments opsi_cuda_stage_segments(const struct product *product)
{
    return segments_of(plane_of(&product->b, ROW), product->map.shape[COLUMN], product->k, STAGE_DEPTH);
}

const struct kernel *opsi_cuda_pick_decoding_gemm(const struct gpu *gpu, const struct product *product)
{
    const struct kernel *best = NULL;
    double least = INFINITY;
    for (const struct kernel *kernel = opsi_cuda_kernels; kernel < opsi_cuda_kernels + KERNEL_COUNT;
         kernel++) {
        if (kernel->module != MODULE_DECODING || kernel->a_type != product->a.dtype ||
            (kernel->b_type != OPS_I8 && !(product->map.flags & OPS_FAST_MATH)))
            continue;
        const double cycles = best_tile(gpu, product, kernel).cycles;
        if (cycles < least)
            best = kernel, least = cycles;
    }
    return best;
}

struct grid opsi_cuda_decoding_grid(const struct gpu *gpu, const struct product *product,
                                    const struct kernel *kernel)
{
    return best_tile(gpu, product, kernel).grid;
}
