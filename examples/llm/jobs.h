/* What the program can be asked to do. */
#ifndef LLM_JOBS_H
#define LLM_JOBS_H

#include "options.h"
#include "tally.h"
#include "text/tokenizer.h"

/* Replies to the prompt, or else to each line of standard input. */
void converse(struct decoder *decoder, const struct tokenizer *tokenizer, const struct options *options);

/* The tally is the decoder's watcher. */
void print_perplexity(struct decoder *decoder, struct tally *tally, const struct tokenizer *tokenizer,
                      const char *path);

enum { BENCH_CONTEXT = 4608 };
void print_times(struct decoder *decoder);

#endif
