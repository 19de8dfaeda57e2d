/* What both tokenizers read from tokenizer.json. `path` is for messages. */
#ifndef EXAMPLES_TEXT_TOKENIZER_JSON_H
#define EXAMPLES_TEXT_TOKENIZER_JSON_H

#include "common/files.h"
#include "text/pipeline.h"

/* These three take NULL, and a value of any type. */
static inline const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static inline const cJSON *first_in(const cJSON *list)
{
    return list ? list->child : NULL;
}

static inline bool is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(member(object, key));
}

/* Its "type", which is "none" for a stage that is null or absent. */
const char *type_of(const cJSON *stage);
bool has_type(const cJSON *stage, const char *type);

const char *string_in(const cJSON *object, const char *key, const char *path);
int32_t id_in(const cJSON *number, const char *name, const char *path);
/* The id of the token that the model's `key` names. */
int32_t named_token(const struct pipeline *pipeline, const cJSON *model, const char *key, const char *path);

/* Returns the file's model, which must be of this type. */
const cJSON *model_of_type(const cJSON *json, const char *type, const char *path);

/* The vocabulary, the added tokens and the post-processor. `normalise` must be ready. */
void read_pipeline(struct pipeline *pipeline, const cJSON *json, const char *path);

/* As cJSON_Delete, and gives the memory back to the system. */
void release_json(cJSON *json);

#endif
