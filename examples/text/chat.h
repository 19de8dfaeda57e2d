/* Writes the turns of a chat. A template is not run, but recognised as ChatML or as Llama 3's format. */
#ifndef EXAMPLES_TEXT_CHAT_H
#define EXAMPLES_TEXT_CHAT_H

#include "text/bytes.h"

#include <stdbool.h>

struct chat { /* zero is a model with no template */
    bool has_template;
    const struct chat_format *format; /* NULL unless it was recognised */
    struct buffer opening;            /* what comes before the first message */
    struct buffer reply;              /* and after each */
};

struct chat recognise_chat(struct span template);
void chat_free(struct chat *chat);

/* The token that ends a turn, or "". */
const char *end_of_turn(const struct chat *chat);

/* The message is UTF-8. Fails if there is no format. */
void append_turn(const struct chat *chat, struct buffer *buffer, struct span message, bool is_first);

#endif
