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

    DECODE_ROWS = BLOCK_THREADS / WARP,
    DECODE_PADDING =
        4, /* floats after each row of a warp's totals: its highest score, its weight, and alignment */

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
    struct divisor group;
    int64_t kv_heads, rows, tiles; /* the last two in one such matrix */
    int64_t first_task;            /* of this launch */
    double scale, soft_cap;
    int32_t size, value_size, tile_rows;
    bool causal;
    bool early_band; /* the lengths and starts may be read while earlier kernels still run */
    bool plain;      /* a score is its product times a scale that keeps the order */

    /* Only for the parts kernel. */
    bool k_in_chunks, v_in_chunks;
    int32_t stages;

    /* The grid's y shares a task's keys out among blocks. Unless they are a cluster, they then fill slots,
     * for the merge kernel. */
    bool slot_per_part; /* else one for each block */
    int32_t slots;
    float *partials; /* NULL, or [task][row][slot][value_size + 2]: the totals, the highest score and the
                        weight */
};

#endif
