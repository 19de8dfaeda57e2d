/* Feeds tokens to a model, and chooses the next. */
#ifndef LLM_DECODER_H
#define LLM_DECODER_H

#include "model.h"

/* Gets the logits that follow the token at a place, on the host. */
struct watcher {
    void (*watch)(struct watcher *watcher, const float *logits, int64_t vocabulary, int64_t place);
};

struct sampling {
    double temperature; /* 0 takes the likeliest */
    int64_t top_k;      /* 0 for all */
    uint64_t seed;
};

struct decoder {
    struct model *model;
    struct sampling sampling;
    struct watcher *watcher; /* may be NULL */
    int64_t length;          /* of the text in the cache; lowering it forgets the rest */

    ops_graph *graph; /* the latest, for so many tokens */
    int64_t count, wanted;

    ops_tensor logits, earlier_logits;
    ops_tensor candidates; /* downloaded in one piece: the top k logits, and then their ids */
    void *on_host;         /* room for whichever is on its way */
};

void decoder_open(struct decoder *decoder, struct model *model, struct sampling sampling,
                  struct watcher *watcher);
void decoder_close(struct decoder *decoder);

/* They must fit the context. */
void feed(struct decoder *decoder, const int32_t *ids, size_t count);
/* After a feed. */
int32_t choose(struct decoder *decoder);

#endif
