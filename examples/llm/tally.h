/* What is worked out from the logits after every token. */
#ifndef LLM_TALLY_H
#define LLM_TALLY_H

#include "decoder.h"

#include <stdio.h>

struct tally {
    struct watcher watcher;
    uint64_t digest;

    const char *path; /* to which they are written, unless it is NULL */
    FILE *stream;

    const int32_t *text; /* whose tokens are scored, unless it is NULL */
    int64_t text_length, scored;
    double surprise; /* the sum of their negative log probabilities */
};

void tally_open(struct tally *tally, const char *path);
void tally_close(struct tally *tally);

#endif
