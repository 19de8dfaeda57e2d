/* Splits text into words with a series of regular expressions. Each splits the pieces of the one before, and
 * keeps both its matches and what lies between them. */
#ifndef EXAMPLES_TEXT_SPLITTER_H
#define EXAMPLES_TEXT_SPLITTER_H

#include "text/bytes.h"

#define GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define DIGIT_PATTERN "\\p{N}"

enum { MOST_PATTERNS = 8 };

struct splitter { /* zero splits nothing */
    struct pcre2_real_code_8 *patterns[MOST_PATTERNS];
    size_t count;
};

/* The pattern is in Oniguruma's syntax, as the `tokenizers` package's are. `path` is for messages. */
void splitter_add(struct splitter *splitter, const char *pattern, const char *path);
void splitter_free(struct splitter *splitter);

/* The text is UTF-8. No word is empty. */
void split(const struct splitter *splitter, struct span text, void (*take)(void *taker, struct span word),
           void *taker);

#endif
