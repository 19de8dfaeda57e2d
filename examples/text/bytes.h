/* Text with a size, since it may hold zeros: borrowed, or owned and growing. */
#ifndef EXAMPLES_TEXT_BYTES_H
#define EXAMPLES_TEXT_BYTES_H

#include "common/program.h"

#include <string.h>

struct span {
    const char *at;
    size_t size;
};

struct buffer { /* zero is empty; the owner frees `at`, which ends in a zero after any append */
    char *at;
    size_t size, capacity;
};

static inline struct span span_of(const char *string)
{
    return (struct span){string, strlen(string)};
}

static inline struct span slice(struct span text, size_t start, size_t end)
{
    return (struct span){text.at + start, end - start};
}

static inline struct span contents(const struct buffer *buffer)
{
    return (struct span){buffer->at ? buffer->at : "", buffer->size};
}

static inline void append(struct buffer *buffer, struct span text)
{
    if (!buffer->at || buffer->size + text.size >= buffer->capacity) {
        buffer->capacity = 2 * buffer->capacity + text.size + 64;
        buffer->at = resized(buffer->at, buffer->capacity, 1);
    }
    memcpy(buffer->at + buffer->size, text.at, text.size);
    buffer->size += text.size;
    buffer->at[buffer->size] = 0;
}

static inline void append_string(struct buffer *buffer, const char *string)
{
    append(buffer, span_of(string));
}

#endif
