/* Finds the added tokens in a text, and hands what lies between them to a tokenizer. */
#include "text/pipeline.h"

#include "text/unicode.h"

#include <stdlib.h>

static void add_to(struct added_tokens *tokens, struct span text, struct added_token token)
{
    if (!text.size)
        return;
    const size_t index = tokens->indices.count;
    tokens->at = resized(tokens->at, index + 1, sizeof token);
    tokens->at[index] = token;
    tokens->starts_one[(uint8_t)text.at[0]] = true;
    vocabulary_add(&tokens->indices, text, (int32_t)index);
}

void pipeline_add_token(struct pipeline *pipeline, struct span text, struct added_token token)
{
    if (token.is_normalised) {
        struct buffer normalised = {0};
        pipeline->normalise(pipeline, &normalised, text);
        add_to(&pipeline->normalised_tokens, contents(&normalised), token);
        free(normalised.at);
    } else {
        add_to(&pipeline->raw_tokens, text, token);
    }
}

void pipeline_free(struct pipeline *pipeline)
{
    vocabulary_free(&pipeline->vocabulary);
    vocabulary_free(&pipeline->raw_tokens.indices);
    vocabulary_free(&pipeline->normalised_tokens.indices);
    free(pipeline->raw_tokens.at);
    free(pipeline->normalised_tokens.at);
    free(pipeline->before.at);
    free(pipeline->after.at);
}

/* The leftmost token wins, and then the longest. */
static void cut_at_tokens(const struct pipeline *pipeline, struct ids *ids, struct span text,
                          const struct added_tokens *tokens,
                          void (*between)(const struct pipeline *, struct ids *, struct span))
{
    size_t done = 0;
    for (size_t offset = 0; offset < text.size;) {
        size_t size = 0;
        const int32_t index =
            tokens->starts_one[(uint8_t)text.at[offset]]
                ? vocabulary_find_start(&tokens->indices, slice(text, offset, text.size), 1, &size)
                : NO_TOKEN;
        if (index == NO_TOKEN) {
            offset++;
            continue;
        }
        const struct added_token token = tokens->at[index];
        if (done < offset) {
            const struct span before = slice(text, done, offset);
            between(pipeline, ids, token.strips_left ? without_trailing(before, is_white_space) : before);
        }
        append_id(ids, token.id);
        done = offset += size;
        if (token.strips_right)
            done = text.size - without_leading(slice(text, offset, text.size), is_white_space).size;
    }
    between(pipeline, ids, slice(text, done, text.size));
}

static void normalise_and_encode(const struct pipeline *pipeline, struct ids *ids, struct span text)
{
    struct buffer normalised = {0};
    pipeline->normalise(pipeline, &normalised, text);
    cut_at_tokens(pipeline, ids, contents(&normalised), &pipeline->normalised_tokens, pipeline->encode);
    free(normalised.at);
}

void pipeline_run(const struct pipeline *pipeline, struct ids *ids, struct span text)
{
    cut_at_tokens(pipeline, ids, text, &pipeline->raw_tokens, normalise_and_encode);
}

static void append_all(struct ids *ids, const struct ids *more)
{
    for (size_t i = 0; i < more->count; i++)
        append_id(ids, more->at[i]);
}

void pipeline_run_whole(const struct pipeline *pipeline, struct ids *ids, struct span text)
{
    append_all(ids, &pipeline->before);
    pipeline_run(pipeline, ids, text);
    append_all(ids, &pipeline->after);
}
