/* Picks a product's path: which of the library's kernels suits it, and whether cuBLAS would be faster. */
#include "cuda/product.h"

/* Counts of blocks and bytes are per multiprocessor. */
enum {
    RESIDENT_WAVE = 4,        /* the smallest blocks of the tensor-core kernels that are there at once */
    MOST_RESIDENT_BLOCKS = 6, /* with more, reading b once for each band of rows costs more than tiling */
    REREAD_BYTES = 96 << 10,  /* of b, over all bands, that L2 delivers within cuBLAS's fixed cost */
    SCALAR_REREAD = 1 << 20,  /* the same without tensor cores, where cuBLAS is slow */
    BUSY_ROW = 16 << 10, /* weights with which one row is worth tensor cores, for the registers they save */
    DECODED_ROWS = 128,  /* past which cuBLAS in f32 beats three terms of bf16 on quantised weights */
    LONELY_BLOCK = 1 << 17, /* weights in one block, past which idle multiprocessors should have split k */
    NARROW_OVERHEAD = 600,  /* what a wave of narrow blocks costs besides its k, in steps of k */
    SHORT_RUN = 3000        /* such steps that end within cuBLAS's fixed cost */
};

/* The types that the factors have in shared memory or registers. */
struct types {
    int32_t a, b;
};

/* f32 gets to them only as terms of bf16. */
static bool has_tensor_cores(const struct gpu *gpu, int32_t dtype)
{
    return dtype == OPS_F16 || gpu->code_architecture >= AMPERE;
}

static struct types types_for(const struct gpu *gpu, const struct product *product)
{
    const int32_t a = product->a.dtype;
    const int32_t b = product->b.dtype;
    if (product->map.is_f64)
        return (struct types){OPS_F64, OPS_F64};
    if (product->k == 0 || is_quantised(b))
        return (struct types){OPS_F32, OPS_F32};
    if (a == b && has_tensor_cores(gpu, a) && !(product->map.flags & OPS_REPRODUCIBLE))
        return (struct types){a, b};
    return (struct types){OPS_F32, b};
}

/* Among a module's kernels for these types, the first with enough rows, or else the tallest. */
static enum kernel find_kernel(enum module module, struct types types, int64_t rows)
{
    enum kernel found = KERNEL_COUNT;
    for (enum kernel id = 0; id < KERNEL_COUNT; id++) {
        const struct kernel_info *kernel = &opsi_cuda_kernels[id];
        if (kernel->module != module || kernel->a_type != types.a || kernel->b_type != types.b)
            continue;
        if (found == KERNEL_COUNT || kernel->rows > opsi_cuda_kernels[found].rows)
            found = id;
        if (kernel->rows >= rows)
            break;
    }
    return found;
}

static bool can_be_resident(const struct product *product, struct types types)
{
    const struct map *map = &product->map;
    const struct program *program = &map->program;
    return batch_count(map) == 1 && product->k > 0 && product->k < INDEX_LIMIT / 8 &&
           map->shape[COLUMN] < INDEX_LIMIT && product->a.dtype == types.a &&
           product->a.stride[COLUMN] == 1 && product->b.stride[ROW] == 1 && program->length <= BRIEF_STEPS &&
           program->constant_count <= BRIEF_CONSTANTS;
}

/* Whether the grid, with a warp for each share of k, takes no more than so many warps of a multiprocessor. */
static bool fits_in_warps(const struct gpu *gpu, const struct product *product, enum kernel id, int64_t warps)
{
    const int64_t shares = divide_up(product->k, opsi_cuda_kernels[id].depth);
    return tile_count(&product->map, id) <= warps * gpu->multiprocessors / shares;
}

/* KERNEL_COUNT if none suits. */
static enum kernel pick_resident(const struct gpu *gpu, const struct product *product, struct types types)
{
    const struct map *map = &product->map;
    const int64_t m = map->shape[ROW];
    const bool halves = dtype_size(types.a) == 2;
    const bool chunked = product->k * dtype_size(types.b) % CHUNK == 0 && in_chunks(&product->a, 2, COLUMN) &&
                         in_chunks(&product->b, 2, ROW);
    if (!chunked) {
        const enum kernel loose = types.a == OPS_F16 ? KERNEL_resident_f16_loose : KERNEL_resident_bf16_loose;
        return halves && m <= FEW_ROWS ? loose : KERNEL_COUNT;
    }
    const enum kernel kernel = find_kernel(MODULE_RESIDENT, types, m);
    const enum kernel half_tile = find_kernel(MODULE_RESIDENT, types, FEW_ROWS / 2);
    if (m == 1) {
        const bool busy = halves && product->k * FEW_ROWS <= LONELY_BLOCK &&
                          map->shape[COLUMN] * product->k > (int64_t)BUSY_ROW * gpu->multiprocessors;
        return busy && fits_in_warps(gpu, product, half_tile, MAX_RESIDENT_WARPS / 2) ? half_tile : kernel;
    }
    /* Half the columns share a small layer out more evenly. */
    if (kernel == KERNEL_resident_f32_4x8 && m <= 4 &&
        2 * tile_count(map, kernel) <= 3 * (int64_t)gpu->multiprocessors)
        return KERNEL_resident_f32_4x4;
    /* Shorter bands end sooner, as long as the next layer finds room beside them. */
    if (m <= FEW_ROWS && (tile_count(map, half_tile) <= gpu->multiprocessors ||
                          fits_in_warps(gpu, product, half_tile, MAX_RESIDENT_WARPS / 3)))
        return half_tile;
    const bool few_bands = m <= opsi_cuda_kernels[kernel].rows ||
                           tile_count(map, kernel) <= MOST_RESIDENT_BLOCKS * gpu->multiprocessors;
    return few_bands ? kernel : KERNEL_COUNT;
}

static bool can_decode_in_slabs(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    const int64_t pitch = llabs(bytes_of(product->b.dtype, product->b.stride[COLUMN]));
    return has_tensor_cores(gpu, product->a.dtype) && batch_count(map) == 1 &&
           larger(map->shape[ROW], map->shape[COLUMN]) < INDEX_LIMIT &&
           larger(product->k, pitch) < INDEX_LIMIT / (2 * (int64_t)SLAB_COLUMNS) && product->k % 8 == 0 &&
           in_chunks(&product->a, 2, COLUMN) && grain_of(product) >= 2;
}

static enum kernel pick_ordered(const struct gpu *gpu, const struct product *product, struct types types)
{
    const struct map *map = &product->map;
    const enum kernel kernel = find_kernel(MODULE_ORDERED, types, map->shape[ROW]);
    /* A run cannot be shared out, so where columns are few, a warp takes fewer and loads its run at once. */
    const bool few_columns = kernel == KERNEL_ordered_f32_4x32 && product->b.dtype == OPS_F32 &&
                             in_chunks(&product->b, map->rank, ROW) &&
                             4 * tile_count(map, kernel) <= 3 * (int64_t)gpu->multiprocessors;
    return few_columns ? KERNEL_ordered_f32_4x8 : kernel;
}

/* The time that an f32 tile takes, in steps of k of an ordered one. Wider tiles do more with each load. */
static double f32_time(const struct gpu *gpu, const struct product *product, enum kernel id)
{
    const double k = (double)product->k;
    const double waves = (double)divide_up(tile_count(&product->map, id), gpu->multiprocessors);
    switch (id) {
    case KERNEL_wide_f32: return waves * 20 * (k + 96);
    case KERNEL_wide_f32_64x64: return waves * 6 * (k + 64);
    default: return waves * (double)larger(product->k, 4 * ORDERED_RUN); /* a short k leaves warps idle */
    }
}

static enum kernel quicker_f32(const struct gpu *gpu, const struct product *product, enum kernel one,
                               enum kernel other)
{
    return f32_time(gpu, product, one) <= f32_time(gpu, product, other) ? one : other;
}

static enum kernel pick_kernel(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    const int64_t m = map->shape[ROW];
    const struct types types = types_for(gpu, product);
    if (!map->is_f64 && map->program.form.calls_libm)
        return KERNEL_wide_f32;
    const bool quantised = is_quantised(product->b.dtype);
    const bool reproducible = map->flags & OPS_REPRODUCIBLE;
    if (quantised && !reproducible && can_decode_in_slabs(gpu, product))
        return find_kernel(MODULE_QUANTISED, (struct types){product->a.dtype, product->b.dtype}, m);
    const bool ordered = quantised || reproducible || map->is_f64;
    const enum kernel resident =
        !ordered && can_be_resident(product, types) ? pick_resident(gpu, product, types) : KERNEL_COUNT;
    if (resident != KERNEL_COUNT)
        return resident;

    const enum kernel narrow =
        ordered ? pick_ordered(gpu, product, types) : find_kernel(MODULE_NARROW, types, m);
    const enum kernel widest = find_kernel(MODULE_WIDE, (struct types){types.a, types.a}, 0);
    const enum kernel wide =
        types.a == OPS_F32 ? quicker_f32(gpu, product, widest, KERNEL_wide_f32_64x64) : widest;
    if (ordered && types.b == OPS_F32 && m > 2 * FEW_ROWS)
        return quicker_f32(gpu, product, narrow, wide);
    /* A wide tile needs rows to fill it, and enough tiles to occupy a fair part of the GPU. */
    const int64_t most_narrow = FEW_ROWS * (dtype_size(types.a) == 2 ? 2 : 4);
    return m <= most_narrow || 4 * tile_count(map, widest) < gpu->multiprocessors ? narrow : wide;
}

static bool resident_beats_vendor(const struct gpu *gpu, const struct product *product, enum kernel id)
{
    const struct map *map = &product->map;
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const int64_t blocks = tile_count(map, id);
    const int64_t block_bytes = kernel->columns * product->k * dtype_size(kernel->b_type);
    if (2 * blocks < gpu->multiprocessors && kernel->columns * product->k > LONELY_BLOCK)
        return false;
    const int64_t per_multiprocessor = divide_up(blocks, gpu->multiprocessors);
    const int64_t reread = blocks * block_bytes / gpu->multiprocessors;
    if (id == KERNEL_resident_f16_loose || id == KERNEL_resident_bf16_loose)
        return map->shape[ROW] <= FEW_ROWS / 2 || reread <= REREAD_BYTES;
    if (kernel->rows < FEW_ROWS)
        return map->shape[ROW] <= FEW_ROWS || reread <= SCALAR_REREAD;
    if (map->shape[ROW] > FEW_ROWS)
        return per_multiprocessor <= RESIDENT_WAVE / 2 && reread <= REREAD_BYTES;
    /* Over several waves cuBLAS is level, but only where it needs no second pass. */
    return per_multiprocessor <= RESIDENT_WAVE || has_program(map) ||
           map->shape[COLUMN] * dtype_size(kernel->b_type) % CHUNK != 0;
}

static bool narrow_beats_vendor(const struct gpu *gpu, const struct product *product, enum kernel id)
{
    const struct map *map = &product->map;
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    const int64_t m = map->shape[ROW];
    const int64_t blocks = tile_count(map, id);
    const int64_t waves = divide_up(blocks, gpu->multiprocessors);
    if (is_quantised(product->b.dtype))
        return m <= FEW_ROWS;
    /* Over more than one step, tiles that load misaligned words take 1.4 to 2.8 times cuBLASLt's time. */
    if (!in_chunks_either_way(&product->b, map->rank))
        return waves == 1 && product->k <= kernel->depth * BLOCK_THREADS / WARP;
    if (product->a.dtype != product->b.dtype && m <= ROWS_WORTH_A_COPY)
        return true;

    const bool on_tensor_cores = dtype_size(kernel->a_type) == 2;
    const bool may_round = map->flags & OPS_FAST_MATH;
    if (m > FEW_ROWS && (on_tensor_cores || may_round || map->is_f64))
        return false;
    if (product->k <= SHORT_RUN / waves - NARROW_OVERHEAD)
        return true;
    /* cuBLAS has no good f32 kernel between one row and a full tile. */
    const bool in_its_gap = kernel->a_type == OPS_F32 && m > 1 && !may_round;
    return m <= FEW_ROWS && 2 * blocks >= gpu->multiprocessors && (in_its_gap || has_program(map));
}

static bool beats_vendor(const struct gpu *gpu, const struct product *product, enum kernel id)
{
    switch (opsi_cuda_kernels[id].module) {
    case MODULE_RESIDENT: return resident_beats_vendor(gpu, product, id);
    case MODULE_QUANTISED:
        if (may_decode_to_halves(product))
            return product->map.shape[ROW] <= ROWS_WORTH_A_COPY;
        return product->a.dtype != OPS_F32 || product->map.shape[ROW] <= DECODED_ROWS;
    case MODULE_NARROW:
    case MODULE_ORDERED: return narrow_beats_vendor(gpu, product, id);
    default: return false;
    }
}

/* Kernels are quickest with the short side as rows or, when neither is short, with out's rows contiguous. */
static bool better_transposed(const struct product *product)
{
    const struct map *map = &product->map;
    if (!may_transpose(product))
        return false;
    if (smaller(map->shape[ROW], map->shape[COLUMN]) <= FEW_ROWS)
        return map->shape[ROW] > FEW_ROWS;
    return llabs(map->out.stride[ROW]) < llabs(map->out.stride[COLUMN]);
}

ops_status opsi_cuda_own_product(const struct call *call, const struct product *product)
{
    struct product turned = *product;
    if (better_transposed(&turned))
        opsi_product_transpose(&turned);
    return opsi_cuda_run_kernel(call, &turned, pick_kernel(call->gpu, &turned));
}

ops_status opsi_cuda_product(const struct call *call, struct product *product)
{
    const struct gpu *gpu = call->gpu;
    if (better_transposed(product))
        opsi_product_transpose(product);
    const enum kernel kernel = pick_kernel(gpu, product);
    bool done = false;
    /* What cuBLASLt does with k = 0 or alpha = 0 is not specified. */
    const bool sums = product->k > 0 && (product->map.is_f64 || (float)product->alpha != 0);
    const bool vendor_may = gpu->cublas && sums && !(product->map.flags & OPS_REPRODUCIBLE);
    if (vendor_may && (gpu->cublas_always || !beats_vendor(gpu, product, kernel)))
        TRY(opsi_cuda_try_vendor(call, product, &done));
    return done ? OPS_OK : opsi_cuda_run_kernel(call, product, kernel);
}
