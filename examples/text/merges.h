/* Byte-pair encoding: rules that each join two tokens into one, the earliest rule first. */
#ifndef EXAMPLES_TEXT_MERGES_H
#define EXAMPLES_TEXT_MERGES_H

#include "text/ids.h"

struct merges {
    struct merge *slots;
    size_t slot_count;
    uint32_t count;
};

/* With room for `count` rules. The owner frees `slots`. */
struct merges new_merges(size_t count);
void merges_add(struct merges *merges, int32_t left, int32_t right, int32_t joined);

/* Joins the ids from `first` on, in place, in O(n log n) time. */
void merges_apply(const struct merges *merges, struct ids *ids, size_t first);

#endif
