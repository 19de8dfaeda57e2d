/* Loads a byte-level tokenizer from a Hugging Face folder. */
#include "text/byte_level.h"
#include "text/tokenizer_json.h"
#include "text/unicode.h"

#include <stdlib.h>

/* ---- tokenizer.json ---- */

static bool is_set(const cJSON *option)
{
    return cJSON_IsTrue(option) || (cJSON_IsNumber(option) && option->valuedouble != 0) ||
           (cJSON_IsString(option) && *option->valuestring);
}

static void refuse_option(const cJSON *stage, const char *name, const char *path)
{
    if (is_set(member(stage, name)))
        fail("%s: the option %s is not supported", path, name);
}

/* The steps of a stage are a list of siblings, whether it is a Sequence or not. */
static const cJSON *first_step(const cJSON *stage, const char *key)
{
    return has_type(stage, "Sequence") ? first_in(member(stage, key)) : stage;
}

static const cJSON *next_step(const cJSON *stage, const cJSON *step)
{
    return step == stage ? NULL : step->next;
}

static void read_normaliser(struct tokenizer *tokenizer, const cJSON *stage, const char *path)
{
    for (const cJSON *step = first_step(stage, "normalizers"); step; step = next_step(stage, step)) {
        if (has_type(step, "NFC"))
            tokenizer->composes = true;
        else if (!has_type(step, "none"))
            fail("%s: the normaliser is %s; only NFC is supported", path, type_of(step));
    }
}

static const char *pattern_of(const cJSON *step, const char *path)
{
    if (has_type(step, "Digits"))
        return is_true(step, "individual_digits") ? DIGIT_PATTERN : DIGIT_PATTERN "+";
    if (!has_type(step, "Split"))
        fail("%s: the pre-tokenizer is %s; only Split, Digits and ByteLevel are supported", path,
             type_of(step));
    refuse_option(step, "invert", path);
    const char *const behaviour = string_in(step, "behavior", path);
    if (strcmp(behaviour, "Isolated") != 0)
        fail("%s: a Split is %s; only Isolated is supported", path, behaviour);
    return string_in(member(step, "pattern"), "Regex", path);
}

static void read_pre_tokenizer(struct splitter *splitter, const cJSON *stage, const char *path)
{
    const cJSON *step = first_step(stage, "pretokenizers");
    for (; step && !has_type(step, "ByteLevel"); step = next_step(stage, step))
        splitter_add(splitter, pattern_of(step, path), path);
    if (!step || next_step(stage, step))
        fail("%s: the pre-tokenizer does not end with ByteLevel", path);
    refuse_option(step, "add_prefix_space", path);
    if (!cJSON_IsFalse(member(step, "use_regex")))
        splitter_add(splitter, GPT2_PATTERN, path);
}

static void read_texts(struct tokenizer *tokenizer, const cJSON *json, const char *path)
{
    const struct path name = path_in(path, "vocab");
    for (const cJSON *entry = first_in(member(member(json, "model"), "vocab")); entry; entry = entry->next) {
        require_utf8(span_of(entry->string), name.text);
        set_spelled_text(tokenizer, entry->valueint, span_of(entry->string));
    }
    for (const cJSON *entry = first_in(member(json, "added_tokens")); entry; entry = entry->next)
        set_text(tokenizer, member(entry, "id")->valueint,
                 span_of(is_true(entry, "special") ? "" : string_in(entry, "content", path)));
}

static void read_merges(struct tokenizer *tokenizer, const cJSON *merges, const char *path)
{
    if (!cJSON_IsArray(merges))
        fail("%s: the model has no \"merges\"", path);
    tokenizer->merges = new_merges((size_t)cJSON_GetArraySize(merges));
    for (const cJSON *merge = first_in(merges); merge; merge = merge->next) {
        const char *const left = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 0));
        const char *const right = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 1));
        if (left && right && cJSON_GetArraySize(merge) == 2)
            add_merge(tokenizer, span_of(left), span_of(right), path);
        else
            add_merge_line(tokenizer, span_of(cJSON_IsString(merge) ? merge->valuestring : ""), path);
    }
}

static void read_tokenizer(struct tokenizer *tokenizer, const char *path)
{
    cJSON *const json = read_json(NULL, path);
    const cJSON *const model = model_of_type(json, "BPE", path);
    if (is_true(model, "byte_fallback"))
        fail("%s is a SentencePiece tokenizer (it has byte_fallback); only byte-level BPE is supported",
             path);
    read_normaliser(tokenizer, member(json, "normalizer"), path);
    read_pre_tokenizer(&tokenizer->splitter, member(json, "pre_tokenizer"), path);
    static const char *const options[] = {"dropout", "fuse_unk", "continuing_subword_prefix",
                                          "end_of_word_suffix"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        refuse_option(model, options[i], path);
    tokenizer->takes_whole_words = is_true(model, "ignore_merges");

    read_pipeline(&tokenizer->pipeline, json, path);
    read_texts(tokenizer, json, path);
    find_byte_ids(tokenizer, is_set(member(model, "unk_token"))
                                 ? named_token(&tokenizer->pipeline, model, "unk_token", path)
                                 : NO_TOKEN);
    read_merges(tokenizer, member(model, "merges"), path);
    release_json(json);
}

/* ---- The other files, any of which may be absent ---- */

static cJSON *read_optional_json(const char *path)
{
    return exists(path) ? read_json(NULL, path) : NULL;
}

static void read_ending_ids(struct tokenizer *tokenizer, const char *path)
{
    cJSON *const json = read_optional_json(path);
    const cJSON *const ids = member(json, "eos_token_id");
    if (cJSON_IsArray(ids)) {
        for (const cJSON *id = first_in(ids); id; id = id->next)
            append_id(&tokenizer->endings, id_in(id, "eos_token_id", path));
    } else if (ids && !cJSON_IsNull(ids)) {
        append_id(&tokenizer->endings, id_in(ids, "eos_token_id", path));
    }
    cJSON_Delete(json);
}

/* It is a string, or a list of named ones. */
static const char *default_template(const cJSON *templates)
{
    for (const cJSON *entry = first_in(templates); entry; entry = entry->next) {
        const char *const name = cJSON_GetStringValue(member(entry, "name"));
        if (name && strcmp(name, "default") == 0)
            return cJSON_GetStringValue(member(entry, "template"));
    }
    return cJSON_GetStringValue(templates);
}

static void read_settings(struct tokenizer *tokenizer, const char *folder)
{
    cJSON *const json = read_optional_json(path_in(folder, "tokenizer_config.json").text);
    const cJSON *const eos = member(json, "eos_token");
    const char *const ending = cJSON_GetStringValue(cJSON_IsObject(eos) ? member(eos, "content") : eos);
    if (ending)
        add_ending(tokenizer, ending);

    const char *const template = default_template(member(json, "chat_template"));
    if (exists(path_in(folder, "chat_template.jinja").text)) {
        struct file file;
        read_file(&file, folder, "chat_template.jinja");
        set_chat_template(tokenizer, (struct span){file.bytes, file.size});
        free(file.bytes);
    } else if (template) {
        set_chat_template(tokenizer, span_of(template));
    }
    cJSON_Delete(json);
}

struct tokenizer *tokenizer_from_folder(const char *folder)
{
    const struct path path = path_in(folder, "tokenizer.json");
    if (!exists(path.text) && exists(path_in(folder, "tokenizer.model").text))
        fail("%s has a SentencePiece tokenizer.model and no tokenizer.json; only byte-level BPE is supported",
             folder);
    struct tokenizer *const tokenizer = new_tokenizer();
    read_tokenizer(tokenizer, path.text);
    read_ending_ids(tokenizer, path_in(folder, "generation_config.json").text);
    read_ending_ids(tokenizer, path_in(folder, "config.json").text);
    read_settings(tokenizer, folder);
    return tokenizer;
}
