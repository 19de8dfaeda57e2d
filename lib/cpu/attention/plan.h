/* How attention is cut up, and where a thread keeps what. Nothing here depends on the number of keys.
 *
 * The rows of one kv head in one sequence are its queries in order, each with all the heads of its group.
 * They are cut into blocks, which a thread takes through the keys part by part, and a block into tiles. */
#ifndef OPS_CPU_ATTENTION_PLAN_H
#define OPS_CPU_ATTENTION_PLAN_H

#include "cpu/attention/kernels/contract.h"
#include "cpu/cpu.h"

struct attention_plan {
    const struct kernel_set *set;
    const struct kernels *kernels;
    int64_t group, rows;       /* of a kv head: its heads, and their queries */
    int64_t head_blocks;       /* of a kv head */
    int64_t blocks;            /* in all */
    int block_rows, tile_rows; /* at most */
    bool staged;               /* each part is copied for the block's tiles to share */
    bool on_stack;             /* else the threads' scratch memory comes first in the workspace */
    enum fetch_order fetches;
    int query_pitch, summary_pitch;

    /* Offsets in scratch memory, which starts with the piece. */
    struct {
        int scores, summaries, queries, totals, keys, values, end;
    } at;
};

/* The workspace's size is that from a cache line on. */
void opsi_plan_attention(struct attention_plan *plan, const struct cpu *cpu,
                         const struct attention *attention, size_t workspace);

#endif
