/* The parts of a byte-level tokenizer, for its two loaders. `path` is for messages.
 *
 * The files spell a token with one printable character for each of its bytes, as GPT-2 did: a space is Ġ. */
#ifndef EXAMPLES_TEXT_BYTE_LEVEL_H
#define EXAMPLES_TEXT_BYTE_LEVEL_H

#include "text/chat.h"
#include "text/merges.h"
#include "text/pipeline.h"
#include "text/splitter.h"
#include "text/tokenizer.h"

struct tokenizer {
    struct pipeline pipeline; /* its vocabulary is of spellings */
    bool composes;            /* to NFC */
    struct splitter splitter;
    bool takes_whole_words; /* one that is in the vocabulary skips the merges */
    int32_t byte_ids[256];  /* NO_TOKEN drops the byte */
    struct merges merges;
    struct chat chat;
    struct ids endings;

    struct token_place *places; /* in `texts`, by id */
    size_t place_count;
    struct buffer texts;
};

struct tokenizer *new_tokenizer(void);

/* What token_text gives for this id. A spelling is UTF-8. */
void set_text(struct tokenizer *tokenizer, int32_t id, struct span text);
void set_spelled_text(struct tokenizer *tokenizer, int32_t id, struct span spelling);

/* These need the whole vocabulary. `unknown` stands for the bytes that it lacks, and may be NO_TOKEN. */
void find_byte_ids(struct tokenizer *tokenizer, int32_t unknown);
void add_merge(struct tokenizer *tokenizer, struct span left, struct span right, const char *path);
/* The two spellings, with a space between. */
void add_merge_line(struct tokenizer *tokenizer, struct span line, const char *path);
/* Does nothing if there is no such token. */
void add_ending(struct tokenizer *tokenizer, const char *token);
void set_chat_template(struct tokenizer *tokenizer, struct span template);

#endif
