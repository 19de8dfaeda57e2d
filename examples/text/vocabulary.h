/* A hash table from the text of a token to a number. */
#ifndef EXAMPLES_TEXT_VOCABULARY_H
#define EXAMPLES_TEXT_VOCABULARY_H

#include "text/bytes.h"

enum { NO_TOKEN = -1 };

struct vocabulary { /* zero is empty */
    struct vocabulary_slot *slots;
    size_t count, slot_count;
    size_t longest; /* in bytes */
    struct buffer texts;
};

/* Copies the text, and replaces an earlier id of it. An empty text is left out. */
void vocabulary_add(struct vocabulary *vocabulary, struct span text, int32_t id);
/* Or NO_TOKEN. */
int32_t vocabulary_find(const struct vocabulary *vocabulary, struct span text);
/* The longest token that the text starts with, if it has at least `shortest` bytes, or NO_TOKEN. */
int32_t vocabulary_find_start(const struct vocabulary *vocabulary, struct span text, size_t shortest,
                              size_t *size);
void vocabulary_free(struct vocabulary *vocabulary);

#endif
