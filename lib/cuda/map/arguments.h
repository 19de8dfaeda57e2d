/* What the host hands to the map kernels. Both C and device code include this. */
#ifndef OPS_CUDA_MAP_ARGUMENTS_H
#define OPS_CUDA_MAP_ARGUMENTS_H

#include "cuda/device/arguments.h"

enum {
    STRIDED_ELEMENTS = 4, /* per thread */
    CHANNEL_ROWS = 8,     /* per thread: how often it reuses the channel values that it has fetched */
    STREAM_WARPS = 4,     /* per block, so that a multiprocessor fills up in small steps */
    STREAM_THREADS = STREAM_WARPS * WARP,
    SHORT_SEGMENT = 8 * WARP, /* elements per warp: more spreads the cost of decoding a step, */
    LONG_SEGMENT = 16 * WARP, /* and fewer ends sooner and wastes less on a short row */
    DECODED_SEGMENT = 32 * WARP
};

/* Where a slot lies in a warp's shared memory. */
struct place {
    uint32_t offset, dtype;
};

struct map_arguments {
    struct axes axes;
    uint32_t count;           /* of what a thread or a warp takes: elements, blocks or segments */
    uint32_t block_shift;     /* the first axis counts blocks of two to this power of elements */
    uint32_t warp_bytes;      /* of shared memory */
    uint32_t copies_integers; /* and so runs no script */
    struct divisor segments;  /* per row */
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

#endif
