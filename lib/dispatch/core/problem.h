/* Contract: the problems that operators reduce to. A backend gets them validated and not empty. A problem
 * points only at tensors' elements and at static names, so it can be copied, and kept for as long as the
 * tensors are. */
#ifndef OPS_DISPATCH_CORE_PROBLEM_H
#define OPS_DISPATCH_CORE_PROBLEM_H

#include "dispatch/core/axis.h"
#include "dispatch/core/program.h"
#include "dispatch/core/types.h"

#include <stdbool.h>

struct operand {
    char *data;
    const char *name; /* as the caller knows it, for messages */
    int32_t dtype;
    bool constant;                /* no work in flight writes it */
    bool packed;                  /* in the backend's own layout, with no strides; only ever a product's b */
    int64_t stride[OPS_MAX_RANK]; /* in elements; 0 on an axis that is broadcast or of size 1 */
};

/* out = program(in[0], ..., in[count - 1]), element by element. An input shares memory with out only if it
 * is the very same view. A map on its own has its axes merged and sorted by out's strides, all positive; if
 * an input is contiguous along another axis than COLUMN, that axis is ROW.
 *
 * Quantised types occur only in a copy. OPS_I8 is an element like any other. At most one side has blocks;
 * they run along COLUMN with stride 1, and the axes are then merged but neither sorted nor made positive. */
struct map {
    int rank; /* at least 2 */
    int count;
    bool is_f64;    /* computed in f64; only in a copy do the other types mix with f64 */
    unsigned flags; /* OPS_FAST_MATH or OPS_REPRODUCIBLE */
    int64_t shape[OPS_MAX_RANK];
    struct operand out;
    struct operand in[MAX_INPUTS];
    struct program program;
};

/* A map over [batch..., m, n] whose x0 is alpha * (a b) + beta * in[0].
 *
 * in[0], the addend, is the bias (beta = 1) or out itself (gemm, gemv). When beta is 0 its data is NULL.
 * a is m by k and b is k by n, each with strides by COLUMN, ROW and batch axis. When k is 0, which also
 * stands for alpha = 0, their data is NULL and alpha is 1. Batch axes that share b are folded into m where
 * strides allow, and n is 1 only if m is 1 or the product may not be transposed.
 *
 * Only b may be quantised, and then nothing is f64. Blocks run along k, with stride 1. */
struct product {
    struct map map;
    int64_t k;
    double alpha, beta;
    struct operand a, b;
};

enum family { FAMILY_MAP, FAMILY_PRODUCT, FAMILY_COUNT };

struct problem {
    enum family family;
    union {
        struct map map;
        struct product product;
    };
};

/* Without one, out is x0. */
static inline bool has_program(const struct map *map)
{
    return map->program.length > 0;
}

static inline bool map_has_blocks(const struct map *map)
{
    return has_blocks(map->out.dtype) || (map->count > 0 && has_blocks(map->in[0].dtype));
}

/* Weights that are packed or quantised can only be b. */
static inline bool may_transpose(const struct product *product)
{
    return !product->b.packed && !is_quantised(product->b.dtype);
}

static inline void swap_sizes(int64_t *first, int64_t *second)
{
    const int64_t held = *first;
    *first = *second;
    *second = held;
}

/* How many matrices of ROW by COLUMN the map has. */
static inline int64_t batch_count(const struct map *map)
{
    int64_t count = 1;
    for (int axis = FIRST_BATCH; axis < map->rank; axis++)
        count *= map->shape[axis];
    return count;
}

/* Where an operand's part of one of those matrices starts. */
static inline char *batch_start(const struct map *map, const struct operand *operand, int64_t batch)
{
    char *start = operand->data;
    for (int axis = FIRST_BATCH; batch != 0 && start != NULL; axis++) {
        start += bytes_of(operand->dtype, batch % map->shape[axis] * operand->stride[axis]);
        batch /= map->shape[axis];
    }
    return start;
}

#endif
