/* Whether the kernel that suits a product is faster than cuBLAS. The thresholds were measured on Hopper. */
#include "cuda/product/routing.h"

#include "cuda/product/tiles.h"

/* Counts of blocks and bytes are per multiprocessor. */
enum {
    GEMV_WAVE = 4,               /* the smallest blocks of the tensor-core kernels that are there at once */
    SHORT_TILE_REREAD = 1 << 20, /* as REREAD_BYTES, for tiles of under FEW_ROWS rows */
    DECODED_ROWS = 128,          /* past which cuBLAS in f32 beats three terms of bf16 on quantised weights */
    ROWS_WORTH_A_PASS = 128,     /* past which cuBLAS makes up for widening quantised weights in memory */
    SKINNY_OVERHEAD = 600,       /* what a wave of skinny blocks costs besides its k, in steps of k */
    BRIEF_STEPS = 3000           /* such steps that end within cuBLAS's fixed cost */
};

static bool gemv_beats_vendor(const struct gpu *gpu, const struct product *product,
                              const struct kernel *kernel)
{
    const struct map *map = &product->map;
    const int64_t blocks = tile_count(map, kernel);
    if (2 * blocks < gpu->multiprocessors && kernel->columns * product->k > LONELY_BLOCK)
        return false;
    const int64_t per_multiprocessor = divide_up(blocks, gpu->multiprocessors);
    const int64_t reread = reread_bytes(gpu, product, kernel);
    /* The scalar kernels, and the tensor-core 8x16 ones. Past FEW_ROWS only scalar ones are picked, for an
     * f32 a, where cuBLAS is slow. */
    if (kernel->rows < FEW_ROWS)
        return map->shape[ROW] <= FEW_ROWS || reread <= SHORT_TILE_REREAD;
    if (map->shape[ROW] > FEW_ROWS)
        return per_multiprocessor <= GEMV_WAVE / 2 && reread <= REREAD_BYTES;
    /* Over several waves cuBLAS is level, but only where it needs no second pass. */
    return per_multiprocessor <= GEMV_WAVE || has_program(map) ||
           map->shape[COLUMN] * dtype_size(kernel->b_type) % CHUNK != 0;
}

static bool skinny_beats_vendor(const struct gpu *gpu, const struct product *product,
                                const struct kernel *kernel)
{
    const struct map *map = &product->map;
    const int64_t m = map->shape[ROW];
    const int64_t blocks = tile_count(map, kernel);
    const int64_t waves = divide_up(blocks, gpu->multiprocessors);
    /* Each band of rows decodes all of b again, where staging for cuBLAS decodes it once. */
    if (is_quantised(product->b.dtype))
        return m <= FEW_ROWS;
    /* Tiles load misaligned elements one by one. Over more than a step, that keeps up with cuBLAS only for 16
     * bits that lie along k, on one band of rows or with all blocks there at once. */
    if (!in_chunks_either_way(&product->b, map->rank)) {
        const bool keeps_up = dtype_size(kernel->a_type) == 2 && product->b.stride[ROW] == 1 &&
                              2 * blocks >= gpu->multiprocessors && (m <= FEW_ROWS || waves <= 2);
        return keeps_up || (waves == 1 && product->k <= kernel->depth * BLOCK_THREADS / WARP);
    }
    if (product->a.dtype != product->b.dtype && m <= ROWS_WORTH_A_COPY)
        return true;

    const bool on_tensor_cores = dtype_size(kernel->a_type) == 2;
    const bool may_round = map->flags & OPS_FAST_MATH;
    if (m > FEW_ROWS && (on_tensor_cores || may_round || map->is_f64))
        return false;
    if (product->k <= BRIEF_STEPS / waves - SKINNY_OVERHEAD)
        return true;
    /* cuBLAS has no good f32 kernel between one row and a full tile. */
    const bool in_its_gap = kernel->a_type == OPS_F32 && m > 1 && !may_round;
    return m <= FEW_ROWS && 2 * blocks >= gpu->multiprocessors && (in_its_gap || has_program(map));
}

/* Whether b can go to cuBLAS in 16 bits, though it is quantised. */
static bool may_decode_to_halves(const struct product *product)
{
    return (product->map.flags & OPS_FAST_MATH) ||
           (product->b.dtype == OPS_I8 && product->a.dtype != OPS_F32);
}

static bool beats_vendor(const struct gpu *gpu, const struct product *product, const struct kernel *kernel)
{
    switch (kernel->module) {
    case MODULE_GEMV: return gemv_beats_vendor(gpu, product, kernel);
    case MODULE_QUANTISED:
        if (may_decode_to_halves(product))
            return product->map.shape[ROW] <= ROWS_WORTH_A_COPY;
        return product->a.dtype != OPS_F32 || product->map.shape[ROW] <= DECODED_ROWS;
    case MODULE_BUNDLE:
    case MODULE_INTEGER: return true;
    case MODULE_DECODING:
        return !may_decode_to_halves(product) || product->map.shape[ROW] <= ROWS_WORTH_A_PASS;
    case MODULE_SKINNY:
    case MODULE_ORDERED: return skinny_beats_vendor(gpu, product, kernel);
    default: return false;
    }
}

bool opsi_cuda_goes_to_vendor(const struct gpu *gpu, const struct product *product, const struct kernel *own)
{
    /* What cuBLASLt does with k = 0 or alpha = 0 is not specified. */
    const bool sums = product->k > 0 && (product->map.is_f64 || (float)product->alpha != 0);
    return gpu->cublas && sums && !(product->map.flags & OPS_REPRODUCIBLE) &&
           (gpu->cublas_always || !beats_vendor(gpu, product, own));
}
