/* Shapes the launch of a gemv kernel. At a microsecond or two a layer, the shape decides the speed.
 *
 * k is cut into shares, and a warp takes one in each round. Every round waits for memory, so more warps end a
 * block sooner. But fewer put more blocks on a multiprocessor, which pays until the whole grid is there at
 * once. */
#include "cuda/product/grid.h"

enum {
    SCHEDULERS = 4, /* of a multiprocessor, each with registers of its own */
    /* Bytes of weights per multiprocessor: */
    SMALL_WEIGHTS = 80 << 10, /* so few can all be asked into L2 ahead of their use */
    HANDOVER = 48 << 10       /* what memory can deliver between one kernel and the next */
};

struct work {
    int64_t bands, blocks; /* the grid's rows of blocks, and all of them */
    int64_t shares;        /* of k */
};

static bool on_tensor_cores(const struct kernel *kernel)
{
    return kernel->rows >= OUTPUT_ROW_STEP;
}

/* The warps that a block can have with the whole grid there at once, on the busiest multiprocessor too; 0 if
 * it never is. */
static int64_t room_for_warps(const struct gpu *gpu, struct work work)
{
    return MAX_GEMV_WARPS / divide_up(work.blocks, gpu->multiprocessors);
}

/* These kernels need half the registers, so twice the warps have room. Their blocks end so quickly that
 * the mean multiprocessor counts, and several waves cost less than a third round. */
static int64_t warps_for_one_row(const struct gpu *gpu, struct work work)
{
    enum { MOST_ROUNDS = 2 };
    const int64_t room = 2 * ((int64_t)gpu->multiprocessors * MAX_GEMV_WARPS / work.blocks);
    return MOST_ROUNDS * room >= work.shares ? room : MAX_GEMV_WARPS;
}

/* Without tensor cores a round is slow, and costs about what a warp does. So the warps double for as long as
 * each has as many rounds to go as there are warps. */
static int64_t warps_against_slow_rounds(int64_t shares)
{
    int64_t warps = SCHEDULERS;
    while (warps < MAX_GEMV_WARPS && shares / warps >= warps)
        warps *= 2;
    return warps;
}

static int64_t most_warps(const struct gpu *gpu, const struct kernel *kernel, struct work work)
{
    enum { FEWEST_IN_BANDS = 2 }; /* later bands find the weights in L2, so their rounds are short */
    if (kernel->rows == 1)
        return warps_for_one_row(gpu, work);
    const int64_t fewest = work.bands > 1            ? FEWEST_IN_BANDS
                           : on_tensor_cores(kernel) ? SCHEDULERS
                                                     : warps_against_slow_rounds(work.shares);
    return larger(room_for_warps(gpu, work), fewest);
}

/* The fewest that need no more rounds than the most would. */
static int64_t warp_count(const struct gpu *gpu, const struct kernel *kernel, struct work work)
{
    const int64_t most = smaller(MAX_GEMV_WARPS, most_warps(gpu, kernel, work));
    const int64_t rounds = divide_up(work.shares, most);
    const int64_t warps = divide_up(work.shares, rounds);
    /* With multiprocessors to spare, idle warps keep the blocks from crowding on a few. */
    if (work.blocks <= gpu->multiprocessors)
        return larger(round_up(warps, SCHEDULERS), SCHEDULERS * smaller(work.bands, 2));
    return rounds > 1 && round_up(warps, SCHEDULERS) <= most ? round_up(warps, SCHEDULERS) : warps;
}

/* Keeps memory busy where early loads do not: weights that are not constant, and the later rounds of k. */
static struct lookahead plan_lookahead(const struct gpu *gpu, const struct product *product,
                                       const struct launch *launch, bool slow_rounds)
{
    const struct operand *b = &product->b;
    const int64_t line = bytes_of(b->dtype, product->k), pitch = bytes_of(b->dtype, b->stride[COLUMN]);
    const int64_t all = (product->map.shape[COLUMN] - 1) * pitch + line;
    const bool dense = pitch >= line && pitch < line + CHUNK;
    const bool small = all <= (int64_t)gpu->multiprocessors * SMALL_WEIGHTS;
    if (!dense || (uintptr_t)b->data % CHUNK != 0 || (b->constant && !(small && slow_rounds)))
        return (struct lookahead){0};

    const int64_t bytes = small ? all / CHUNK * CHUNK : (int64_t)gpu->multiprocessors * HANDOVER;
    const int64_t blocks = small ? launch->blocks : smaller(launch->blocks, gpu->multiprocessors);
    const int64_t share = round_up(divide_up(bytes, blocks * launch->threads / WARP), CACHE_LINE);
    return (struct lookahead){b->data, (uint32_t)bytes, (uint32_t)share};
}

struct gemv_grid opsi_cuda_gemv_grid(const struct gpu *gpu, const struct product *product,
                                     const struct kernel *kernel)
{
    const int64_t m = product->map.shape[ROW];
    const int64_t across = divide_up(product->map.shape[COLUMN], kernel->columns);
    const int64_t bands = divide_up(m, kernel->rows);
    const struct work work = {bands, bands * across, divide_up(product->k, kernel->depth)};
    const int64_t warps = larger(warp_count(gpu, kernel, work), warps_for_outputs(m, kernel));
    const bool slow_rounds = warps < work.shares && bands == 1 && !on_tensor_cores(kernel);
    const struct launch launch = {
        .kernel = kernel, .blocks = across, .block_rows = bands, .threads = warps * WARP};
    return (struct gemv_grid){launch, plan_lookahead(gpu, product, &launch, slow_rounds)};
}
