/* Lays a product out for one of the library's kernels, and launches it. */
#include "cuda/product.h"

static void advance(struct operand *operand, int axis, int64_t count)
{
    if (operand->data)
        operand->data += bytes_of(operand->dtype, count * operand->stride[axis]);
}

void opsi_cuda_slice(struct product *product, int axis, int64_t first, int64_t count)
{
    product->map.shape[axis] = count;
    advance(&product->map.out, axis, first);
    for (int i = 0; i < product->map.count; i++)
        advance(&product->map.in[i], axis, first);
    if (axis != COLUMN)
        advance(&product->a, axis, first);
    if (axis != ROW)
        advance(&product->b, axis, first);
}

static struct factor factor_of(const struct operand *operand, int rank, int k_axis, int32_t dtype,
                               bool may_cross)
{
    const int line_axis = k_axis == ROW ? COLUMN : ROW;
    struct factor factor = {.view = view_of(operand, rank)};
    const int64_t along = factor.view.stride[k_axis];
    const int64_t next = factor.view.stride[line_axis];
    factor.view.stride[ALONG_K] = along;
    factor.view.stride[NEXT_LINE] = next;
    factor.across = may_cross && !has_blocks(operand->dtype) && next != 0 && llabs(next) < llabs(along);
    factor.chunked =
        factor.view.dtype == dtype && in_chunks(operand, rank, factor.across ? line_axis : k_axis);
    return factor;
}

static void describe(struct product_arguments *arguments, const struct product *product,
                     const struct kernel_info *kernel)
{
    const struct map *map = &product->map;
    *arguments = (struct product_arguments){
        .m = map->shape[ROW],
        .n = map->shape[COLUMN],
        .k = product->k,
        .early = product->b.constant,
        .a = factor_of(&product->a, map->rank, COLUMN, kernel->a_type, kernel->module == MODULE_WIDE),
        .b = factor_of(&product->b, map->rank, ROW, kernel->b_type, true),
        .axes = axes_of(map->shape, FIRST_BATCH, map->rank),
        .out = view_of(&map->out, map->rank)};
    for (int i = 0; i < map->count; i++)
        arguments->in[i] = view_of(&map->in[i], map->rank);
    if (map->is_f64) {
        arguments->scale.f64[0] = product->alpha;
        arguments->scale.f64[1] = product->beta;
    } else {
        arguments->scale.f32[0] = (float)product->alpha;
        arguments->scale.f32[1] = (float)product->beta;
    }
    opsi_cuda_encode_epilogue(arguments, map);
}

/* Smaller blocks even out the quantised kernels that have the most arithmetic for each byte. Best of all is a
 * size at which the whole grid is there at once. */
static int64_t warps_in_large_grid(const struct gpu *gpu, const struct kernel_info *kernel, int64_t blocks)
{
    enum { WAVE_WARPS = 24, FEWEST = 3, USUAL = 6, FOR_TERMS = 4 };
    if (kernel->a_type == OPS_F32)
        return FOR_TERMS;
    if (kernel->b_type != OPS_Q4_0 || kernel->rows == FEW_ROWS)
        return MAX_QUANTISED_WARPS;
    const int64_t for_one_wave = (int64_t)gpu->multiprocessors * WAVE_WARPS / blocks;
    return for_one_wave >= FEWEST ? smaller(for_one_wave, USUAL) : USUAL;
}

static struct launch shape_quantised(const struct gpu *gpu, struct product_arguments *arguments,
                                     enum kernel id)
{
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const int64_t bands = divide_up(arguments->m, kernel->rows);
    const int64_t blocks = bands * divide_up(arguments->n, kernel->columns);
    const int64_t slabs = divide_up(arguments->k, kernel->depth);
    const int64_t slab_bytes = kernel->columns * (bytes_of(kernel->b_type, kernel->depth) | CHUNK);
    const bool one_wave = blocks <= 2 * (int64_t)gpu->multiprocessors;
    const bool in_terms = kernel->a_type == OPS_F32;
    const int64_t most = one_wave ? MAX_QUANTISED_WARPS : warps_in_large_grid(gpu, kernel, blocks);
    const int64_t turns = divide_up(slabs, most);
    /* Idle warps keep the blocks of a small grid from crowding on a few multiprocessors. */
    const int64_t warps = one_wave && turns == 1
                              ? most
                              : larger(divide_up(slabs, turns), warps_for_outputs(arguments->m, kernel));
    arguments->row_tiles = divisor_of(bands);
    /* Where many warps share a multiprocessor, they hide the latency that a second stage would. */
    arguments->stages = gpu->code_architecture >= AMPERE && turns > 1 && (one_wave || in_terms) ? 2 : 1;
    return (struct launch){id, blocks, 1, warps * WARP, warps * arguments->stages * slab_bytes};
}

static bool is_narrow(const struct kernel_info *kernel)
{
    return kernel->module == MODULE_NARROW || kernel->module == MODULE_ORDERED;
}

static uint32_t panel_bytes(const struct factor *factor, int32_t dtype, int64_t lines, int64_t depth)
{
    const int64_t runs = factor->across ? depth : lines;
    return (uint32_t)(runs * ((factor->across ? lines : depth) * dtype_size(dtype) + CHUNK));
}

/* Two stages keep memory busy. A third is taken if it leaves room for a second block, of this kernel or the
 * next. */
static int32_t stage_count(const struct gpu *gpu, int64_t stage_bytes, int64_t steps)
{
    if (gpu->code_architecture < AMPERE || steps < 2 || 2 * stage_bytes > gpu->shared_per_block)
        return 1;
    const int64_t half = gpu->shared_per_multiprocessor / 2 - gpu->shared_reserved;
    return steps >= MAX_STAGES && MAX_STAGES * stage_bytes <= half ? MAX_STAGES : 2;
}

/* Narrow tiles shrink until the blocks make whole waves, so that every multiprocessor has the same work.
 * Where columns are what is contiguous that shortens the runs, so it is done only if it takes little. */
static void share_columns(const struct gpu *gpu, struct product_arguments *arguments,
                          const struct kernel_info *kernel, int64_t bands)
{
    const int64_t fewest = divide_up(arguments->n, kernel->columns);
    const int64_t even = round_up(bands * fewest, gpu->multiprocessors) / bands;
    const bool shrink = is_narrow(kernel) && (!arguments->b.across || even - fewest <= fewest / 16);
    const int64_t unit = !shrink               ? kernel->columns
                         : arguments->b.across ? CHUNK / dtype_size(kernel->b_type)
                                               : 1;
    const int64_t units = divide_up(arguments->n, unit);
    const int64_t tiles = smaller(even, units);
    arguments->column_tiles = divisor_of(tiles);
    arguments->columns = (uint32_t)(units / tiles * unit);
    arguments->wider_tiles = (uint32_t)(units % tiles);
    arguments->widening = (uint32_t)unit;
}

static struct launch shape_tiled(const struct gpu *gpu, struct product_arguments *arguments, enum kernel id,
                                 int64_t batches)
{
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const bool narrow = is_narrow(kernel);
    const int64_t teams = narrow ? BLOCK_THREADS / WARP : 1;
    const int64_t rows = narrow ? smaller(arguments->m, kernel->rows) : kernel->rows;
    arguments->a.bytes = panel_bytes(&arguments->a, kernel->a_type, rows, kernel->depth);
    arguments->b.bytes = panel_bytes(&arguments->b, kernel->b_type, kernel->columns, kernel->depth);
    const int64_t stage_bytes = teams * (arguments->a.bytes + arguments->b.bytes);
    const int64_t turn = kernel->module == MODULE_ORDERED ? ORDERED_RUN : kernel->depth;
    arguments->stages =
        stage_count(gpu, stage_bytes, divide_up(arguments->k, teams * turn) * turn / kernel->depth);
    arguments->row_tiles = divisor_of(divide_up(arguments->m, kernel->rows));
    share_columns(gpu, arguments, kernel, batches * arguments->row_tiles.value);

    const int64_t sum_size = dtype_size(kernel->a_type == OPS_F64 ? OPS_F64 : OPS_F32);
    const int64_t blocks = batches * arguments->row_tiles.value * arguments->column_tiles.value;
    int64_t bytes =
        larger(arguments->stages * stage_bytes, teams * kernel->rows * kernel->columns * sum_size);
    /* Blocks that start early would pair up on the multiprocessors that are free first, and leave others
     * idle. */
    if (!narrow && blocks <= gpu->multiprocessors)
        bytes = larger(bytes, gpu->shared_per_multiprocessor / 2 + CHUNK);
    return (struct launch){id, blocks, 1, BLOCK_THREADS, bytes};
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the work */
ops_status opsi_cuda_run_kernel(const struct call *call, const struct product *product, enum kernel id)
{
    const struct map *map = &product->map;
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    if (tile_count(map, id) > INDEX_LIMIT) {
        const int axis = longest_axis(map->shape, map->rank);
        const int64_t half = map->shape[axis] / 2;
        struct product part = *product;
        opsi_cuda_slice(&part, axis, 0, half);
        TRY(opsi_cuda_run_kernel(call, &part, id));
        opsi_cuda_slice(&part, axis, half, map->shape[axis] - half);
        return opsi_cuda_run_kernel(call, &part, id);
    }

    struct product_arguments arguments;
    describe(&arguments, product, kernel);
    if (kernel->module == MODULE_RESIDENT)
        return opsi_cuda_launch_resident(call, &arguments, id);
    struct launch launch;
    if (kernel->module == MODULE_QUANTISED) {
        arguments.b.grain = (uint8_t)grain_of(product);
        launch = shape_quantised(call->gpu, &arguments, id);
    } else {
        launch = shape_tiled(call->gpu, &arguments, id, batch_count(map));
    }
    return opsi_cuda_launch(call, &launch, &arguments);
}
