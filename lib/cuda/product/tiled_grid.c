/* Shapes the launch of a tiled kernel: its ring of stages, and each block's columns. */
#include "cuda/product/grid.h"

/* Two stages keep memory busy. A third is taken if it leaves room for a second block, of this kernel or the
 * next. */
static int32_t stage_count(const struct gpu *gpu, int64_t stage_bytes, int64_t steps)
{
    if (gpu->code_architecture < AMPERE || steps < 2 || 2 * stage_bytes > gpu->shared_per_block)
        return 1;
    const int64_t half = gpu->shared_per_multiprocessor / 2 - gpu->shared_reserved;
    return steps >= MAX_STAGES && MAX_STAGES * stage_bytes <= half ? MAX_STAGES : 2;
}

/* Skinny tiles shrink until the blocks make whole waves, so that every multiprocessor has the same work.
 * Where columns are what is contiguous that shortens the segments, so it is done only if it takes little. */
static struct column_tiles share_columns(const struct gpu *gpu, const struct kernel *kernel, int64_t n,
                                         bool across, int64_t bands)
{
    const int64_t fewest = divide_up(n, kernel->columns);
    const int64_t even = round_up(bands * fewest, gpu->multiprocessors) / bands;
    const bool shrink = is_skinny(kernel) && (!across || even - fewest <= fewest / 16);
    const int64_t unit = !shrink ? kernel->columns : across ? CHUNK / dtype_size(kernel->b_type) : 1;
    const int64_t units = divide_up(n, unit);
    const int64_t tiles = smaller(even, units);
    return (struct column_tiles){.count = divisor_of(tiles),
                                 .columns = (uint32_t)(units / tiles * unit),
                                 .wider = (uint32_t)(units % tiles),
                                 .widening = (uint32_t)unit};
}

struct grid opsi_cuda_tiled_grid(const struct gpu *gpu, const struct product *product,
                                 const struct kernel *kernel, const struct factor *a, const struct factor *b)
{
    const struct map *map = &product->map;
    const int64_t teams = is_skinny(kernel) ? BLOCK_THREADS / WARP : 1;
    const int64_t turn = kernel->module == MODULE_ORDERED ? ORDERED_RUN : kernel->depth;
    const int64_t steps = divide_up(product->k, teams * turn) * turn / kernel->depth;
    const int64_t stage_bytes = teams * (a->bytes + b->bytes);
    const int64_t row_tiles = divide_up(map->shape[ROW], kernel->rows);
    const int64_t bands = batch_count(map) * row_tiles;
    const struct tiling tiling = {stage_count(gpu, stage_bytes, steps), divisor_of(row_tiles),
                                  share_columns(gpu, kernel, map->shape[COLUMN], b->across, bands)};

    const int64_t blocks = bands * tiling.column_tiles.count.value;
    const int64_t sum_bytes =
        teams * kernel->rows * kernel->columns * dtype_size(map->is_f64 ? OPS_F64 : OPS_F32);
    /* Blocks that start early would pair up on the multiprocessors that are free first, and leave others
     * idle. So each of a few takes too much for a second to fit. */
    const bool keeps_apart = !is_skinny(kernel) && blocks <= gpu->multiprocessors;
    const int64_t least = keeps_apart ? gpu->shared_per_multiprocessor / 2 + CHUNK : 0;
    const int64_t bytes = larger(larger(tiling.stages * stage_bytes, sum_bytes), least);
    return (struct grid){{.kernel = kernel,
                          .blocks = blocks,
                          .block_rows = 1,
                          .threads = BLOCK_THREADS,
                          .shared_bytes = bytes},
                         tiling};
}
