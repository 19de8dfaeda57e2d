/* What both tokenizers read from tokenizer.json. */
#include "text/tokenizer_json.h"

#include "text/unicode.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

const char *type_of(const cJSON *stage)
{
    const char *const type = cJSON_GetStringValue(member(stage, "type"));
    return type ? type : !stage || cJSON_IsNull(stage) ? "none" : "untyped";
}

bool has_type(const cJSON *stage, const char *type)
{
    return strcmp(type_of(stage), type) == 0;
}

const char *string_in(const cJSON *object, const char *key, const char *path)
{
    const char *const string = cJSON_GetStringValue(member(object, key));
    if (!string)
        fail("%s: \"%s\" is missing or is not a string", path, key);
    return string;
}

int32_t id_in(const cJSON *number, const char *name, const char *path)
{
    if (!cJSON_IsNumber(number) || number->valueint < 0 || number->valueint > HIGHEST_ID ||
        number->valueint != number->valuedouble)
        fail("%s: the id of %s is not a whole number from 0 to %d", path, name, HIGHEST_ID);
    return number->valueint;
}

int32_t named_token(const struct pipeline *pipeline, const cJSON *model, const char *key, const char *path)
{
    const char *const text = string_in(model, key, path);
    const int32_t id = vocabulary_find(&pipeline->vocabulary, span_of(text));
    if (id == NO_TOKEN)
        fail("%s: the vocabulary lacks %s, which is the %s", path, text, key);
    return id;
}

const cJSON *model_of_type(const cJSON *json, const char *type, const char *path)
{
    const cJSON *const model = member(json, "model");
    const char *found = type_of(model);
    if (has_type(model, "untyped")) /* as in the files of GPT-2 and BERT */
        found = member(model, "merges")                     ? "BPE"
                : member(model, "max_input_chars_per_word") ? "WordPiece"
                                                            : found;
    if (strcmp(found, type) != 0)
        fail("%s: the model is %s; only %s is supported", path, found, type);
    if (!cJSON_IsObject(member(model, "vocab")))
        fail("%s: the model has no \"vocab\"", path);
    return model;
}

static void read_added_token(struct pipeline *pipeline, const cJSON *entry, const char *path)
{
    const char *const text = string_in(entry, "content", path);
    require_utf8(span_of(text), path_in(path, "added_tokens").text);
    if (is_true(entry, "single_word"))
        fail("%s: the added token %s has single_word, which is not supported", path, text);
    pipeline_add_token(pipeline, span_of(text),
                       (struct added_token){.id = id_in(member(entry, "id"), text, path),
                                            .is_normalised = is_true(entry, "normalized"),
                                            .strips_left = is_true(entry, "lstrip"),
                                            .strips_right = is_true(entry, "rstrip")});
}

static void read_template(struct pipeline *pipeline, const cJSON *processor, const char *path)
{
    int texts = 0;
    for (const cJSON *piece = first_in(member(processor, "single")); piece; piece = piece->next) {
        if (member(piece, "Sequence")) {
            texts++;
            continue;
        }
        const char *const name = string_in(member(piece, "SpecialToken"), "id", path);
        const cJSON *const ids = member(member(member(processor, "special_tokens"), name), "ids");
        if (!cJSON_IsArray(ids))
            fail("%s: the post-processor has no ids for %s", path, name);
        for (const cJSON *id = first_in(ids); id; id = id->next)
            append_id(texts ? &pipeline->after : &pipeline->before, id_in(id, name, path));
    }
    if (texts != 1)
        fail("%s: the post-processor's template has the text %d times, not once", path, texts);
}

static void read_post_processor(struct pipeline *pipeline, const cJSON *processor, const char *path)
{
    if (has_type(processor, "none") || has_type(processor, "ByteLevel")) /* which only moves offsets */
        return;
    if (pipeline->before.count || pipeline->after.count)
        fail("%s: a second post-processor, %s, is not supported", path, type_of(processor));
    if (has_type(processor, "TemplateProcessing")) {
        read_template(pipeline, processor, path);
    } else if (has_type(processor, "BertProcessing")) {
        append_id(&pipeline->before, id_in(cJSON_GetArrayItem(member(processor, "cls"), 1), "cls", path));
        append_id(&pipeline->after, id_in(cJSON_GetArrayItem(member(processor, "sep"), 1), "sep", path));
    } else {
        fail("%s: the post-processor %s is not supported", path, type_of(processor));
    }
}

static void read_vocabulary(struct vocabulary *vocabulary, const cJSON *entries, const char *path)
{
    for (const cJSON *entry = first_in(entries); entry; entry = entry->next) {
        const struct span text = span_of(entry->string);
        if (vocabulary_find(vocabulary, text) != NO_TOKEN) /* cJSON ends a string at \u0000 */
            fail("%s: the vocabulary has '%s' twice, or a token with U+0000, which is not supported", path,
                 text.at);
        vocabulary_add(vocabulary, text, id_in(entry, text.at, path));
    }
}

void read_pipeline(struct pipeline *pipeline, const cJSON *json, const char *path)
{
    read_vocabulary(&pipeline->vocabulary, member(member(json, "model"), "vocab"), path);
    for (const cJSON *entry = first_in(member(json, "added_tokens")); entry; entry = entry->next)
        read_added_token(pipeline, entry, path);

    const cJSON *const processor = member(json, "post_processor");
    if (has_type(processor, "Sequence")) {
        for (const cJSON *entry = first_in(member(processor, "processors")); entry; entry = entry->next)
            read_post_processor(pipeline, entry, path);
    } else {
        read_post_processor(pipeline, processor, path);
    }
}

void release_json(cJSON *json)
{
    cJSON_Delete(json);
#ifdef __GLIBC__
    malloc_trim(0); /* the nodes lie below the tables in the heap, so free alone would keep their pages */
#endif
}
