/* What the host hands to the kernels of convolution and pooling. Both C and device code include this. */
#ifndef OPS_CUDA_CONV_ARGUMENTS_H
#define OPS_CUDA_CONV_ARGUMENTS_H

#include "cuda/product/arguments.h"
#include "dispatch/core/window.h"

enum {
    QUAD = 4,              /* neighbouring channels of a pixel, which one thread finishes together */
    CONV_SUMS_PADDING = 8, /* floats after each row of a tile's sums, which spread the rows over the banks */
    WARP_LINE_BYTES = 64,  /* of k, for each warp of a tile that shares out its depth */
    SMALL_POOL = 3,        /* the side of a window whose loads are all in flight at once */
    STEM_DEPTH = BLOCK_THREADS, /* the longest k of a stem, */
    STEM_SIDE = 15              /* and its most taps on a side */
};

/* The axes of the output and of the expression's inputs. A thread's outputs run along the first. */
enum { NEXT_CHANNEL = ROW, NEXT_PIXEL = COLUMN };

/* The way along k through a window of x, or through a filter. Steps are in bytes, and wrap where no tap can
 * use them. */
struct walk {
    struct divisor channels, taps; /* of a tap, and of a row */
    uint64_t channel_step, tap_step, row_step;
    bool in_taps; /* each chunk of k lies within one tap */
    bool chunked; /* each is an aligned one in memory, of the kernel's type */
};

/* A plain ending is clamp(silu(sum + bias) + residual), where any part may be absent. That covers
 * nearly every layer of a network, and skips the script. An operand in quads has them whole and aligned. */
struct ending {
    uint32_t is_plain : 1, has_silu : 1;
    uint32_t out_type : 4, bias_type : 4, residual_type : 4; /* 0 for one that is absent */
    uint32_t out_in_quads : 1, bias_in_quads : 1, residual_in_quads : 1;
    float low, high;
};

/* The map's pixels are merged as far as its strides allow. Its batches run on through the other pixels, and
 * then through the groups. */
struct conv_arguments {
    uint32_t m, n, k;
    bool early;        /* the filters may be read while earlier kernels still run */
    bool pixels_first; /* neighbouring threads take neighbouring pixels, and not quads */
    bool counts_padding;
    int32_t pool;
    uint32_t team_shift;  /* so many bits of a lane's number say which rows of a pool's window it takes */
    uint32_t quads;       /* of a depthwise layer or a pool, in all */
    uint32_t part;        /* of k, for each block of a cluster, */
    struct divisor share; /* and the rows of the tile that each finishes */
    uint32_t inbox;       /* where their sums arrive in shared memory */
    struct divisor row_tiles, column_tiles;
    struct divisor width, height, images; /* of the output */
    struct window_axis across, down;
    struct walk in_x, in_filters;
    struct view x, filters; /* on the axes of struct conv */
    struct ending ending;

    /* As in product_arguments */
    union scale scale;
    struct epilogue epilogue;
    struct axes axes;
    struct view out, in[MAX_INPUTS];
    struct script script;
};

/* Warps that share out the depth of a tile. Short lines are not worth adding up their sums. */
#define WARPS_DEEP_FOR(line_bytes) ((line_bytes) > 2 * WARP_LINE_BYTES ? (line_bytes) / WARP_LINE_BYTES : 1)

/* The length of a tile's ring. Turing copies nothing in the background, and has little room. */
#define STAGES_FOR(line_bytes, is_async) (!(is_async) ? 2 : (line_bytes) > 2 * WARP_LINE_BYTES ? 3 : 4)

#endif
