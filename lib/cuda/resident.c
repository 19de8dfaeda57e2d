/* Shapes the launch of a resident kernel. At a microsecond or two a layer, the shape decides the speed. */
#include "cuda/product.h"

#include <string.h>

_Static_assert(sizeof(struct brief_arguments) <= BRIEF_BYTES, "the launch is a quick one");

enum {
    SCHEDULERS = 4, /* of a multiprocessor, each with registers of its own */
    /* Bytes of weights per multiprocessor: */
    SMALL_WEIGHTS = 80 << 10, /* so few can all be asked into L2 ahead of their use */
    HANDOVER = 48 << 10       /* what memory can deliver between one kernel and the next */
};

/* Where a block has more of k than its warps hold, they go round again. Fewer warps put more blocks on a
 * multiprocessor, which pays until the whole grid is there at once. */
static int64_t most_warps(const struct gpu *gpu, const struct kernel_info *kernel,
                          const struct launch *launch, int64_t shares)
{
    const int64_t room =
        (int64_t)gpu->multiprocessors * MAX_RESIDENT_WARPS / (launch->blocks * launch->block_rows);
    /* Kernels for one row need half the registers, and little time for the end of a block. */
    if (kernel->rows == 1)
        return room > 0 && 4 * room >= shares ? 2 * room : MAX_RESIDENT_WARPS;
    if (launch->block_rows > 1)
        return larger(room, 2);
    /* Without tensor cores a round is slow, so a long k gets more warps. */
    const bool scalar = kernel->rows < RESIDENT_ROW_STEP;
    return larger(room, scalar && shares >= 64 ? 16 : scalar && shares >= 16 ? 8 : SCHEDULERS);
}

static int64_t warp_count(const struct gpu *gpu, const struct kernel_info *kernel,
                          const struct launch *launch, int64_t shares)
{
    const int64_t most = smaller(MAX_RESIDENT_WARPS, most_warps(gpu, kernel, launch, shares));
    const int64_t rounds = divide_up(shares, most);
    const int64_t warps = divide_up(shares, rounds);
    /* With multiprocessors to spare, idle warps keep the blocks from crowding on a few. */
    if (launch->blocks * launch->block_rows <= gpu->multiprocessors)
        return larger(round_up(warps, SCHEDULERS), SCHEDULERS * smaller(launch->block_rows, 2));
    return rounds > 1 && round_up(warps, SCHEDULERS) <= most ? round_up(warps, SCHEDULERS) : warps;
}

/* Keeps memory busy where early loads do not: weights that are not constant, and the later rounds of k. */
static struct lookahead plan_lookahead(const struct gpu *gpu, const struct brief_arguments *arguments,
                                       const struct launch *launch, bool slow_rounds)
{
    const struct plane *b = &arguments->b;
    const int64_t line = arguments->k * dtype_size(b->dtype);
    const int64_t all = (arguments->n - 1) * b->stride[NEXT_LINE] + line;
    const bool dense = b->stride[NEXT_LINE] >= line && b->stride[NEXT_LINE] < line + CHUNK;
    const bool small = all <= (int64_t)gpu->multiprocessors * SMALL_WEIGHTS;
    if (!dense || (uintptr_t)b->data % CHUNK != 0 || (arguments->early && !(small && slow_rounds)))
        return (struct lookahead){0};

    const int64_t bytes = small ? all / CHUNK * CHUNK : (int64_t)gpu->multiprocessors * HANDOVER;
    const int64_t blocks = small ? launch->blocks : smaller(launch->blocks, gpu->multiprocessors);
    const int64_t share = round_up(divide_up(bytes, blocks * launch->threads / WARP), CACHE_LINE);
    return (struct lookahead){b->data, (uint32_t)bytes, (uint32_t)share};
}

static struct plane plane_of(const struct view *view)
{
    return (struct plane){view->data, view->dtype, {view->stride[0], view->stride[1]}};
}

static void abridge(struct brief_arguments *brief, const struct product_arguments *full)
{
    *brief =
        (struct brief_arguments){.m = full->m,
                                 .n = full->n,
                                 .k = full->k,
                                 .early = full->early,
                                 .finish = full->finish,
                                 .scale = full->scale,
                                 .a = plane_of(&full->a.view),
                                 .b = plane_of(&full->b.view),
                                 .out = plane_of(&full->out),
                                 .script = {.length = full->script.length, .inputs = full->script.inputs}};
    for (int i = 0; i < full->script.inputs; i++)
        brief->in[i] = plane_of(&full->in[i]);
    memcpy(brief->script.step, full->script.step, sizeof brief->script.step);
    memcpy(brief->script.constant.f32, full->script.constant.f32, sizeof brief->script.constant.f32);
}

ops_status opsi_cuda_launch_resident(const struct call *call, const struct product_arguments *full,
                                     enum kernel id)
{
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    struct launch launch = {id, divide_up(full->n, kernel->columns), divide_up(full->m, kernel->rows), 0, 0};
    const int64_t shares = divide_up(full->k, kernel->depth);
    const int64_t warps =
        larger(warp_count(call->gpu, kernel, &launch, shares), warps_for_outputs(full->m, kernel));
    const bool slow_rounds = warps < shares && launch.block_rows == 1 && kernel->rows < RESIDENT_ROW_STEP;
    launch.threads = warps * WARP;

    struct brief_arguments arguments;
    abridge(&arguments, full);
    arguments.ahead = plan_lookahead(call->gpu, &arguments, &launch, slow_rounds);
    return opsi_cuda_launch(call, &launch, &arguments);
}
