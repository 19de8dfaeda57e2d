/* What the host hands to the product kernels. Both C and device code include this. */
#ifndef OPS_CUDA_PRODUCT_ARGUMENTS_H
#define OPS_CUDA_PRODUCT_ARGUMENTS_H

#include "cuda/device/arguments.h"

enum {
    MAX_GEMV_WARPS = 16, /* per block */
    MAX_GEMV_THREADS = MAX_GEMV_WARPS * WARP,
    MAX_QUANTISED_WARPS = BLOCK_THREADS / WARP,
    OUTPUT_ROW_STEP = 8, /* between the outputs of one thread of those two kinds of kernel */
    SLAB_COLUMNS = 16, /* what a warp takes of quantised weights at a time: one tensor instruction's side, */
    SLAB_BLOCKS = 8,   /* by the fewest blocks that make whole chunks */
    ORDERED_RUN = 256  /* of k: the length that OPS_REPRODUCIBLE fixes */
};

/* A factor is seen as lines that run along k: the rows of a, the columns of b. */
enum { ALONG_K, NEXT_LINE };

struct factor {
    struct view view;
    bool across;    /* shared memory holds it k-major, because that is how it lies in global memory */
    bool chunked;   /* contiguous, aligned and of the kernel's type: it can be copied without a look at it */
    uint32_t bytes; /* of shared memory in each stage */
};

/* What an epilogue has to decide, in one register. An absent operand has type 0. */
struct epilogue {
    uint32_t out_type : 4, addend_type : 4, extra_type : 4;
    /* merge(activation(x0), x1) is nearly every expression, and skips the script. OP_COPY stands for neither.
     */
    uint32_t activation : 6, merge : 6;
    uint32_t scripted : 1;
};

union scale { /* alpha and beta */
    float f32[2];
    double f64[2];
};

/* The first `wider` tiles have `widening` more columns than the rest. */
struct column_tiles {
    struct divisor count;
    uint32_t columns, wider, widening;
};

/* How the output is shared among blocks, and how much of k each has in flight. */
struct tiling {
    int32_t stages;
    struct divisor row_tiles;
    struct column_tiles column_tiles;
};

/* Kernels that decode any format copy each line of weights to shared memory a segment at a time, in the whole
 * chunks that it touches. */
struct segments {
    const char *end;              /* of the last line */
    uint32_t line, segment, slot; /* bytes; a slot holds a segment */
};

enum { MOST_GROUP_BYTES = 34 }; /* of any format */

/* The decoding gemm. Its paddings spread rows over the banks. */
enum {
    WARP_COLUMNS = 32,
    STAGE_DEPTH = 256,
    STAGE_PITCH = 2 * STAGE_DEPTH + 2 * CHUNK, /* bytes of a row of a */
    SUMS_PADDING = 4,                          /* floats after a row of sums */
    MOST_PAIRED_ROWS = 64                      /* with which a multiprocessor has registers for two blocks */
};

struct product_arguments {
    int64_t m, n, k;
    bool early;     /* b may be read while earlier kernels still run */
    bool may_round; /* under OPS_FAST_MATH */
    uint8_t grain;  /* of quantised weights: the widest copy, in bytes, that every line consists of */
    struct tiling tiling;
    struct factor a, b;
    struct segments segments;
    union scale scale;
    struct epilogue epilogue;
    struct axes axes;
    struct view out, in[MAX_INPUTS];
    struct script script;
};

/* A view with no batch axes. */
struct plane {
    char *data;
    int32_t dtype;
    int64_t stride[FIRST_BATCH];
};

/* Bytes that a kernel asks into L2 while earlier ones still run: each warp in turn takes a share. */
struct lookahead {
    const char *start;
    uint32_t bytes, share; /* whole chunks */
};

/* The gemv kernels end sooner than the host can launch them, and a launch with more than 512 bytes of
 * arguments costs it a fifth more. So they have room only for a short script. */
enum { GEMV_STEPS = 12, GEMV_CONSTANTS = 10, GEMV_BYTES = 512 };

struct gemv_arguments {
    int64_t m, n, k;
    bool early;
    struct epilogue epilogue;
    union scale scale;
    struct lookahead ahead;
    struct plane a, b, out, in[MAX_INPUTS];
    struct {
        int32_t length, inputs;
        struct step step[GEMV_STEPS];
        struct {
            float f32[GEMV_CONSTANTS];
        } constant;
    } script;
};

/* ---- Bundles; see dispatch/core/bundle.h ---- */

enum { BUNDLE_BRANCHES = 3, NORM_DEPTH = 256 /* a warp's share of a norm */ };

/* Early ones have indices and tables that may be read while earlier kernels still run. */
enum tails { NO_TAILS, EARLY_TAILS, LATE_TAILS };

/* A norm of one row. The data of gamma and beta may be NULL. */
struct norm_arguments {
    struct row {
        char *data;
        int32_t dtype;
    } x, gamma, beta; /* there is no norm if x has no data */
    bool centres;
    float epsilon, inverse_k;
};

/* A rope or a scatter, or neither if out has no data. */
struct tail_arguments {
    struct by_head {
        char *data;
        int32_t dtype;
        int64_t stride[HEAD + 1];
    } out, index;
    struct divisor head_size;
    int64_t limit; /* an index is good from 0 to under this */
};

/* A block takes pairs of outputs, whose threads can meet. The second of a pair lies `distance` columns after
 * the first, or else in the same column of the next branch, which reads this one. */
struct branch_arguments {
    struct gemv_arguments product;
    bool feeds_next;
    uint8_t tails;
    struct divisor distance;
    struct tail_arguments rope, scatter;
    struct plane cosines, sines;
    int64_t table_step; /* of the scatter, in bytes for each 1 of the index */
    struct segments segments;
};

/* The integer gemv: a block has so many pairs of columns, and deals them to its warps in items. */
struct dealing {
    uint32_t pairs, stages;
    struct divisor segments;
    uint32_t row_bytes, sums, rings; /* shared memory: each row of a, and where the other two start */
};

enum {
    UNIT = 256, /* a lane's weights */
    UNIT_GROUPS = UNIT / 32,
    ITEM_COLUMNS = 8, /* a warp's */
    ITEM_UNITS = 32 / ITEM_COLUMNS,
    QUANTISED_UNIT_BYTES = 400, /* of a in int8, with its scales and sums */
    NORM_UNITS = 2              /* of a warp, at most */
};

struct bundle_arguments {
    uint32_t first_block[BUNDLE_BRANCHES]; /* a branch that reads the one before has no blocks of its own */
    bool early;                            /* for every b, and gamma */
    struct norm_arguments norm;
    struct dealing dealing;
    struct branch_arguments branch[BUNDLE_BRANCHES];
};

#endif
