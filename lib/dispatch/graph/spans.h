/* The memory that a problem touches. Each operand counts as all the bytes from its first to its last, so
 * views that only interleave seem to meet: the side on which it is safe to err, when calls are to be fused.
 */
#ifndef OPS_DISPATCH_GRAPH_SPANS_H
#define OPS_DISPATCH_GRAPH_SPANS_H

#include "dispatch/core/backend.h"

struct span {
    uintptr_t begin, end;
};

static inline bool meet(struct span first, struct span second)
{
    return first.begin < second.end && second.begin < first.end;
}

struct span opsi_span_of(const struct operand *operand, const int64_t shape[OPS_MAX_RANK]);

/* Of one of a map's operands. */
struct span opsi_span_in(const struct map *map, const struct operand *operand);

/* Whether the span meets a product's factors or addend. */
bool opsi_feeds_product(const ops_handle *handle, const struct product *product, struct span span);

/* The same for a problem that is a product or a convolution. */
bool opsi_feeds_sums(const ops_handle *handle, const struct problem *problem, struct span span);

/* Of its `out`. Top k also writes its values, which the second function counts. */
struct span opsi_output_of(const struct problem *problem);
bool opsi_writes(const struct problem *problem, struct span span);

/* What a problem does with what a span held before. */
enum fate { IGNORED, OVERWRITTEN /* wholly, and unread */, NEEDED /* or it may be */ };
enum fate opsi_fate_in(const ops_handle *handle, const struct problem *problem, struct span span);

#endif
