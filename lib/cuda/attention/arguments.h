/* What the host hands to the attention kernels. Both C and device code include this.
 *
 * The heads that share a key-value head are one matrix, whose row r is query r / group of the group's head
 * r % group. So a key is read once for its whole group. A task is a tile of those rows, in one sequence. */
#ifndef OPS_CUDA_ATTENTION_ARGUMENTS_H
#define OPS_CUDA_ATTENTION_ARGUMENTS_H

#include "cuda/device/arguments.h"
#include "dispatch/core/order.h"

enum {
    /* The parts kernel takes a head in slices of this many bytes, and a warp takes a run of keys. */
    SLICE_BYTES = 128,
    SLICE_ELEMENTS = SLICE_BYTES / 2, /* at most */
    PART_WARPS = KEY_PART / KEY_RUN,

    MERGE_THREADS = 128,

    FLASH_THREADS = 128,
    FLASH_STAGES = 2,
    FLASH_ROWS = FLASH_THREADS / WARP * 16 /* a kernel with more takes only plain scores */
};

/* Strides are in bytes. */
struct heads {
    char *data;
    int32_t dtype;
    int64_t stride[SEQUENCE + 1];
};

struct entries {
    const char *data; /* NULL if absent */
    int32_t dtype;
    int64_t stride;
};

struct attention_arguments {
    struct heads out, q, k, v, bias;
    struct entries lengths, starts, sinks;
    int64_t queries, keys, window;
    int64_t group, kv_heads, rows, tiles; /* the last two in one such matrix */
    int64_t first_task;                   /* of this launch */
    double scale, soft_cap;
    int32_t size, value_size, tile_rows;
    bool causal;
    bool plain; /* a score is its product times a scale that keeps the order */

    /* The rest is for the parts kernel, whose grid's y shares out the parts, and for the merge. */
    bool k_in_chunks, v_in_chunks;
    bool slot_per_part; /* else one for each block that has any part */
    int32_t stages, slots;
    float *
        partials; /* NULL, or [task][slot][value_size + 2][tile_rows]: the values, highest score and weight */
};

#endif
