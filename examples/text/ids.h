/* A list of token ids that grows. */
#ifndef EXAMPLES_TEXT_IDS_H
#define EXAMPLES_TEXT_IDS_H

#include "common/program.h"

struct ids { /* zero is an empty list; the owner frees `at` */
    int32_t *at;
    size_t count, capacity;
};

static inline void append_id(struct ids *ids, int32_t id)
{
    if (ids->count == ids->capacity) {
        ids->capacity = 2 * ids->capacity + 64;
        ids->at = resized(ids->at, ids->capacity, sizeof *ids->at);
    }
    ids->at[ids->count++] = id;
}

#endif
