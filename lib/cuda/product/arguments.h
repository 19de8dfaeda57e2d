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

struct product_arguments {
    int64_t m, n, k;
    bool early;    /* b may be read while earlier kernels still run */
    uint8_t grain; /* of quantised weights: the widest copy, in bytes, that every line consists of */
    struct tiling tiling;
    struct factor a, b;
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

#endif
