/* Work that is ready to be timed.
 *
 * The oracle is far too slow for work of that size. So the operands repeat a small job, the tile, along each
 * axis that nothing is summed over. The outputs then repeat the tile's, and every one of them is judged. */
#ifndef OPS_KIT_TRIAL_H
#define OPS_KIT_TRIAL_H

#include "kit/judge.h"

/* Where operands go. Their memory is never given back. */
struct site {
    const ops_context *ctx;
    void *(*take)(size_t size);
    void (*copy)(void *to, const void *from, size_t size); /* within the device; NULL goes through the host */
    size_t cold_bytes;   /* cold weights rotate over this much memory, as a real model's layers do */
    size_t alignment;    /* of each copy of the weights */
    int64_t most_copies; /* 0 for no limit */
};

/* More than the caches of any processor. */
enum { COLD_BYTES = 480 << 20 };

/* Plain memory in whole pages, for calls on a host context. */
struct site host_site(const ops_context *ctx);

/* Of the same bytes, for calls to take in turn. */
struct copies {
    char *first;
    size_t bytes, pitch;
    int64_t count;
};

/* There is one unless they are cold. The caller fills the first, and then spreads it. */
struct copies take_copies(const struct site *site, size_t bytes, bool cold);
void spread_copies(const struct site *site, const struct copies *copies);

static inline char *copy_for(const struct copies *copies, int64_t call)
{
    return copies->first + (copies->count > 1 ? (size_t)(call % copies->count) * copies->pitch : 0);
}

/* Its arrays last until arrays_release. */
struct trial {
    struct work work;
    struct job tile;
    struct answer answer; /* to the tile */
    /* May accept an output that the answer does not allow. */
    bool (*excuse)(const struct job *tile, int64_t index, double got, double wanted);

    struct site site;
    struct operands operands;
    struct copies weights;
};

/* Makes the tile and its answer, unless the library refuses the work. */
ops_status trial_plan(struct trial *trial, struct work work);
void trial_place(struct trial *trial, struct site site);

/* The operands for one of a series of calls. */
static inline const struct operands *trial_operands(struct trial *trial, int64_t call)
{
    if (trial->weights.count > 1) {
        trial->operands.in[WEIGHTS].data = copy_for(&trial->weights, call);
        if (trial->work.op->takes & TAKES_CACHE)
            trial->operands.in[WEIGHTS + 1].data = copy_for(&trial->weights, call) + trial->weights.bytes / 2;
    }
    return &trial->operands;
}

static inline void trial_call(struct trial *trial, int64_t call)
{
    must(trial->work.op->call(trial->site.ctx, &trial->work, trial_operands(trial, call)));
}

/* Makes every output NaN, has libops or a peer compute them, and counts those that are wrong. */
int64_t trial_faults(struct trial *trial, void (*call)(int64_t number));

#endif
