/* Text as people save it: a byte-order mark at the start is dropped, and a line may end in CR LF. */
#ifndef EXAMPLES_COMMON_LINES_H
#define EXAMPLES_COMMON_LINES_H

#include <stdbool.h>
#include <stdio.h>

struct lines { /* the caller sets the first two, and frees the buffer */
    FILE *stream;
    const char *name;
    char *buffer;
    size_t capacity;

    const char *text; /* of the latest line, without its ending */
    size_t size, number;
    bool has_ending;
};

/* False at the end. */
bool next_line(struct lines *lines);

/* A whole file, with lines that end in LF. The caller frees it. */
char *read_text(const char *path, size_t *size);

#endif
