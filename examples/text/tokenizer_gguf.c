/* Loads a byte-level tokenizer from the metadata of a GGUF file. */
#include "common/files.h"
#include "text/byte_level.h"
#include "text/unicode.h"

#define KEY(name) "tokenizer.ggml." name

/* Llama 3 and Qwen2 differ only in how many digits make a word. */
#define PATTERN_WITH(digits)                                             \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* GGUF keeps only a name for all that tokenizer.json says besides its tokens and merges. */
static const struct family {
    const char *name, *patterns[2];
    bool composes, takes_whole_words, adds_first_token;
} families[] = {
    {.name = "gpt-2", .patterns = {GPT2_PATTERN}},
    {.name = "smollm", .patterns = {DIGIT_PATTERN, GPT2_PATTERN}},
    {.name = "qwen2", .patterns = {PATTERN_WITH("\\p{N}")}, .composes = true},
    {.name = "llama-bpe",
     .patterns = {PATTERN_WITH("\\p{N}{1,3}")},
     .takes_whole_words = true,
     .adds_first_token = true},
};

enum token_type { NORMAL = 1, UNKNOWN = 2, CONTROL = 3, USER_DEFINED = 4, UNUSED = 5 };

static bool has(const ops_file *file, const char *key)
{
    return ops_file_kind(file, key) != OPS_VALUE_NONE;
}

static struct span string_at(const ops_file *file, const char *key, int64_t index)
{
    struct span text;
    must(ops_file_string(file, key, index, &text.at, &text.size));
    return text;
}

static int64_t integer_at(const ops_file *file, const char *key, int64_t index)
{
    int64_t value;
    must(ops_file_integer(file, key, index, &value));
    return value;
}

static bool is_on(const ops_file *file, const char *key, bool by_default)
{
    return has(file, key) ? integer_at(file, key, 0) != 0 : by_default;
}

static int32_t id_at(const ops_file *file, const char *key, const char *path)
{
    const int64_t id = integer_at(file, key, 0), count = ops_file_length(file, KEY("tokens"));
    if (id < 0 || id >= count)
        fail("%s: %s is %lld, but there are %lld tokens", path, key, (long long)id, (long long)count);
    return (int32_t)id;
}

static bool equals(struct span text, const char *string)
{
    return text.size == strlen(string) && memcmp(text.at, string, text.size) == 0;
}

static const struct family *family_of(const ops_file *file, const char *path)
{
    if (!has(file, KEY("model")))
        fail("%s has no tokenizer: it lacks " KEY("model"), path);
    const struct span model = string_at(file, KEY("model"), 0);
    if (!equals(model, "gpt2"))
        fail("%s: the tokenizer is '%.*s'%s; only byte-level BPE ('gpt2') is supported", path,
             (int)model.size, model.at, equals(model, "llama") ? ", which is SentencePiece" : "");

    /* A guess would give plausible ids that the model was not trained on. */
    const struct span name = has(file, KEY("pre")) ? string_at(file, KEY("pre"), 0) : span_of("default");
    if (equals(name, "default"))
        fail("%s does not say how text is split: " KEY(
                 "pre") " is absent or 'default'; convert the model again",
             path);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (equals(name, families[i].name))
            return &families[i];
    fail("%s: the pre-tokenizer is '%.*s'; only gpt-2, smollm, qwen2 and llama-bpe are supported", path,
         (int)name.size, name.at);
}

static void read_tokens(struct tokenizer *tokenizer, const ops_file *file, const char *path)
{
    const int64_t count = ops_file_length(file, KEY("tokens"));
    if (count < 1 || count > HIGHEST_ID)
        fail("%s: " KEY("tokens") " has %lld tokens, not from 1 to %d", path, (long long)count, HIGHEST_ID);
    const struct path name = path_in(path, KEY("tokens"));
    const bool has_types = has(file, KEY("token_type"));
    for (int32_t id = 0; id < count; id++) {
        const int64_t type = has_types ? integer_at(file, KEY("token_type"), id) : NORMAL;
        if (type == UNUSED)
            continue;
        const struct span text = string_at(file, KEY("tokens"), id);
        require_utf8(text, name.text);
        vocabulary_add(&tokenizer->pipeline.vocabulary, text, id);
        if (type == UNKNOWN || type == CONTROL || type == USER_DEFINED) {
            pipeline_add_token(&tokenizer->pipeline, text, (struct added_token){.id = id});
            set_text(tokenizer, id, type == USER_DEFINED ? text : span_of(""));
        } else {
            set_spelled_text(tokenizer, id, text);
        }
    }
    find_byte_ids(tokenizer, NO_TOKEN);
}

static void read_merges(struct tokenizer *tokenizer, const ops_file *file, const char *path)
{
    if (!has(file, KEY("merges")))
        fail("%s lacks " KEY("merges"), path);
    const int64_t count = ops_file_length(file, KEY("merges"));
    tokenizer->merges = new_merges((size_t)count);
    for (int64_t i = 0; i < count; i++)
        add_merge_line(tokenizer, string_at(file, KEY("merges"), i), path);
}

struct tokenizer *tokenizer_from_gguf(const ops_file *file, const char *path)
{
    const struct family *const family = family_of(file, path);
    struct tokenizer *const tokenizer = new_tokenizer();
    tokenizer->composes = family->composes;
    tokenizer->takes_whole_words = family->takes_whole_words;
    for (size_t i = 0; i < 2 && family->patterns[i]; i++)
        splitter_add(&tokenizer->splitter, family->patterns[i], path);
    read_tokens(tokenizer, file, path);
    read_merges(tokenizer, file, path);

    if (is_on(file, KEY("add_bos_token"), family->adds_first_token))
        append_id(&tokenizer->pipeline.before, id_at(file, KEY("bos_token_id"), path));
    if (is_on(file, KEY("add_eos_token"), false))
        append_id(&tokenizer->pipeline.after, id_at(file, KEY("eos_token_id"), path));
    static const char *const endings[] = {KEY("eos_token_id"), KEY("eot_token_id"), KEY("eom_token_id")};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (has(file, endings[i]))
            append_id(&tokenizer->endings, id_at(file, endings[i], path));
    if (has(file, "tokenizer.chat_template"))
        set_chat_template(tokenizer, string_at(file, "tokenizer.chat_template", 0));
    return tokenizer;
}
