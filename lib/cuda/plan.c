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
    if (map->wide) {
        arguments->scale.f64[0] = product->alpha;
        arguments->scale.f64[1] = product->beta;
    } else {
        arguments->scale.f32[0] = (float)product->alpha;
        arguments->scale.f32[1] = (float)product->beta;
    }
    opsi_cuda_encode_epilogue(arguments, map);
}

static int64_t warps_for_outputs(const struct product_arguments *arguments, const struct kernel_info *kernel)
{
    return divide_up(smaller(smaller(arguments->m, kernel->rows), RESIDENT_ROW_STEP) * kernel->columns, WARP);
}

/* Where a block has more of k than its warps hold, they go round again. Fewer warps put more blocks on a
 * multiprocessor, which pays until the whole grid is there at once. Kernels for one row have room anyway. */
static struct launch shape_resident(const struct gpu *gpu, const struct product_arguments *arguments,
                                    enum kernel id)
{
    enum { MIN_WARPS = 4 };
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const int64_t tiles = divide_up(arguments->n, kernel->columns);
    const int64_t bands = divide_up(arguments->m, kernel->rows);
    const int64_t wave = (int64_t)gpu->multiprocessors * MAX_RESIDENT_WARPS;
    const int64_t for_one_wave = larger(MIN_WARPS, wave / (tiles * bands));
    const int64_t most = kernel->rows == 1 ? MAX_RESIDENT_WARPS : smaller(MAX_RESIDENT_WARPS, for_one_wave);
    const int64_t shares = divide_up(arguments->k, kernel->depth);
    const int64_t warps =
        larger(divide_up(shares, divide_up(shares, most)), warps_for_outputs(arguments, kernel));
    return (struct launch){id, tiles, bands, warps * WARP, 0};
}

static struct launch shape_quantised(const struct gpu *gpu, struct product_arguments *arguments,
                                     enum kernel id)
{
    enum { MIN_WARPS = 4, WAVE_WARPS = 24 };
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const int64_t bands = divide_up(arguments->m, kernel->rows);
    const int64_t blocks = bands * divide_up(arguments->n, kernel->columns);
    const int64_t slabs = divide_up(arguments->k, kernel->depth);
    const int64_t for_one_wave = larger(MIN_WARPS, (int64_t)gpu->multiprocessors * WAVE_WARPS / blocks);
    const int64_t turns = divide_up(slabs, smaller(MAX_QUANTISED_WARPS, for_one_wave));
    int64_t warps = larger(divide_up(slabs, turns), warps_for_outputs(arguments, kernel));
    const int64_t slab_bytes = kernel->columns * (bytes_of(kernel->b_type, kernel->depth) | CHUNK);
    arguments->row_tiles = divisor_of(bands);
    arguments->stages = gpu->code_architecture >= AMPERE && turns > 1 ? 2 : 1;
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
    return (struct launch){.kernel = id,
                           .blocks = batches * arguments->row_tiles.value * arguments->column_tiles.value,
                           .block_rows = 1,
                           .threads = BLOCK_THREADS,
                           .shared_bytes = larger(arguments->stages * stage_bytes,
                                                  teams * kernel->rows * kernel->columns * sum_size)};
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
    struct launch launch;
    if (kernel->module == MODULE_RESIDENT) {
        launch = shape_resident(call->gpu, &arguments, id);
    } else if (kernel->module == MODULE_QUANTISED) {
        arguments.b.grain = (uint8_t)grain_of(product);
        launch = shape_quantised(call->gpu, &arguments, id);
    } else {
        launch = shape_tiled(call->gpu, &arguments, id, batch_count(map));
    }
    return opsi_cuda_launch(call, &launch, &arguments);
}
