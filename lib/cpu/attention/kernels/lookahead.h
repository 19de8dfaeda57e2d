/* Prefetching for keys and values that are read where they lie. While a part's keys are scored its values are
 * fetched, and while those are summed the next part's keys, each as fast as the other is used up. So the
 * memory is always busy, and is read in order whatever the order of the arithmetic.
 *
 * Parameters: a vocabulary. */
#ifndef OPS_CPU_ATTENTION_KERNELS_LOOKAHEAD_H
#define OPS_CPU_ATTENTION_KERNELS_LOOKAHEAD_H

#include "cpu/attention/kernels/contract.h"
#include "cpu/elements/storage.h"

/* Unless the processor follows a stream well by itself, one does not keep enough misses in flight. */
enum { LOOKAHEAD_STREAMS = 4 };

/* Addresses are integers, since they may leave the tensor. `at` is 0 for nothing to fetch. */
struct lookahead {
    uintptr_t at, row_end, row_bytes, pitch, spread;
};

VECTOR_FN struct lookahead lookahead_over(struct view rows, struct key_range range, int columns,
                                          enum fetch_order order)
{
    if (LANES == 1 || order == FETCH_NOTHING || rows.column_step != dtype_size(rows.dtype))
        return (struct lookahead){0};
    const uintptr_t pitch = (uintptr_t)rows.row_step,
                    at = (uintptr_t)rows.data + (uintptr_t)range.first * pitch;
    const uintptr_t row_bytes = (uintptr_t)(columns * rows.column_step);
    if (order == FETCH_NEIGHBOURS)
        return (struct lookahead){at, at + row_bytes, row_bytes, LOOKAHEAD_STREAMS * pitch, pitch};
    const uintptr_t spread = (uintptr_t)(range.end - range.first) / LOOKAHEAD_STREAMS * pitch;
    return (struct lookahead){at, at + row_bytes, row_bytes, pitch, spread};
}

/* `bytes` is a constant. They go to the second-level cache, as a part is too large for the first. */
VECTOR_FN void look_ahead(struct lookahead *ahead, int bytes)
{
    if (LANES == 1 || ahead->at == 0)
        return;
    const int share = bytes / LOOKAHEAD_STREAMS;
    for (int done = 0; done < share; done += CACHE_LINE) {
        UNROLL
        for (uintptr_t stream = 0; stream < LOOKAHEAD_STREAMS; stream++)
            __builtin_prefetch((const void *)(ahead->at + stream * ahead->spread), 0, 2);
        ahead->at += (uintptr_t)smaller(share, CACHE_LINE);
        if (ahead->at >= ahead->row_end) {
            ahead->at += ahead->pitch - ahead->row_bytes;
            ahead->row_end += ahead->pitch;
        }
    }
}

#endif
