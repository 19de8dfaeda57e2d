/* Picks a map's kernel and launches it. */
#include "cuda/map.h"

#include "cuda/encode.h"

enum {
    LONG_WAVE = 24,             /* warps of the long stream kernel on a multiprocessor */
    LONG_WARP_BYTES = 10 << 10, /* with more, too few of them fit there */
    STRIP = 16 /* columns of a transpose done together: more makes longer writes, fewer longer reads */
};

/* A map in the kernels' terms, or a piece of one. */
struct sweep {
    int rank;
    int64_t shape[OPS_MAX_RANK];
    bool is_f64, needs_libm, exact;
    bool in_blocks; /* the first axis counts them */
    struct map_arguments arguments;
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

static bool transposes(struct sweep *sweep)
{
    for (int i = 1; i < view_count(sweep) && sweep->shape[ROW] >= STRIP; i++) {
        const struct view *view = view_at(sweep, i);
        if (llabs(view->stride[ROW]) == dtype_size(view->dtype) && llabs(view->stride[COLUMN]) > CHUNK)
            return true;
    }
    return false;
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
static ops_status launch_indexed(const struct call *call, struct sweep *sweep, enum kernel kernel,
                                 int per_block)
{
    const int64_t count = element_count(sweep);
    const struct launch launch = {
        .kernel = kernel, .blocks = divide_up(count, per_block), .block_rows = 1, .threads = BLOCK_THREADS};
    sweep->arguments.axes = axes_of(sweep->shape, COLUMN, sweep->rank);
    sweep->arguments.count = (uint32_t)count;
    return opsi_cuda_launch(call, &launch, &sweep->arguments);
}

static ops_status launch_strided(const struct call *call, struct sweep *sweep)
{
    return launch_indexed(call, sweep, sweep->is_f64 ? KERNEL_strided_f64 : KERNEL_strided_f32,
                          STRIDED_ELEMENTS * BLOCK_THREADS);
}

static ops_status launch_transpose(const struct call *call, struct sweep *sweep)
{
    const int64_t in_strips = sweep->shape[COLUMN] / STRIP * STRIP;
    if (in_strips < sweep->shape[COLUMN]) {
        struct sweep rest = *sweep;
        drop_first(&rest, COLUMN, in_strips);
        TRY(launch_strided(call, &rest));
    }
    cut_into_strips(sweep);
    return launch_strided(call, sweep);
}

/* For the kernels in which a warp takes a segment of a row. Returns how many there are. */
static int64_t cut_into_segments(struct sweep *sweep, int64_t segment)
{
    struct map_arguments *arguments = &sweep->arguments;
    arguments->axes = axes_of(sweep->shape, ROW, sweep->rank);
    arguments->columns = sweep->shape[COLUMN];
    arguments->segments = divisor_of(divide_up(arguments->columns, segment));
    arguments->count = (uint32_t)(element_count(sweep) / arguments->columns) * arguments->segments.value;
    return arguments->count;
}

static ops_status launch_dequantise(const struct call *call, struct sweep *sweep)
{
    const struct launch launch = {.kernel = KERNEL_dequantise_blocks,
                                  .blocks =
                                      divide_up(cut_into_segments(sweep, DEQUANTISED_BLOCKS), STREAM_WARPS),
                                  .block_rows = 1,
                                  .threads = STREAM_THREADS};
    return opsi_cuda_launch(call, &launch, &sweep->arguments);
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

static ops_status launch_stream(const struct call *call, struct sweep *sweep)
{
    struct map_arguments *arguments = &sweep->arguments;
    const int64_t columns = sweep->shape[COLUMN];
    const int64_t count = element_count(sweep);
    const bool fills_gpu = count >= (int64_t)call->gpu->multiprocessors * LONG_WAVE * LONG_SEGMENT / 2;
    const bool fills_segments = 3 * columns >= 2 * round_up(columns, LONG_SEGMENT);
    const bool is_long = !sweep->exact && fills_gpu && fills_segments &&
                         place_slots(arguments, LONG_SEGMENT) <= LONG_WARP_BYTES;
    const int64_t segment = is_long ? LONG_SEGMENT : SHORT_SEGMENT;
    const int64_t warp_bytes = place_slots(arguments, segment);
    const int64_t segments = cut_into_segments(sweep, segment);
    const struct launch launch = {.kernel = sweep->exact ? KERNEL_stream_exact
                                            : is_long    ? KERNEL_stream_long
                                                         : KERNEL_stream_short,
                                  .blocks = divide_up(segments, STREAM_WARPS),
                                  .block_rows = 1,
                                  .threads = STREAM_THREADS,
                                  .shared_bytes = STREAM_WARPS * warp_bytes};
    if (launch.shared_bytes > call->gpu->shared_per_block)
        return launch_strided(call, sweep);
    arguments->warp_bytes = (uint32_t)warp_bytes;
    return opsi_cuda_launch(call, &launch, arguments);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the work */
static ops_status run(const struct call *call, struct sweep *sweep)
{
    if (element_count(sweep) > INDEX_LIMIT) {
        const int axis = longest_axis(sweep->shape, sweep->rank);
        const int64_t half = power_of_two_below(sweep->shape[axis]);
        struct sweep rest = *sweep;
        drop_first(&rest, axis, half);
        sweep->shape[axis] = half;
        TRY(run(call, sweep));
        return run(call, &rest);
    }
    if (has_blocks(sweep->arguments.out.dtype))
        return launch_indexed(call, sweep, KERNEL_quantise_blocks, BLOCK_THREADS);
    if (sweep->in_blocks)
        return launch_dequantise(call, sweep);
    if (sweep->shape[COLUMN] > STRIP && sweep->rank < OPS_MAX_RANK && transposes(sweep))
        return launch_transpose(call, sweep);
    const bool has_codes =
        is_quantised(sweep->arguments.out.dtype) || is_quantised(sweep->arguments.in[0].dtype);
    /* A warp spends as long on a short segment as on a full one. */
    if (sweep->is_f64 || sweep->needs_libm || has_codes || sweep->shape[COLUMN] < SHORT_SEGMENT / 2)
        return launch_strided(call, sweep);
    return launch_stream(call, sweep);
}

static void describe(struct sweep *sweep, const struct map *map)
{
    *sweep = (struct sweep){.rank = map->rank,
                            .is_f64 = map->is_f64,
                            .needs_libm = map->program.form.calls_libm,
                            .exact = map->flags & OPS_REPRODUCIBLE};
    for (int axis = 0; axis < map->rank; axis++)
        sweep->shape[axis] = map->shape[axis];
    sweep->arguments.out = view_of(&map->out, map->rank);
    for (int i = 0; i < map->count; i++)
        sweep->arguments.in[i] = view_of(&map->in[i], map->rank);
}

/* Rows of OPS_I8 that lie as blocks do are widened faster as such. */
static bool copies_blocks(const struct map *map)
{
    const struct operand *in = &map->in[0];
    if (has_program(map))
        return false;
    return has_blocks(map->out.dtype) || has_blocks(in->dtype) ||
           (in->dtype == OPS_I8 && map->out.dtype != OPS_I8 && map->shape[COLUMN] % BLOCK_LENGTH == 0 &&
            alignment_along(in, map->rank, COLUMN) >= 2);
}

static void count_in_blocks(struct sweep *sweep)
{
    sweep->in_blocks = true;
    sweep->shape[COLUMN] /= BLOCK_LENGTH;
    for (int i = 0; i < view_count(sweep); i++) {
        struct view *view = view_at(sweep, i);
        view->stride[COLUMN] *= has_blocks(view->dtype) ? 1 : BLOCK_LENGTH;
    }
}

ops_status opsi_cuda_map(const struct call *call, const struct map *map)
{
    bool done = false;
    TRY(opsi_cuda_try_channels(call, map, &done));
    if (done)
        return OPS_OK;

    struct sweep sweep;
    describe(&sweep, map);
    opsi_cuda_encode_map(&sweep.arguments.script, map);
    if (copies_blocks(map))
        count_in_blocks(&sweep);
    return run(call, &sweep);
}

ops_status opsi_cuda_copy_matrix(const struct call *call, const struct operand *to,
                                 const struct operand *from, const int64_t shape[2], int inner)
{
    struct map copy = {.rank = 2,
                       .count = from != NULL,
                       .is_f64 = to->dtype == OPS_F64,
                       .shape = {shape[inner], shape[!inner], 1, 1, 1, 1},
                       .out = {.data = to->data, .dtype = to->dtype, .stride = {1, to->stride[!inner]}}};
    if (from)
        copy.in[0] = (struct operand){
            .data = from->data, .dtype = from->dtype, .stride = {from->stride[inner], from->stride[!inner]}};
    else
        copy.program = (struct program){
            .length = 1, .constant_count = 1, .code = {{OP_COPY, FIRST_TEMPORARY, {FIRST_CONSTANT}}}};
    return opsi_cuda_map(call, &copy);
}

ops_status opsi_cuda_second_pass(const struct call *call, const struct product *product,
                                 const struct operand *sums)
{
    const struct map *map = &product->map;
    struct sweep sweep;
    describe(&sweep, map);
    if (map->in[0].data) {
        sweep.arguments.in[map->count] = view_of(sums, map->rank);
        opsi_cuda_encode_second_pass(&sweep.arguments.script, map, product->beta);
    } else {
        sweep.arguments.in[0] = view_of(sums, map->rank);
        opsi_cuda_encode_map(&sweep.arguments.script, map);
    }
    return run(call, &sweep);
}
