/* What the host hands to the kernels for rows. Both C and device code include this. */
#ifndef OPS_CUDA_ROWS_ARGUMENTS_H
#define OPS_CUDA_ROWS_ARGUMENTS_H

#include "cuda/device/arguments.h"
#include "dispatch/core/order.h"

enum {
    MOST_THREADS = 1024,   /* in a block */
    FEW_ROWS_ELEMENTS = 8, /* per thread: so few that it also has room for their gamma and beta */
    MANY_ROWS_CHUNKS = 4,  /* per thread: more keeps more bytes in flight, and fewer threads */
    LOADS_IN_FLIGHT = 8,   /* per thread, where it loads single elements */
    REDUCE_THREADS = SUM_LANES / LOADS_IN_FLIGHT * WARP,
    TOP_K_CHUNKS = 4,              /* per thread, in flight */
    CANDIDATES_PER_THREAD = 2,     /* room in the shared memory of top k */
    CONVERTED_ELEMENTS = CHUNK / 2 /* per thread of a gather or scatter: whole chunks in either type */
};

/* An axis of any size. The divisor holds if the size is under 2^31. */
struct wide_axis {
    int64_t size;
    struct divisor by;
};

enum normaliser { SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM };

/* A team is the threads of a block that share a row: a power of two up to a warp, or whole warps. The blocks
 * of a cluster have one team each, and take a part of the same row. */
struct chunked_arguments {
    int32_t normaliser, columns, part_columns;
    uint32_t rows, teams; /* teams per block */
    struct divisor team_size;
    float epsilon, inverse_columns;
    bool constant_gamma, constant_beta;
    struct axes axes;
    struct view out, x, gamma, beta;
};

/* Here and below, a team is one warp, or a whole block of a power of two of them. On short rows it is a power
 * of two of lanes. */
struct ordered_arguments {
    int32_t normaliser, team_size;
    int64_t rows;
    double epsilon;
    struct wide_axis axis[OPS_MAX_RANK];
    struct view out, x, gamma, beta;
};

enum reduction { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN };

struct reduce_arguments {
    int32_t reduction, reduced_axes, team_size;
    bool across; /* a warp's lanes take neighbouring outputs, and not neighbouring terms */
    int64_t outputs, terms;
    int64_t part_runs; /* a power of two, so that a part is a branch of the tree of sums */
    struct wide_axis parts;
    char *totals; /* by output, then part; NULL if there is one part */
    struct wide_axis axis[OPS_MAX_RANK];
    struct view out, in[MAX_INPUTS];
    struct script script;
};

struct top_k_arguments {
    int64_t rows, k;
    int64_t part_columns; /* at least k; the last part also takes the rest of the row */
    struct wide_axis parts;
    char *finalists; /* k for each part of each row; NULL if there is one part, or they are a cluster */
    struct wide_axis axis[OPS_MAX_RANK];
    struct view indices, values, x;
};

/* For rope, gather and scatter. A unit is what one thread takes, and axis[COLUMN] counts those of a row. */
struct indexed_arguments {
    int64_t units, limit; /* an index is good from 0 to under the limit */
    struct wide_axis axis[OPS_MAX_RANK];
    struct view out, x, index;
    union {
        struct {
            int64_t out_step, x_step; /* bytes for each 1 of the index */
            bool scatters;
        } copy;
        struct {
            int64_t pairs;
            bool interleaved;
            struct view cosines, sines;
        } rope;
    };
};

#endif
