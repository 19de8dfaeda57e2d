/* What the host hands to each kernel. Both C and device code include this. */
#ifndef OPS_CUDA_KERNELS_ARGUMENTS_H
#define OPS_CUDA_KERNELS_ARGUMENTS_H

#include "dispatch/core/axis.h"
#include "dispatch/core/program.h"
#include "dispatch/core/types.h"

enum {
    WARP = 32,
    BLOCK_THREADS = 256,
    CHUNK = 16, /* bytes in the widest access that a thread can make */

    STRIDED_ELEMENTS = 4, /* per thread */
    CHANNEL_ROWS = 8,     /* per thread: how often it reuses the channel values that it has fetched */
    STREAM_WARPS = 4,     /* per block, so that a multiprocessor fills up in small steps */
    STREAM_THREADS = STREAM_WARPS * WARP,
    SHORT_SEGMENT = 8 * WARP, /* elements per warp: more spreads the cost of decoding a step, */
    LONG_SEGMENT = 16 * WARP, /* and fewer ends sooner and wastes less on a short row */
    MAX_RESIDENT_WARPS = 16,  /* per block */
    MAX_RESIDENT_THREADS = MAX_RESIDENT_WARPS * WARP,
    RESIDENT_ROW_STEP = 8, /* between the outputs of one thread */
    MAX_STAGES = 3,
    SLAB_COLUMNS = 16, /* what a warp takes of quantised weights at a time: one tensor instruction's side, */
    SLAB_BLOCKS = 8,   /* by the fewest blocks that make whole chunks */
    MAX_QUANTISED_WARPS = BLOCK_THREADS / WARP,
    DEQUANTISED_BLOCKS = 32, /* per warp */
    ORDERED_RUN = 256        /* of k: the length that OPS_REPRODUCIBLE fixes */
};

/* Divides a number under 2^31 with a multiply and a shift. */
struct divisor {
    uint32_t value, multiplier, shift;
};

struct view {
    char *data;
    int32_t dtype;
    int64_t stride[OPS_MAX_RANK]; /* in bytes */
};

/* Turns an index over the axes from some first one up to rank - 1 into coordinates. */
struct axes {
    int32_t rank;
    struct divisor size[OPS_MAX_RANK];
};

/* A program, rewritten for a machine that keeps its last result in registers. Slots number the inputs, then
 * the temporaries; the second pass of a product adds one of each to what a program can have. */
enum {
    SCRIPT_INPUTS = MAX_INPUTS + 1,
    SCRIPT_TEMPORARIES = MAX_TEMPORARIES + 1,
    SCRIPT_CONSTANTS = MAX_PARAMETERS + MAX_NUMBERS + 1,
    CONSTANT_SLOT = SCRIPT_INPUTS + SCRIPT_TEMPORARIES,
    ACCUMULATOR = 127
};

/* An opcode of scripts alone: second - first. */
enum { OP_SUBTRACT_FROM = OP_FMA + 1 };

struct step {
    uint32_t opcode : 6;
    uint32_t first : 7, second : 7, third : 7;
    uint32_t target : 5; /* a temporary that also gets the result, or 0 */
};

struct script {
    int32_t length;
    int32_t inputs;
    struct step step[MAX_INSTRUCTIONS + 1];
    union {
        float f32[SCRIPT_CONSTANTS];
        double f64[SCRIPT_CONSTANTS];
    } constant;
};

/* Where a slot lies in a warp's shared memory. */
struct place {
    uint32_t offset, dtype;
};

struct map_arguments {
    struct axes axes;
    uint32_t count;          /* of elements, or for the stream kernels of segments */
    uint32_t warp_bytes;     /* this and the next three are the stream kernels' */
    struct divisor segments; /* per row */
    int64_t columns;
    struct place slot[CONSTANT_SLOT];
    struct view out, in[SCRIPT_INPUTS];
    struct script script;
};

/* out = (in - shift) * scale + offset on rows of whole chunks, with element j of each in channel j / span. */
struct channel_arguments {
    char *out;
    const char *in;
    int64_t out_pitch, in_pitch, rows;
    uint32_t bands; /* a thread's rows are this many apart */
    struct divisor chunks, span;
    struct view term[AFFINE_TERMS]; /* stride[0] steps to the next channel; data is NULL if absent */
};

/* A factor is seen as lines that run along k: the rows of a, the columns of b. */
enum { ALONG_K, NEXT_LINE };

struct factor {
    struct view view;
    bool across;    /* shared memory holds it k-major, because that is how it lies in global memory */
    bool chunked;   /* contiguous, aligned and of the kernel's type: it can be copied without a look at it */
    uint8_t grain;  /* of quantised weights: the widest copy, in bytes, that every line consists of */
    uint32_t bytes; /* of shared memory in each stage */
};

/* What an epilogue has to decide, in one register. An absent operand has type 0. */
struct finish {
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

struct product_arguments {
    int64_t m, n, k;
    bool early;     /* b may be read while earlier kernels still run */
    int32_t stages; /* of a tiled kernel's ring */
    struct divisor row_tiles, column_tiles;
    uint32_t columns, wider_tiles,
        widening; /* the first wider_tiles have widening more columns than the rest */
    struct factor a, b;
    union scale scale;
    struct finish finish;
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

/* The resident kernels end sooner than the host can launch them, and a launch with more than 512 bytes of
 * arguments costs it a fifth more. So they have room only for a short script. */
enum { BRIEF_STEPS = 12, BRIEF_CONSTANTS = 10, BRIEF_BYTES = 512 };

struct brief_arguments {
    int64_t m, n, k;
    bool early;
    struct finish finish;
    union scale scale;
    struct lookahead ahead;
    struct plane a, b, out, in[MAX_INPUTS];
    struct {
        int32_t length, inputs;
        struct step step[BRIEF_STEPS];
        struct {
            float f32[BRIEF_CONSTANTS];
        } constant;
    } script;
};

#endif
