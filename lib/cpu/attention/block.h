/* One block of rows, and its way through the keys. */
#ifndef OPS_CPU_ATTENTION_BLOCK_H
#define OPS_CPU_ATTENTION_BLOCK_H

#include "cpu/attention/plan.h"
#include "dispatch/core/band.h"

struct query_block {
    const struct attention *attention;
    const struct attention_plan *plan;
    int64_t sequence, kv_head, first_row;
    int rows;
    bool has_bad_length;
    struct band band;
    int64_t first_part, end_part; /* those with keys that its rows see */
};

/* Blocks of one kv head come together, and the last queries, which see most, first. */
struct query_block opsi_query_block(const struct attention *attention, const struct attention_plan *plan,
                                    int64_t number);

/* `totals` has a summary for each row. */
void opsi_start_block(const struct query_block *block, char *totals);
void opsi_finish_block(const struct query_block *block, char *totals);

/* Takes the parts from `first` up to `end`. Their summaries are merged into the totals in scratch memory, or
 * else kept, block_rows for each part. */
void opsi_attend_parts(const struct query_block *block, int64_t first, int64_t end, char *scratch,
                       char *kept);

#endif
