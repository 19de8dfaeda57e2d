/* Products on the GPU. Below opsi_cuda_product, b is never packed: the packed layout is a strided one. */
#ifndef OPS_CUDA_PRODUCT_H
#define OPS_CUDA_PRODUCT_H

#include "cuda/encode.h"
#include "dispatch/core/simplify.h"

enum {
    FEW_ROWS = 16,         /* one tile of a resident or narrow kernel holds them all */
    ROWS_WORTH_A_COPY = 64 /* with more, a product outweighs staging its b in another type or alignment */
};

static inline int64_t tile_count(const struct map *map, enum kernel id)
{
    const struct kernel_info *kernel = &opsi_cuda_kernels[id];
    return divide_up(map->shape[ROW], kernel->rows) * divide_up(map->shape[COLUMN], kernel->columns) *
           batch_count(map);
}

/* Picks the path. The product may be turned over on the way. */
ops_status opsi_cuda_product(const struct call *call, struct product *product);

/* The same, among the library's own kernels. */
ops_status opsi_cuda_own_product(const struct call *call, const struct product *product);

ops_status opsi_cuda_run_kernel(const struct call *call, const struct product *product, enum kernel id);

/* The last step of that, for a resident kernel. */
ops_status opsi_cuda_launch_resident(const struct call *call, const struct product_arguments *full,
                                     enum kernel id);

/* Resident and quantised kernels end with a thread for each of these outputs. */
static inline int64_t warps_for_outputs(int64_t m, const struct kernel_info *kernel)
{
    return divide_up(smaller(smaller(m, kernel->rows), RESIDENT_ROW_STEP) * kernel->columns, WARP);
}

/* Whether a factor is contiguous along an axis, with every such run starting on a chunk. */
static inline bool in_chunks(const struct operand *factor, int rank, int axis)
{
    return alignment_along(factor, rank, axis) == CHUNK;
}

static inline bool in_chunks_either_way(const struct operand *matrix, int rank)
{
    return in_chunks(matrix, rank, COLUMN) || in_chunks(matrix, rank, ROW);
}

/* The widest copy, in bytes, that each column of quantised weights consists of. */
static inline int grain_of(const struct product *product)
{
    const int64_t length = bytes_of(product->b.dtype, product->k);
    return (int)smaller(alignment_along(&product->b, 2, ROW), length & -length);
}

/* Whether b can go to cuBLAS in 16 bits, though it is quantised. */
static inline bool may_decode_to_halves(const struct product *product)
{
    return (product->map.flags & OPS_FAST_MATH) ||
           (product->b.dtype == OPS_I8 && product->a.dtype != OPS_F32);
}

/* Keeps count indices of one of the output's axes, from first on. */
void opsi_cuda_slice(struct product *product, int axis, int64_t first, int64_t count);

/* Runs the product on cuBLAS, staging what that cannot take well, and says whether it did. */
ops_status opsi_cuda_try_vendor(const struct call *call, const struct product *product, bool *done);

#endif
