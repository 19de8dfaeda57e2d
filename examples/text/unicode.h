/* The characters of UTF-8 text, and its normal forms. */
#ifndef EXAMPLES_TEXT_UNICODE_H
#define EXAMPLES_TEXT_UNICODE_H

#include "text/bytes.h"

#include <stdbool.h>

/* Fails with the offset of the first bad byte. The other functions take only text that has passed. */
void require_utf8(struct span text, const char *name);

/* Returns the character at *offset, and moves past it. */
int32_t next_character(struct span text, size_t *offset);
/* Returns the character before *offset, and moves to its start. */
int32_t previous_character(struct span text, size_t *offset);
void append_character(struct buffer *buffer, int32_t character);

/* Unicode's White_Space property. */
bool is_white_space(int32_t character);

struct span without_leading(struct span text, bool (*is_unwanted)(int32_t));
struct span without_trailing(struct span text, bool (*is_unwanted)(int32_t));

void append_nfd(struct buffer *buffer, struct span text);
void append_nfc(struct buffer *buffer, struct span text);

#endif
