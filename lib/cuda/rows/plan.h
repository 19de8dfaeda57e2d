/* The plan of a problem on rows, and what its planners share. */
#ifndef OPS_CUDA_ROWS_PLAN_H
#define OPS_CUDA_ROWS_PLAN_H

#include "cuda/rows/arguments.h"
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/layout.h"

/* Both launches take the same arguments. */
struct rows_plan {
    struct launch first, second; /* the second joins parts, and has no kernel if there is only one */
    ops_workspace used;
    union {
        struct chunked_arguments chunked;
        struct ordered_arguments ordered;
        struct reduce_arguments reduce;
        struct top_k_arguments top_k;
        struct indexed_arguments indexed;
    } arguments;
};

/* Each gets a plan with no second launch, that uses no workspace. */
void opsi_cuda_plan_normalise(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan);
void opsi_cuda_plan_reduce(const struct call *call, const struct rows *rows, struct rows_plan *plan);
void opsi_cuda_plan_top_k(const struct call *call, const struct rows *rows, struct rows_plan *plan);
void opsi_cuda_plan_rope(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan);
void opsi_cuda_plan_indexed_copy(const struct rows *rows, struct rows_plan *plan);

static inline int64_t row_count(const struct map *map)
{
    return size_of_axes(map, ROW, map->rank);
}

/* The least that is no smaller than count. */
static inline int64_t power_of_two_from(int64_t count)
{
    return count <= 1 ? 1 : 2 * power_of_two_below(count);
}

/* A block of a power of two of warps, with so many threads if it can. */
static inline int64_t block_of(int64_t threads)
{
    return power_of_two_from(larger(WARP, smaller(threads, MOST_THREADS)));
}

static inline struct wide_axis wide_axis_of(int64_t size)
{
    return (struct wide_axis){size, divisor_of(larger(1, smaller(size, INT32_MAX)))};
}

static inline void set_wide_axes(struct wide_axis axes[OPS_MAX_RANK], const struct map *map)
{
    for (int axis = 0; axis < map->rank; axis++)
        axes[axis] = wide_axis_of(map->shape[axis]);
}

/* For kernels whose blocks go on to more jobs if the grid is too small. */
static inline struct launch launch_over(const struct kernel *kernel, int64_t jobs, int64_t jobs_per_block,
                                        int64_t threads)
{
    return (struct launch){.kernel = kernel,
                           .blocks = smaller(divide_up(jobs, jobs_per_block), INDEX_LIMIT),
                           .block_rows = 1,
                           .threads = threads};
}

static inline const struct kernel *by_type(int32_t dtype, const struct kernel *f32, const struct kernel *f16,
                                           const struct kernel *bf16)
{
    return dtype == OPS_F32 ? f32 : dtype == OPS_F16 ? f16 : bf16;
}

#define KERNEL_FOR_TYPE(name, dtype) \
    by_type(dtype, KERNEL_NAMED(name##_f32), KERNEL_NAMED(name##_f16), KERNEL_NAMED(name##_bf16))
#define KERNEL_FOR_PRECISION(name, is_f64) ((is_f64) ? KERNEL_NAMED(name##_f64) : KERNEL_NAMED(name##_f32))

#endif
