/* Byte-level BPE: splits text into words, and merges the bytes of each. */
#include "text/byte_level.h"
#include "text/unicode.h"

#include <stdlib.h>

/* ---- Spelling ---- */

/* A visible character of Latin-1 spells its own byte. The letters from 256 on spell the others, in order. */
static const struct {
    int32_t byte, letter, count;
} invisible[] = {{0x00, 256, 33}, {0x7f, 256 + 33, 34}, {0xad, 256 + 33 + 34, 1}};

static int32_t letter_of(int32_t byte)
{
    for (size_t i = 0; i < sizeof invisible / sizeof *invisible; i++)
        if (byte >= invisible[i].byte && byte < invisible[i].byte + invisible[i].count)
            return invisible[i].letter + byte - invisible[i].byte;
    return byte;
}

/* Or -1. */
static int32_t byte_of(int32_t letter)
{
    for (size_t i = 0; i < sizeof invisible / sizeof *invisible; i++)
        if (letter >= invisible[i].letter && letter < invisible[i].letter + invisible[i].count)
            return invisible[i].byte + letter - invisible[i].letter;
    return letter < 256 && letter_of(letter) == letter ? letter : -1;
}

static int32_t id_of_bytes(const struct tokenizer *tokenizer, struct span bytes)
{
    struct buffer spelling = {0};
    for (size_t i = 0; i < bytes.size; i++)
        append_character(&spelling, letter_of((uint8_t)bytes.at[i]));
    const int32_t id = vocabulary_find(&tokenizer->pipeline.vocabulary, contents(&spelling));
    free(spelling.at);
    return id;
}

/* ---- From text to ids ---- */

static void normalise(const struct pipeline *pipeline, struct buffer *normalised, struct span text)
{
    if (((const struct tokenizer *)pipeline)->composes)
        append_nfc(normalised, text);
    else
        append(normalised, text);
}

struct encoding {
    const struct tokenizer *tokenizer;
    struct ids *ids;
};

static void encode_word(void *encoding, struct span word)
{
    const struct tokenizer *const tokenizer = ((struct encoding *)encoding)->tokenizer;
    struct ids *const ids = ((struct encoding *)encoding)->ids;
    const int32_t whole = tokenizer->takes_whole_words ? id_of_bytes(tokenizer, word) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        append_id(ids, whole);
        return;
    }
    const size_t first = ids->count;
    for (size_t i = 0; i < word.size; i++) {
        const int32_t id = tokenizer->byte_ids[(uint8_t)word.at[i]];
        if (id != NO_TOKEN)
            append_id(ids, id);
    }
    merges_apply(&tokenizer->merges, ids, first);
}

static void encode(const struct pipeline *pipeline, struct ids *ids, struct span text)
{
    const struct tokenizer *const tokenizer = (const struct tokenizer *)pipeline;
    split(&tokenizer->splitter, text, encode_word, &(struct encoding){tokenizer, ids});
}

void tokenize(const struct tokenizer *tokenizer, struct ids *ids, const char *text, size_t size)
{
    require_utf8((struct span){text, size}, "the text");
    pipeline_run_whole(&tokenizer->pipeline, ids, (struct span){text, size});
}

void tokenize_message(const struct tokenizer *tokenizer, struct ids *ids, const char *text, size_t size,
                      bool is_first)
{
    require_utf8((struct span){text, size}, "the message");
    struct buffer turn = {0};
    append_turn(&tokenizer->chat, &turn, (struct span){text, size}, is_first);
    pipeline_run(&tokenizer->pipeline, ids, contents(&turn));
    free(turn.at);
}

/* ---- From ids to text ---- */

struct token_place {
    size_t start, size;
};

const char *token_text(const struct tokenizer *tokenizer, int32_t id, size_t *size)
{
    *size = id >= 0 && (size_t)id < tokenizer->place_count ? tokenizer->places[id].size : 0;
    return *size ? tokenizer->texts.at + tokenizer->places[id].start : "";
}

bool ends_text(const struct tokenizer *tokenizer, int32_t id)
{
    for (size_t i = 0; i < tokenizer->endings.count; i++)
        if (tokenizer->endings.at[i] == id)
            return true;
    return false;
}

/* ---- Building ---- */

struct tokenizer *new_tokenizer(void)
{
    struct tokenizer *const tokenizer = zeroed(1, sizeof *tokenizer);
    tokenizer->pipeline.normalise = normalise;
    tokenizer->pipeline.encode = encode;
    return tokenizer;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    pipeline_free(&tokenizer->pipeline);
    splitter_free(&tokenizer->splitter);
    chat_free(&tokenizer->chat);
    free(tokenizer->merges.slots);
    free(tokenizer->endings.at);
    free(tokenizer->places);
    free(tokenizer->texts.at);
    free(tokenizer);
}

void set_text(struct tokenizer *tokenizer, int32_t id, struct span text)
{
    const size_t old_count = tokenizer->place_count;
    if ((size_t)id >= old_count) {
        tokenizer->place_count = (size_t)id + old_count / 4 + 1;
        tokenizer->places = resized(tokenizer->places, tokenizer->place_count, sizeof *tokenizer->places);
        memset(tokenizer->places + old_count, 0,
               (tokenizer->place_count - old_count) * sizeof *tokenizer->places);
    }
    tokenizer->places[id] = (struct token_place){tokenizer->texts.size, text.size};
    append(&tokenizer->texts, text);
}

/* As in the package, a token with a character that spells no byte stands for its own text. */
void set_spelled_text(struct tokenizer *tokenizer, int32_t id, struct span spelling)
{
    set_text(tokenizer, id, span_of(""));
    for (size_t offset = 0; offset < spelling.size; tokenizer->places[id].size++) {
        const int32_t byte = byte_of(next_character(spelling, &offset));
        if (byte < 0) {
            set_text(tokenizer, id, spelling);
            return;
        }
        append(&tokenizer->texts, (struct span){&(char){(char)byte}, 1});
    }
}

void find_byte_ids(struct tokenizer *tokenizer, int32_t unknown)
{
    for (int byte = 0; byte < 256; byte++) {
        const int32_t id = id_of_bytes(tokenizer, (struct span){&(char){(char)byte}, 1});
        tokenizer->byte_ids[byte] = id == NO_TOKEN ? unknown : id;
    }
}

static int32_t merged_token(const struct tokenizer *tokenizer, struct span spelling, const char *path)
{
    const int32_t id = vocabulary_find(&tokenizer->pipeline.vocabulary, spelling);
    if (id == NO_TOKEN)
        fail("%s: merge %u needs '%.*s', which the vocabulary lacks", path, (unsigned)tokenizer->merges.count,
             (int)spelling.size, spelling.at);
    return id;
}

void add_merge(struct tokenizer *tokenizer, struct span left, struct span right, const char *path)
{
    const int32_t left_id = merged_token(tokenizer, left, path),
                  right_id = merged_token(tokenizer, right, path);
    struct buffer joined = {0};
    append(&joined, left);
    append(&joined, right);
    merges_add(&tokenizer->merges, left_id, right_id, merged_token(tokenizer, contents(&joined), path));
    free(joined.at);
}

void add_merge_line(struct tokenizer *tokenizer, struct span line, const char *path)
{
    const char *const space = memchr(line.at, ' ', line.size);
    if (!space)
        fail("%s: merge %u is not two tokens", path, (unsigned)tokenizer->merges.count);
    const size_t middle = (size_t)(space - line.at);
    add_merge(tokenizer, slice(line, 0, middle), slice(line, middle + 1, line.size), path);
}

void add_ending(struct tokenizer *tokenizer, const char *token)
{
    struct ids ids = {0};
    require_utf8(span_of(token), "the model's ending token");
    pipeline_run(&tokenizer->pipeline, &ids, span_of(token));
    if (ids.count == 1)
        append_id(&tokenizer->endings, ids.at[0]);
    free(ids.at);
}

/* Early files of Llama 3 do not list the end of a turn among their endings. */
void set_chat_template(struct tokenizer *tokenizer, struct span template)
{
    tokenizer->chat = recognise_chat(template);
    add_ending(tokenizer, end_of_turn(&tokenizer->chat));
}
