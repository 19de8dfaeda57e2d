/* The stages that both tokenizers share. Added tokens are cut out of the text, and the rest is normalised.
 * Then the added tokens that match normalised text are cut out, and what remains is encoded. */
#ifndef EXAMPLES_TEXT_PIPELINE_H
#define EXAMPLES_TEXT_PIPELINE_H

#include "text/ids.h"
#include "text/vocabulary.h"

#include <stdbool.h>

enum { HIGHEST_ID = (1 << 24) - 1 }; /* so that a damaged id cannot ask for a huge table */

struct added_token {
    int32_t id;
    bool is_normalised;
    bool strips_left, strips_right; /* it takes in the white space on that side */
};

struct added_tokens {
    struct vocabulary indices; /* into `at` */
    struct added_token *at;
    bool starts_one[256]; /* for each byte */
};

/* It is the first member of a tokenizer, which is how the two functions find the rest. */
struct pipeline {
    void (*normalise)(const struct pipeline *pipeline, struct buffer *normalised, struct span text);
    void (*encode)(const struct pipeline *pipeline, struct ids *ids, struct span normalised);
    struct vocabulary vocabulary;
    struct added_tokens raw_tokens, normalised_tokens;
    struct ids before, after; /* what the model expects around a whole text */
};

/* The text is UTF-8, here and below. `normalise` must be ready. */
void pipeline_add_token(struct pipeline *pipeline, struct span text, struct added_token token);
void pipeline_free(struct pipeline *pipeline);

void pipeline_run(const struct pipeline *pipeline, struct ids *ids, struct span text);
/* With `before` and `after`. */
void pipeline_run_whole(const struct pipeline *pipeline, struct ids *ids, struct span text);

#endif
