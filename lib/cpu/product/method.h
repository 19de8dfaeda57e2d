/* A method is which kernel multiplies a product, and how the operands get to it. It decides the order of the
 * arithmetic, and no number of threads or size of workspace changes that order. */
#ifndef OPS_CPU_PRODUCT_METHOD_H
#define OPS_CPU_PRODUCT_METHOD_H

#include "cpu/cpu.h"

/* What the loops cover: `batches` times, m by n sums over k. */
struct extent {
    int64_t m, n, k, batches;
    int64_t stacked; /* matrices of the problem in each, one above another; see stacked.h */
};

/* Products that share a are planned as parts of one wide output. They lie side by side, in whole panels, or
 * in layers on the same columns. */
struct placing {
    int64_t first_column, columns; /* its own, and those of the whole */
    int layers;
};

/* What the rows of a are. With windows, a b that is not packed is no matrix, so the source copies its panels.
 */
enum origin {
    MATRIX,
    WINDOWS,
    ADDRESSABLE_WINDOWS /* in pieces of reals, long enough for an addressed_row */
};

/* What every step of planning reads. */
struct facts {
    const struct kernel_set *set;
    const struct kernels *kernels;
    const struct tuning *tuning;
    const struct product *product;
    struct extent extent;
    struct placing placing;
    enum origin origin;
    int64_t weight_bytes; /* of one b */
};

/* Where the kernel finds b. */
enum access {
    ACCESS_PACKED, /* in panels made by ops_pack */
    ACCESS_COPY,   /* in a panel copied to scratch memory, once for all the rows of a region */
    ACCESS_SKINNY, /* in place, contiguous in n: a few rows of b at a time, each from end to end */
    ACCESS_SWEEP,  /* the same for one row of a, with a whole region as its panel */
    ACCESS_DOT     /* in place, contiguous in k */
};

/* How rows of a are staged. */
enum staging { STAGE_REALS, STAGE_PAIRS, STAGE_FOR_MATRIX_UNIT /* in pairs too */, STAGE_ADDRESSES };

struct method {
    enum access access;
    enum staging staging;
    int run;    /* how much of k the kernel takes in one call */
    int height; /* of a tile */
    int step;   /* how much of k it takes for each step of prefetching */

    /* The kernels for a panel where it lies, if that is possible, and for a copy. Both give the same bits. */
    tile_kernel *in_place, *on_copy;

    /* A copy is made in up to two steps: gathering a panel of codes, and converting to what a is staged as.
     */
    copy_kernel *gather, *convert;

    quantise_kernel *quantise;           /* of staged rows; NULL for none */
    const struct strip_decoder *decoder; /* for the tile */
};

/* With so few rows, a product is bound by reading b. */
enum { FEW_ROWS = 4 };

/* Up to this many rows, b is read where it lies along n. Above, copying a panel pays for itself. */
enum { MOST_SKINNY_ROWS = 64 };

/* Data of this size is gone before prefetching could pay. */
enum { SMALL_BYTES = 128 << 10 };

/* Such weights may well be in a cache, where prefetching slows a kernel that does little but load. */
static inline bool has_cached_weights(const struct facts *facts)
{
    return facts->weight_bytes <= facts->tuning->core_cache + facts->tuning->core_cache / 2;
}

static inline bool is_in_pairs(enum staging staging)
{
    return staging == STAGE_PAIRS || staging == STAGE_FOR_MATRIX_UNIT;
}

/* The bytes of a staged element. */
static inline int staged_size(const struct kernels *kernels, enum staging staging)
{
    return is_in_pairs(staging) ? 2 : kernels->real_size;
}

/* A copy may take half of a thread's scratch memory. This is what that leaves each column of a whole panel.
 */
static inline int64_t room_for_a_column(const struct kernels *kernels, int64_t scratch)
{
    return shift_down(scratch / 2, kernels->product->tile_columns);
}

/* The rows of a copy: quantised weights are written in whole quads. */
static inline int64_t copy_depth(int64_t run, int64_t k)
{
    return round_up(least(run, k), 4);
}

bool opsi_suits_matrix_unit(const struct facts *facts);

/* `scratch` is the bytes that each thread has. Copying a method just after it is made would stall. */
void opsi_choose_method(struct method *method, const struct facts *facts, int64_t scratch);

#endif
