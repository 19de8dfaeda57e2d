/* Contract: the problems that operators reduce to. A backend gets them validated and not empty. A problem
 * points only at tensors' elements and at static names, so it can be copied, and kept for as long as the
 * tensors are. */
#ifndef OPS_DISPATCH_CORE_PROBLEM_H
#define OPS_DISPATCH_CORE_PROBLEM_H

#include "dispatch/core/axis.h"
#include "dispatch/core/program.h"
#include "dispatch/core/types.h"
#include "dispatch/core/window.h"

#include <stdbool.h>

struct operand {
    char *data;
    const char *name; /* as the caller knows it, for messages */
    int32_t dtype;
    bool constant; /* no work in flight writes it */
    bool packed;   /* in the backend's own layout, with no strides; weights, filters or a gather's table */
    int64_t stride[OPS_MAX_RANK]; /* in elements; 0 on an axis that is broadcast or of size 1 */
};

/* out = program(in[0], ..., in[count - 1]), element by element. An input shares memory with out only if it
 * is the very same view. A map on its own has its axes merged and sorted by out's strides, all positive; if
 * an input is contiguous along another axis than COLUMN, that axis is ROW.
 *
 * Integers are computed as reals, and stored to nearest even, saturated, with NaN as 0; but a copy from one
 * integer type to another is exact, or saturates. Blocks occur only in a copy, and on one side. They run
 * along COLUMN with stride 1, and the axes are then merged but neither sorted nor made positive. */
struct map {
    int rank; /* at least 2 */
    int count;
    bool is_f64;    /* computed in f64; only in a copy do narrower floats mix with f64 */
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

enum row_operation {
    /* out = the sum, mean, maximum or minimum of program(in...) over the first reduced_axes axes, on which
     * out has stride 0. Those keep the caller's order, in which OPS_REPRODUCIBLE counts the terms. If there
     * are no terms, there is one such axis, of size 0, and no input may be read. Inputs may be integers. */
    ROW_SUM,
    ROW_MEAN,
    ROW_MAX,
    ROW_MIN,

    /* out = f(in[ROW_X]), which may be the very same view. A norm has in[ROW_GAMMA] and in[ROW_BETA] too,
     * whose data is NULL if they are absent. */
    ROW_SOFTMAX,
    ROW_LOG_SOFTMAX,
    ROW_RMS_NORM,
    ROW_LAYER_NORM,

    /* out holds the indices, and like top.values has top.k columns. The data of top.values may be NULL. */
    ROW_TOP_K,

    /* In the rest, in[ROW_INDEX] has one index for each row. A bad one is possible, and must touch no other
     * memory: its row becomes NaN, or 0 in an integer type, and a scatter skips it. */

    /* out = in[ROW_X] turned, which may be the very same view. The tables have strides by COLUMN and ROW. */
    ROW_ROPE,

    /* Copies, with the conversions of a map's copy. The table is in[ROW_X] for a gather, and out for a
     * scatter; a row's index times table.stride is added to its offset. Only a gather's table may have
     * blocks. If it is packed, it is as a product's b of shape[COLUMN] by table.count. */
    ROW_GATHER,
    ROW_SCATTER
};
enum { ROW_X, ROW_GAMMA, ROW_BETA, ROW_INDEX = 1 };

/* Work that goes along COLUMN, one row at a time. The map has the shape and the operands. Its other axes are
 * merged, but not sorted, and any stride may be negative. */
struct rows {
    struct map map;
    enum row_operation operation;
    union {
        int reduced_axes; /* at least 1 */
        double epsilon;
        struct {
            int64_t k;
            struct operand values;
        } top;
        struct {
            int64_t places, pairs;
            bool interleaved;
            struct operand cosines, sines;
        } rope;
        struct {
            int64_t count, stride;
        } table;
    };
};

enum { MOST_HEAD_SIZE = 512 };

/* out, q, k, v and bias have strides by COLUMN, ROW, HEAD and SEQUENCE; the three vectors by COLUMN. The data
 * of an absent operand is NULL. keys and size may be 0. A length outside 0 to keys is possible, and makes its
 * sequence NaN. band.h says which keys a query sees. */
struct attention {
    bool is_f64, causal;
    unsigned flags; /* OPS_FAST_MATH or OPS_REPRODUCIBLE */
    int64_t sequences, heads, kv_heads, queries, keys;
    int size, value_size;
    int64_t window;         /* 0 for none */
    double scale, soft_cap; /* the cap is 0 for none */
    struct operand out, q, k, v, bias, lengths, starts, sinks;
};

/* A product whose rows of a are the windows of x, which k goes through by rows, then taps, then channels. Its
 * map has all CONV_AXES, unmerged. a is x, with strides on the same axes; its data is NULL if it is empty. b
 * is the filters, with strides by COLUMN for a filter, ROW for a channel and CHANNEL_GROUP. Nothing has
 * blocks.
 *
 * A pool has no b, addend or program, and one group with all the channels. Each of its windows holds an
 * element of x. */
struct conv {
    struct product product;
    int64_t channels; /* of x, in one group */
    struct window_axis across, down;
    ops_reduction pool; /* 0 for a convolution */
    bool counts_padding;
};

enum family { FAMILY_MAP, FAMILY_PRODUCT, FAMILY_ROWS, FAMILY_ATTENTION, FAMILY_CONV, FAMILY_COUNT };

struct problem {
    enum family family;
    union {
        struct map map;
        struct product product;
        struct rows rows;
        struct attention attention;
        struct conv conv;
    };
};

static inline bool is_reduction(enum row_operation operation)
{
    return operation <= ROW_MIN;
}

/* An element of I32 or I64, by its offset. */
static inline int64_t index_at(const struct operand *indices, int64_t offset)
{
    return indices->dtype == OPS_I32 ? ((const int32_t *)indices->data)[offset]
                                     : ((const int64_t *)indices->data)[offset];
}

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

static inline int64_t size_of_axes(const struct map *map, int first, int end)
{
    int64_t size = 1;
    for (int axis = first; axis < end; axis++)
        size *= map->shape[axis];
    return size;
}

/* How many matrices of ROW by COLUMN the map has. */
static inline int64_t batch_count(const struct map *map)
{
    return size_of_axes(map, FIRST_BATCH, map->rank);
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
