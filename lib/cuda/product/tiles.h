/* What the planners of a product share: counts of its tiles, and slices of it. */
#ifndef OPS_CUDA_PRODUCT_TILES_H
#define OPS_CUDA_PRODUCT_TILES_H

#include "cuda/product/arguments.h"
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/layout.h"

enum {
    FEW_ROWS = 16,           /* one tile of a gemv or skinny kernel holds them all */
    LONELY_BLOCK = 1 << 17,  /* weights in one block, past which idle multiprocessors should have split k */
    REREAD_BYTES = 96 << 10, /* of b for a multiprocessor, that L2 delivers within cuBLAS's fixed cost */
    ROWS_WORTH_A_COPY = 64   /* with more, a product outweighs staging its b in another type or alignment */
};

static inline bool reads_integers(const struct map *map)
{
    for (int i = 0; i < map->count; i++) {
        if (map->in[i].data && is_integer(map->in[i].dtype))
            return true;
    }
    return false;
}

static inline int64_t tile_count(const struct map *map, const struct kernel *kernel)
{
    return divide_up(map->shape[ROW], kernel->rows) * divide_up(map->shape[COLUMN], kernel->columns) *
           batch_count(map);
}

/* What a multiprocessor reads of b, over all the bands of rows. */
static inline int64_t reread_bytes(const struct gpu *gpu, const struct product *product,
                                   const struct kernel *kernel)
{
    return tile_count(&product->map, kernel) * kernel->columns * product->k * dtype_size(kernel->b_type) /
           gpu->multiprocessors;
}

/* Gemv kernels, quantised or not, end with a thread for each of these outputs. */
static inline int64_t warps_for_outputs(int64_t m, const struct kernel *kernel)
{
    return divide_up(smaller(smaller(m, kernel->rows), OUTPUT_ROW_STEP) * kernel->columns, WARP);
}

/* The widest copy, in bytes, that each column of quantised weights consists of. */
static inline int grain_of(const struct product *product)
{
    const int64_t length = bytes_of(product->b.dtype, product->k);
    return (int)smaller(alignment_along(&product->b, 2, ROW), length & -length);
}

/* The plane's axes are the operand's `first` and then its other. */
static inline struct plane plane_of(const struct operand *operand, int first)
{
    const struct view view = view_of(operand, FIRST_BATCH);
    return (struct plane){view.data, view.dtype, {view.stride[first], view.stride[!first]}};
}

static inline bool is_unaligned_gemv(const struct kernel *kernel)
{
    return kernel == KERNEL_NAMED(gemv_f16_unaligned) || kernel == KERNEL_NAMED(gemv_bf16_unaligned);
}

static inline void advance(struct operand *operand, int axis, int64_t count)
{
    if (operand->data)
        operand->data += bytes_of(operand->dtype, count * operand->stride[axis]);
}

/* Keeps count indices of one of the output's axes, from first on. */
static inline struct product slice_of(const struct product *product, int axis, int64_t first, int64_t count)
{
    struct product slice = *product;
    slice.map.shape[axis] = count;
    advance(&slice.map.out, axis, first);
    for (int i = 0; i < slice.map.count; i++)
        advance(&slice.map.in[i], axis, first);
    if (axis != COLUMN)
        advance(&slice.a, axis, first);
    if (axis != ROW)
        advance(&slice.b, axis, first);
    return slice;
}

#endif
