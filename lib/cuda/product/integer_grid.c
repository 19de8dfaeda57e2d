/* Shapes the launch of an integer gemv: deals its pairs of columns out to the multiprocessors, and shares a
 * block's memory between the activations and the warps' rings. */
#include "cuda/product/grid.h"
#include "cuda/product/segments.h"

enum {
    WARPS = MAX_GEMV_WARPS, /* half as many leave room for the next launch, but large layers take longer */
    SEGMENT = ITEM_UNITS * UNIT,
    ITEM_PAIRS = ITEM_COLUMNS / 2,
    SUMS_BYTES = 8 << 10, /* the most that a block's warps leave */
    NORM_BYTES = 512      /* shared memory that the kernel always has */
};

static int64_t row_bytes(int64_t k)
{
    return divide_up(k, SEGMENT) * ITEM_UNITS * QUANTISED_UNIT_BYTES;
}

static int64_t sums_of_a_tile(const struct kernel *kernel, int64_t k)
{
    return divide_up(k, SEGMENT) * kernel->rows * ITEM_COLUMNS * (int64_t)sizeof(float);
}

bool opsi_cuda_integer_gemv_fits(const struct gpu *gpu, const struct product *product,
                                 const struct kernel *kernel)
{
    const int64_t slot =
        segments_of(plane_of(&product->b, ROW), product->map.shape[COLUMN], product->k, SEGMENT).slot;
    const int64_t beside = product->map.shape[ROW] * row_bytes(product->k) + SUMS_BYTES + NORM_BYTES;
    return sums_of_a_tile(kernel, product->k) <= SUMS_BYTES &&
           beside + slot * ITEM_COLUMNS * WARPS <= gpu->shared_per_block;
}

/* With so many pairs in each. Returns how many there are. */
static int64_t number_blocks(struct bundle_arguments *arguments, int branches, int64_t pairs)
{
    int64_t blocks = 0;
    for (int i = 0; i < branches; i++) {
        const struct branch_arguments *const branch = &arguments->branch[i];
        arguments->first_block[i] = (uint32_t)blocks;
        if (i == 0 || !branch[-1].feeds_next)
            blocks += divide_up(branch->product.n, branch->feeds_next ? pairs : 2 * pairs);
    }
    return blocks;
}

/* The smallest blocks that take no more waves than the largest would. */
static int64_t deal_pairs(const struct gpu *gpu, struct bundle_arguments *arguments, int branches,
                          int64_t most)
{
    const int64_t blocks = round_up(number_blocks(arguments, branches, most), gpu->multiprocessors);
    int64_t pairs = round_up(divide_up(number_blocks(arguments, branches, 1), blocks), ITEM_PAIRS);
    while (number_blocks(arguments, branches, pairs) > blocks)
        pairs += ITEM_PAIRS;
    arguments->dealing.pairs = (uint32_t)pairs;
    return number_blocks(arguments, branches, pairs);
}

/* With as many stages as have a use and fit. */
struct launch opsi_cuda_integer_grid(const struct gpu *gpu, struct bundle_arguments *arguments, int branches,
                                     const struct kernel *kernel)
{
    const struct gemv_arguments *const first = &arguments->branch[0].product;
    struct dealing *const dealing = &arguments->dealing;
    const int64_t segments = divide_up(first->k, SEGMENT), tile_sums = sums_of_a_tile(kernel, first->k);
    const int64_t most_tiles = smaller(WARPS * WARP / ITEM_COLUMNS, SUMS_BYTES / tile_sums);
    const int64_t blocks = deal_pairs(gpu, arguments, branches, most_tiles * ITEM_PAIRS);
    int64_t stage = 1;
    for (int i = 0; i < branches; i++) {
        struct branch_arguments *const branch = &arguments->branch[i];
        branch->segments = segments_of(branch->product.b, branch->product.n, first->k, SEGMENT);
        stage = larger(stage, (int64_t)branch->segments.slot * ITEM_COLUMNS * WARPS);
    }
    const int64_t tiles = dealing->pairs / ITEM_PAIRS, sums = first->m * row_bytes(first->k);
    const int64_t rings = sums + tiles * tile_sums;
    const int64_t turns = divide_up(tiles * segments, WARPS);
    const int64_t stages =
        larger(1, smaller(smaller(turns, MAX_STAGES), (gpu->shared_per_block - NORM_BYTES - rings) / stage));
    *dealing = (struct dealing){.pairs = dealing->pairs,
                                .stages = (uint32_t)stages,
                                .segments = divisor_of(segments),
                                .row_bytes = (uint32_t)row_bytes(first->k),
                                .sums = (uint32_t)sums,
                                .rings = (uint32_t)rings};
    return (struct launch){.kernel = kernel,
                           .blocks = blocks,
                           .block_rows = 1,
                           .threads = WARPS * WARP,
                           .shared_bytes = rings + stages * stage};
}
