/* Which of the library's kernels suits a product. Each kind of kernel may decline, by NULL, until the wide
 * gemm that takes anything. */
#include "cuda/product/select.h"

#include "cuda/product/grid.h"
#include "cuda/product/segments.h"

/* All are per multiprocessor. */
enum {
    DECODED_WEIGHTS = 16 << 10, /* that half of its registers hold in f32 */
    MOST_GEMV_BLOCKS = 6,       /* with more, reading b once for each band of rows costs more than tiling */
    BUSY_ROW = 16 << 10 /* weights with which one row is worth tensor cores, for the registers they save */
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

static const struct kernel *find(enum module module, struct types types, int64_t rows)
{
    return opsi_cuda_find_kernel(module, types.a, types.b, rows);
}

/* ---- Few rows, with weights that go straight to registers ---- */

static bool has_short_script(const struct map *map)
{
    return map->program.length <= GEMV_STEPS && map->program.constant_count <= GEMV_CONSTANTS;
}

static bool can_be_gemv(const struct product *product, struct types types)
{
    const struct map *map = &product->map;
    return batch_count(map) == 1 && product->k > 0 && product->k < INDEX_LIMIT / 8 &&
           map->shape[COLUMN] < INDEX_LIMIT && product->a.dtype == types.a &&
           product->a.stride[COLUMN] == 1 && product->b.stride[ROW] == 1 && has_short_script(map);
}

/* Whether the grid, with a warp for each share of k, takes no more than so many warps of a multiprocessor. */
static bool fits_in_warps(const struct gpu *gpu, const struct product *product, const struct kernel *kernel,
                          int64_t warps)
{
    const int64_t shares = divide_up(product->k, kernel->depth);
    return tile_count(&product->map, kernel) <= warps * gpu->multiprocessors / shares;
}

/* Each band of four rows reads b again, so past two of them a large b is better tiled. */
static const struct kernel *unaligned_gemv(const struct gpu *gpu, const struct product *product,
                                           struct types types)
{
    const struct kernel *const kernel = types.a == OPS_F16    ? KERNEL_NAMED(gemv_f16_unaligned)
                                        : types.a == OPS_BF16 ? KERNEL_NAMED(gemv_bf16_unaligned)
                                                              : NULL;
    const int64_t m = product->map.shape[ROW];
    if (!kernel || m > FEW_ROWS)
        return NULL;
    return m <= FEW_ROWS / 2 || reread_bytes(gpu, product, kernel) <= REREAD_BYTES ? kernel : NULL;
}

static const struct kernel *pick_gemv(const struct gpu *gpu, const struct product *product,
                                      struct types types)
{
    const struct map *map = &product->map;
    const int64_t m = map->shape[ROW];
    if (!can_be_gemv(product, types))
        return NULL;
    if (product->k * dtype_size(types.b) % CHUNK != 0 || !in_chunks(&product->a, 2, COLUMN) ||
        !in_chunks(&product->b, 2, ROW))
        return unaligned_gemv(gpu, product, types);
    const struct kernel *kernel = find(MODULE_GEMV, types, m);
    if (!kernel)
        return NULL;
    const struct kernel *half_tile = find(MODULE_GEMV, types, FEW_ROWS / 2);
    if (m == 1) {
        const bool busy = dtype_size(types.a) == 2 && product->k * half_tile->columns <= LONELY_BLOCK &&
                          map->shape[COLUMN] * product->k > (int64_t)BUSY_ROW * gpu->multiprocessors;
        return busy && fits_in_warps(gpu, product, half_tile, MAX_GEMV_WARPS / 2) ? half_tile : kernel;
    }
    /* Half the columns share a small layer out more evenly. */
    if (kernel == KERNEL_NAMED(gemv_f32_4x8) && m <= 4 &&
        2 * tile_count(map, kernel) <= 3 * (int64_t)gpu->multiprocessors)
        return KERNEL_NAMED(gemv_f32_4x4);
    /* Shorter bands end sooner, as long as the next layer finds room beside them. */
    if (m <= FEW_ROWS && (tile_count(map, half_tile) <= gpu->multiprocessors ||
                          fits_in_warps(gpu, product, half_tile, MAX_GEMV_WARPS / 3)))
        return half_tile;
    const bool few_bands =
        m <= kernel->rows || tile_count(map, kernel) <= MOST_GEMV_BLOCKS * gpu->multiprocessors;
    return few_bands ? kernel : NULL;
}

/* ---- Quantised weights ---- */

static bool can_decode_in_slabs(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    const int64_t pitch = llabs(bytes_of(product->b.dtype, product->b.stride[COLUMN]));
    return has_tensor_cores(gpu, product->a.dtype) && batch_count(map) == 1 &&
           larger(map->shape[ROW], map->shape[COLUMN]) < INDEX_LIMIT &&
           larger(product->k, pitch) < INDEX_LIMIT / (2 * (int64_t)SLAB_COLUMNS) && product->k % 8 == 0 &&
           in_chunks(&product->a, 2, COLUMN) && grain_of(product) >= 2;
}

static const struct kernel *pick_integer_gemv(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    const struct kernel *kernel = find(MODULE_INTEGER, (struct types){OPS_I8, OPS_I8}, map->shape[ROW]);
    return (map->flags & OPS_FAST_MATH) && map->shape[ROW] <= kernel->rows && has_short_script(map) &&
                   can_be_segmented(product) && opsi_cuda_integer_gemv_fits(gpu, product, kernel)
               ? kernel
               : NULL;
}

static const struct kernel *pick_decoded_gemv(const struct product *product)
{
    const struct kernel *const kernel = KERNEL_NAMED(bundle_decoded_1x4);
    const struct types own = {product->a.dtype, product->b.dtype};
    return product->map.shape[ROW] == 1 && product->map.shape[COLUMN] % kernel->columns == 0 &&
                   can_be_gemv(product, own) && product->k % GROUP == 0 &&
                   in_chunks(&product->a, 2, COLUMN) && grain_of(product) >= BLOCK_ALIGNMENT
               ? kernel
               : NULL;
}

/* What none of these takes goes on to the tiles, which decode any format in any layout. */
static const struct kernel *pick_quantised(const struct gpu *gpu, const struct product *product)
{
    const int64_t m = product->map.shape[ROW];
    const struct kernel *const decoded = pick_decoded_gemv(product), *const integer =
                                                                         pick_integer_gemv(gpu, product);
    if (decoded && product->map.shape[COLUMN] * product->k <= (int64_t)DECODED_WEIGHTS * gpu->multiprocessors)
        return decoded;
    const struct types types = {product->a.dtype, product->b.dtype};
    const struct kernel *const in_slabs =
        can_decode_in_slabs(gpu, product) ? find(MODULE_QUANTISED, types, m) : NULL;
    /* Tensor cores take several rows for the price of one. */
    if (integer && (m == 1 || !in_slabs))
        return integer;
    if (in_slabs && m <= FEW_ROWS)
        return in_slabs;
    const struct kernel *const in_tiles = has_tensor_cores(gpu, types.a) && can_be_segmented(product)
                                              ? opsi_cuda_pick_decoding_gemm(gpu, product)
                                              : NULL;
    return in_tiles ? in_tiles : in_slabs ? in_slabs : decoded;
}

/* ---- Tiles ---- */

/* Up to so many rows a skinny tile is taken, since a wide one would be mostly empty. */
enum {
    MOST_ORDERED_F32_ROWS = 2 * FEW_ROWS, /* with more, f32_time decides */
    MOST_TENSOR_SKINNY_ROWS = 2 * FEW_ROWS,
    MOST_SCALAR_SKINNY_ROWS = 4 * FEW_ROWS
};

/* The wide f32 tiles: what a step of k costs, in steps of an ordered tile; and what filling and draining
 * cost, in steps of their own. */
enum { STEP_COST_128X128 = 20, OVERHEAD_128X128 = 96, STEP_COST_64X64 = 6, OVERHEAD_64X64 = 64 };

static const struct kernel *pick_ordered(const struct gpu *gpu, const struct product *product,
                                         struct types types)
{
    const struct map *map = &product->map;
    const struct kernel *kernel = find(MODULE_ORDERED, types, map->shape[ROW]);
    /* A run cannot be shared out, so where columns are few, a warp takes fewer and loads its run at once. */
    const bool few_columns = kernel == KERNEL_NAMED(ordered_gemm_f32_4x32) && product->b.dtype == OPS_F32 &&
                             in_chunks(&product->b, map->rank, ROW) &&
                             4 * tile_count(map, kernel) <= 3 * (int64_t)gpu->multiprocessors;
    return few_columns ? KERNEL_NAMED(ordered_gemm_f32_4x8) : kernel;
}

/* The time that an f32 tile takes, in steps of k of an ordered one. Wider tiles do more with each load, and
 * take longer to fill and to drain. */
static double f32_time(const struct gpu *gpu, const struct product *product, const struct kernel *kernel)
{
    const double k = (double)product->k;
    const double waves = (double)divide_up(tile_count(&product->map, kernel), gpu->multiprocessors);
    if (kernel == KERNEL_NAMED(wide_gemm_f32_128x128))
        return waves * STEP_COST_128X128 * (k + OVERHEAD_128X128);
    if (kernel == KERNEL_NAMED(wide_gemm_f32_64x64))
        return waves * STEP_COST_64X64 * (k + OVERHEAD_64X64);
    return waves * (double)larger(product->k, 4 * ORDERED_RUN); /* a short k leaves warps idle */
}

static const struct kernel *quicker_f32(const struct gpu *gpu, const struct product *product,
                                        const struct kernel *one, const struct kernel *other)
{
    return f32_time(gpu, product, one) <= f32_time(gpu, product, other) ? one : other;
}

static const struct kernel *pick_tiles(const struct gpu *gpu, const struct product *product,
                                       struct types types, bool ordered)
{
    const int64_t m = product->map.shape[ROW];
    const struct kernel *skinny = ordered ? pick_ordered(gpu, product, types) : find(MODULE_SKINNY, types, m);
    const struct kernel *widest = find(MODULE_WIDE, (struct types){types.a, types.a}, 0);
    if (!skinny || !widest)
        return widest;
    const struct kernel *wide =
        types.a == OPS_F32 ? quicker_f32(gpu, product, widest, KERNEL_NAMED(wide_gemm_f32_64x64)) : widest;
    if (ordered && types.b == OPS_F32 && m > MOST_ORDERED_F32_ROWS)
        return quicker_f32(gpu, product, skinny, wide);
    /* A wide tile needs rows to fill it, and enough tiles to occupy a fair part of the GPU. */
    const int64_t most_skinny = dtype_size(types.a) == 2 ? MOST_TENSOR_SKINNY_ROWS : MOST_SCALAR_SKINNY_ROWS;
    return m <= most_skinny || 4 * tile_count(&product->map, widest) < gpu->multiprocessors ? skinny : wide;
}

/* ---- The choice ---- */

static const struct kernel *pick_specialist(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    const struct types types = types_for(gpu, product);
    const bool quantised = is_quantised(product->b.dtype);
    if (map->is_f64 || (map->flags & OPS_REPRODUCIBLE))
        return pick_tiles(gpu, product, types, true);
    const struct kernel *gemv = quantised ? pick_quantised(gpu, product) : pick_gemv(gpu, product, types);
    /* Of the skinny tiles only the ordered ones decode: see DECODES in tiled.cuh. */
    const bool ordered = quantised;
    return gemv ? gemv : pick_tiles(gpu, product, types, ordered);
}

const struct kernel *opsi_cuda_select_kernel(const struct gpu *gpu, const struct product *product)
{
    const struct map *map = &product->map;
    /* Of the kernels that compute in f32, only the last resort has room for libm's functions and for
     * integers. */
    const bool is_rare = map->program.form.calls_libm || reads_integers(map);
    const struct kernel *kernel = is_rare && !map->is_f64 ? NULL : pick_specialist(gpu, product);
    if (kernel)
        return kernel;
    return map->is_f64 ? KERNEL_NAMED(wide_gemm_f64_64x64) : KERNEL_NAMED(wide_gemm_f32_128x128);
}

/* Kernels are quickest with the short side as rows or, when neither is short, with out's rows contiguous. */
bool opsi_cuda_better_transposed(const struct product *product)
{
    const struct map *map = &product->map;
    if (!may_transpose(product))
        return false;
    if (smaller(map->shape[ROW], map->shape[COLUMN]) <= FEW_ROWS)
        return map->shape[ROW] > FEW_ROWS;
    return llabs(map->out.stride[ROW]) < llabs(map->out.stride[COLUMN]);
}
