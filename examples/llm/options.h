/* The command line. */
#ifndef LLM_OPTIONS_H
#define LLM_OPTIONS_H

#include "decoder.h"

struct options {
    const char *model;
    const char *prompt, *perplexity, *logits; /* each may be NULL */
    int64_t most_tokens;
    int64_t context; /* 0 for the default */
    int64_t batch;
    struct sampling sampling;
    bool raw, exact, ids, reproducible, bench;
};

enum { DEFAULT_CONTEXT = 8192 };

/* Ends the program after --help, or on a mistake. */
struct options read_options(int argc, char **argv);

#endif
