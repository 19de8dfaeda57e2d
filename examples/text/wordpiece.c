/* BERT's tokenizer: normalises, splits at white space and punctuation, and takes the longest pieces first. */
#include "text/wordpiece.h"

#include "text/tokenizer_json.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

struct wordpiece {
    struct pipeline pipeline;
    bool cleans, spaces_chinese, strips_accents, lowers_case;
    struct buffer prefix; /* of a piece that continues a word */
    size_t longest_word;  /* in characters */
    int32_t unknown;
};

/* ---- Normalising ---- */

static bool is_unprintable(int32_t character)
{
    if (character == '\t' || character == '\n' || character == '\r')
        return false;
    const utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_CO || character == 0xfffd;
}

static bool is_chinese(int32_t character)
{
    /* The package starts Extension E at 2B920, where Unicode has 2B820. */
    static const int32_t blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        if (character >= blocks[i][0] && character <= blocks[i][1])
            return true;
    return false;
}

static void append_cleaned(const struct wordpiece *wordpiece, struct buffer *buffer, struct span text)
{
    for (size_t offset = 0; offset < text.size;) {
        const int32_t character = next_character(text, &offset);
        if (wordpiece->cleans && is_unprintable(character))
            continue;
        const char *const margin = wordpiece->spaces_chinese && is_chinese(character) ? " " : "";
        append_string(buffer, margin);
        append_character(buffer, wordpiece->cleans && is_white_space(character) ? ' ' : character);
        append_string(buffer, margin);
    }
}

static void append_folded(const struct wordpiece *wordpiece, struct buffer *buffer, struct span text)
{
    enum {
        DOTTED_CAPITAL_I = 0x130,
        DOT_ABOVE = 0x307
    }; /* the one letter whose lower case is two characters */
    for (size_t offset = 0; offset < text.size;) {
        const int32_t character = next_character(text, &offset);
        if (wordpiece->strips_accents && utf8proc_category(character) == UTF8PROC_CATEGORY_MN)
            continue;
        append_character(buffer, wordpiece->lowers_case ? utf8proc_tolower(character) : character);
        if (wordpiece->lowers_case && character == DOTTED_CAPITAL_I)
            append_character(buffer, DOT_ABOVE);
    }
}

static void normalise(const struct pipeline *pipeline, struct buffer *normalised, struct span text)
{
    const struct wordpiece *const wordpiece = (const struct wordpiece *)pipeline;
    struct buffer cleaned = {0}, decomposed = {0};
    append_cleaned(wordpiece, &cleaned, text);
    if (wordpiece->strips_accents)
        append_nfd(&decomposed, contents(&cleaned));
    append_folded(wordpiece, normalised, contents(wordpiece->strips_accents ? &decomposed : &cleaned));
    free(cleaned.at);
    free(decomposed.at);
}

/* ---- Encoding ---- */

/* ASCII's symbols, such as $ and +, count too. */
static bool is_punctuation(int32_t character)
{
    const utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_PC &&
           category <= (character < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

static bool has_more_characters(struct span text, size_t count)
{
    size_t offset = 0;
    for (; count && offset < text.size; count--)
        next_character(text, &offset);
    return offset < text.size;
}

/* Returns whether the pieces cover the word. */
static bool append_pieces(const struct wordpiece *wordpiece, struct ids *ids, struct span word)
{
    const struct vocabulary *const vocabulary = &wordpiece->pipeline.vocabulary;
    struct buffer rest = {0};
    size_t done = 0;
    while (done < word.size) {
        rest.size = 0;
        if (done)
            append(&rest, contents(&wordpiece->prefix));
        const size_t prefix_size = rest.size;
        append(&rest, slice(word, done,
                            word.size - done > vocabulary->longest ? done + vocabulary->longest : word.size));
        size_t size;
        const int32_t id = vocabulary_find_start(vocabulary, contents(&rest), prefix_size + 1, &size);
        if (id == NO_TOKEN)
            break;
        append_id(ids, id);
        done += size - prefix_size;
    }
    free(rest.at);
    return done == word.size;
}

static void encode_word(const struct wordpiece *wordpiece, struct ids *ids, struct span word)
{
    const size_t count_before = ids->count;
    if (has_more_characters(word, wordpiece->longest_word) || !append_pieces(wordpiece, ids, word)) {
        ids->count = count_before;
        append_id(ids, wordpiece->unknown);
    }
}

static void encode(const struct pipeline *pipeline, struct ids *ids, struct span text)
{
    const struct wordpiece *const wordpiece = (const struct wordpiece *)pipeline;
    size_t word = 0;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        const int32_t character = next_character(text, &end);
        if (!is_white_space(character) && !is_punctuation(character))
            continue;
        encode_word(wordpiece, ids, slice(text, word, start));
        if (is_punctuation(character))
            encode_word(wordpiece, ids, slice(text, start, end));
        word = end;
    }
    encode_word(wordpiece, ids, slice(text, word, text.size));
}

void wordpiece_tokenize(const struct wordpiece *wordpiece, struct ids *ids, const char *text, size_t size,
                        const char *name)
{
    require_utf8((struct span){text, size}, name);
    pipeline_run_whole(&wordpiece->pipeline, ids, (struct span){text, size});
}

/* ---- Loading ---- */

static void read_normaliser(struct wordpiece *wordpiece, const cJSON *normaliser, const char *path)
{
    if (!has_type(normaliser, "BertNormalizer") && !has_type(normaliser, "none"))
        fail("%s: the normaliser is %s; only BertNormalizer is supported", path, type_of(normaliser));
    wordpiece->cleans = is_true(normaliser, "clean_text");
    wordpiece->spaces_chinese = is_true(normaliser, "handle_chinese_chars");
    wordpiece->lowers_case = is_true(normaliser, "lowercase");
    const cJSON *const strips = member(normaliser, "strip_accents");
    wordpiece->strips_accents = cJSON_IsBool(strips) ? cJSON_IsTrue(strips) : wordpiece->lowers_case;
}

struct wordpiece *wordpiece_from_folder(const char *folder)
{
    const struct path file = path_in(folder, "tokenizer.json");
    const char *const path = file.text;
    cJSON *const json = read_json(NULL, path);
    const cJSON *const model = model_of_type(json, "WordPiece", path);
    const cJSON *const splitter = member(json, "pre_tokenizer");
    if (!has_type(splitter, "BertPreTokenizer"))
        fail("%s: the pre-tokenizer is %s; only BertPreTokenizer is supported", path, type_of(splitter));
    const cJSON *const longest_word = member(model, "max_input_chars_per_word");
    if (!cJSON_IsNumber(longest_word) || longest_word->valueint < 0)
        fail("%s: \"max_input_chars_per_word\" is missing or is not a count", path);

    struct wordpiece *const wordpiece = zeroed(1, sizeof *wordpiece);
    wordpiece->pipeline.normalise = normalise;
    wordpiece->pipeline.encode = encode;
    read_normaliser(wordpiece, member(json, "normalizer"), path);
    read_pipeline(&wordpiece->pipeline, json, path);
    append_string(&wordpiece->prefix, string_in(model, "continuing_subword_prefix", path));
    wordpiece->longest_word = (size_t)longest_word->valueint;
    wordpiece->unknown = named_token(&wordpiece->pipeline, model, "unk_token", path);
    release_json(json);
    return wordpiece;
}

void wordpiece_free(struct wordpiece *wordpiece)
{
    if (!wordpiece)
        return;
    pipeline_free(&wordpiece->pipeline);
    free(wordpiece->prefix.at);
    free(wordpiece);
}
