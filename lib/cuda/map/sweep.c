/* Picks a sweep's kernel and shapes its launch. */
#include "cuda/map/sweep.h"

#include "cuda/runtime/layout.h"

enum {
    LONG_WAVE = 24,             /* warps of the long stream kernel on a multiprocessor */
    LONG_WARP_BYTES = 10 << 10, /* with more, too few of them fit there */
    STRIP = 16 /* columns of a transpose done together: more makes longer writes, fewer longer reads */
};

static int view_count(const struct sweep *sweep)
{
    return sweep->arguments.script.inputs + 1;
}

static struct view *view_at(struct sweep *sweep, int index)
{
    return index == 0 ? &sweep->arguments.out : &sweep->arguments.in[index - 1];
}

static int64_t element_count(const struct sweep *sweep)
{
    int64_t count = 1;
    for (int axis = 0; axis < sweep->rank; axis++)
        count *= sweep->shape[axis];
    return count;
}

static void drop_first(struct sweep *sweep, int axis, int64_t count)
{
    sweep->shape[axis] -= count;
    for (int i = 0; i < view_count(sweep); i++) {
        struct view *view = view_at(sweep, i);
        if (view->data)
            view->data += count * view->stride[axis];
    }
}

static bool has_integers(struct sweep *sweep)
{
    for (int i = 0; i < view_count(sweep); i++) {
        if (is_integer(view_at(sweep, i)->dtype))
            return true;
    }
    return false;
}

static bool transposes(const struct sweep *sweep)
{
    if (sweep->shape[COLUMN] <= STRIP || sweep->shape[ROW] < STRIP || sweep->rank == OPS_MAX_RANK ||
        sweep->arguments.block_shift != 0)
        return false;
    for (int i = 0; i < sweep->arguments.script.inputs; i++) {
        const struct view *view = &sweep->arguments.in[i];
        if (llabs(view->stride[ROW]) == dtype_size(view->dtype) && llabs(view->stride[COLUMN]) > CHUNK)
            return true;
    }
    return false;
}

/* The first piece of a sweep that one launch cannot take. Its length is 0 if one can. */
struct cut {
    int axis;
    int64_t length;
};

static struct cut where_to_cut(const struct sweep *sweep)
{
    if (element_count(sweep) > INDEX_LIMIT) {
        const int axis = longest_axis(sweep->shape, sweep->rank);
        return (struct cut){axis, power_of_two_below(sweep->shape[axis])};
    }
    const int64_t ragged = transposes(sweep) ? sweep->shape[COLUMN] % STRIP : 0;
    return (struct cut){COLUMN, ragged != 0 ? sweep->shape[COLUMN] - ragged : 0};
}

/* Makes the columns an outer axis of strips, so that a block's elements form a patch and not a line. */
static void cut_into_strips(struct sweep *sweep)
{
    sweep->shape[sweep->rank] = sweep->shape[COLUMN] / STRIP;
    sweep->shape[COLUMN] = STRIP;
    for (int i = 0; i < view_count(sweep); i++)
        view_at(sweep, i)->stride[sweep->rank] = view_at(sweep, i)->stride[COLUMN] * STRIP;
    sweep->rank++;
}

/* For the kernels in which each element, or quantised block, finds its own addresses. */
static struct launch plan_indexed(struct sweep *sweep, const struct kernel *kernel, int per_thread)
{
    const int64_t count = element_count(sweep);
    sweep->arguments.axes = axes_of(sweep->shape, COLUMN, sweep->rank);
    sweep->arguments.count = (uint32_t)count;
    return (struct launch){.kernel = kernel,
                           .blocks = divide_up(count, per_thread * BLOCK_THREADS),
                           .block_rows = 1,
                           .threads = BLOCK_THREADS};
}

static struct launch plan_strided(struct sweep *sweep)
{
    return plan_indexed(sweep, sweep->is_f64 ? KERNEL_NAMED(strided_f64) : KERNEL_NAMED(strided_f32),
                        STRIDED_ELEMENTS);
}

/* For the kernels in which a warp takes a segment of a row. */
static struct launch plan_segments(struct sweep *sweep, const struct kernel *kernel, int64_t segment,
                                   int64_t warp_bytes)
{
    struct map_arguments *arguments = &sweep->arguments;
    arguments->axes = axes_of(sweep->shape, ROW, sweep->rank);
    arguments->columns = sweep->shape[COLUMN];
    arguments->segments = divisor_of(divide_up(arguments->columns, segment));
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no axis is empty */
    arguments->count = (uint32_t)(element_count(sweep) / arguments->columns) * arguments->segments.value;
    arguments->warp_bytes = (uint32_t)warp_bytes;
    return (struct launch){.kernel = kernel,
                           .blocks = divide_up(arguments->count, STREAM_WARPS),
                           .block_rows = 1,
                           .threads = STREAM_THREADS,
                           .shared_bytes = STREAM_WARPS * warp_bytes};
}

/* Returns the shared memory that a warp needs, which is at least a segment of the output. */
static int64_t place_slots(struct map_arguments *arguments, int64_t segment)
{
    int slots = arguments->script.inputs;
    for (int i = 0; i < arguments->script.length; i++)
        slots = (int)larger(slots, arguments->script.step[i].target + 1);
    int64_t bytes = 0;
    for (int i = 0; i < slots; i++) {
        const int32_t dtype = i < arguments->script.inputs ? arguments->in[i].dtype : OPS_F32;
        arguments->slot[i] = (struct place){(uint32_t)bytes, (uint32_t)dtype};
        bytes += segment * dtype_size(dtype);
    }
    return larger(bytes, segment * dtype_size(arguments->out.dtype));
}

static struct launch plan_stream(const struct gpu *gpu, struct sweep *sweep)
{
    const int64_t columns = sweep->shape[COLUMN];
    const bool fills_gpu =
        element_count(sweep) >= (int64_t)gpu->multiprocessors * LONG_WAVE * LONG_SEGMENT / 2;
    const bool fills_segments = 3 * columns >= 2 * round_up(columns, LONG_SEGMENT);
    const bool is_long = !sweep->exact && fills_gpu && fills_segments &&
                         place_slots(&sweep->arguments, LONG_SEGMENT) <= LONG_WARP_BYTES;
    const int64_t segment = is_long ? LONG_SEGMENT : SHORT_SEGMENT;
    const int64_t warp_bytes = place_slots(&sweep->arguments, segment);
    if (STREAM_WARPS * warp_bytes > gpu->shared_per_block)
        return plan_strided(sweep);
    const struct kernel *quick = is_long ? KERNEL_NAMED(stream_long) : KERNEL_NAMED(stream_short);
    return plan_segments(sweep, sweep->exact ? KERNEL_NAMED(stream_exact) : quick, segment, warp_bytes);
}

struct launch opsi_cuda_plan_sweep(const struct gpu *gpu, struct sweep *sweep)
{
    const struct map_arguments *arguments = &sweep->arguments;
    if (where_to_cut(sweep).length != 0)
        return (struct launch){.kernel = NULL};
    if (has_blocks(arguments->out.dtype))
        return plan_indexed(sweep, KERNEL_NAMED(quantise_blocks), 1);
    if (arguments->block_shift != 0)
        return plan_segments(sweep, KERNEL_NAMED(dequantise_blocks),
                             DECODED_SEGMENT >> arguments->block_shift, 0);
    if (transposes(sweep)) {
        cut_into_strips(sweep);
        return plan_strided(sweep);
    }
    /* A warp spends as long on a short segment as on a full one. */
    if (sweep->is_f64 || sweep->needs_libm || has_integers(sweep) || sweep->shape[COLUMN] < SHORT_SEGMENT / 2)
        return plan_strided(sweep);
    return plan_stream(gpu, sweep);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the work, or takes a ragged edge off it */
ops_status opsi_cuda_run_sweep(const struct call *call, const struct sweep *sweep,
                               const struct launch *launch)
{
    if (launch->kernel)
        return opsi_cuda_launch(call, launch, &sweep->arguments);
    const struct cut cut = where_to_cut(sweep);
    struct sweep pieces[2] = {*sweep, *sweep};
    pieces[0].shape[cut.axis] = cut.length;
    drop_first(&pieces[1], cut.axis, cut.length);
    for (int i = 0; i < 2; i++) {
        const struct launch own = opsi_cuda_plan_sweep(call->gpu, &pieces[i]);
        TRY(opsi_cuda_run_sweep(call, &pieces[i], &own));
    }
    return OPS_OK;
}
