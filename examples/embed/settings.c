/* Sets an encoder's shape and pooling from the JSON files of a sentence-transformers folder. */
#include "encoder.h"

#include "common/config.h"
#include "common/program.h"

#include <math.h>
#include <string.h>

/* What the files so far have said. */
struct reading {
    struct encoder *encoder;
    double places, limit; /* on a text's tokens */
    bool lowers_case, has_pooling;
};

static void read_architecture(struct reading *reading, struct config config)
{
    struct encoder *const e = reading->encoder;
    config_expect(config, "model_type", "bert");
    config_expect(config, "hidden_act", "gelu");
    config_expect(config, "position_embedding_type", "absolute");
    e->layer_count = config_size(config, "num_hidden_layers", REQUIRED);
    e->width = config_size(config, "hidden_size", REQUIRED);
    e->hidden = config_size(config, "intermediate_size", REQUIRED);
    e->heads = config_size(config, "num_attention_heads", REQUIRED);
    reading->places = (double)config_size(config, "max_position_embeddings", REQUIRED);
    e->epsilon = config_real(config, "layer_norm_eps", 1e-12);
    if (e->width % e->heads != 0)
        fail("%s has a hidden_size that its heads cannot share", config.path);
}

static void read_tokenizing(struct reading *reading, struct config config)
{
    reading->limit = config_real(config, "model_max_length", reading->limit);
    reading->lowers_case = config_flag(config, "do_lower_case");
}

static void read_preparing(struct reading *reading, struct config config)
{
    reading->limit = config_real(config, "max_seq_length", reading->limit);
    if (config_flag(config, "do_lower_case") && !reading->lowers_case)
        fail("%s has do_lower_case, which only the tokenizer can do, and tokenizer_config.json does not",
             config.path);
}

static void check_prompt(struct reading *reading, struct config config)
{
    (void)reading;
    if (config_text(config, "default_prompt_name", NULL))
        fail("%s has a default_prompt_name; remove it, and start each line with that prompt", config.path);
}

static void read_pooling(struct reading *reading, struct config config)
{
    struct encoder *const e = reading->encoder;
    reading->has_pooling = true;
    static const char prefix[] = "pooling_mode_";
    const char *mode = config_text(config, "pooling_mode", NULL);
    for (const cJSON *item = config.json->child; item && item->string; item = item->next)
        if (strncmp(item->string, prefix, strlen(prefix)) == 0 && cJSON_IsTrue(item))
            mode = mode ? "several modes" : item->string + strlen(prefix);
    e->pools_first = mode && (strcmp(mode, "cls") == 0 || strcmp(mode, "cls_token") == 0);
    if (mode && !e->pools_first && strcmp(mode, "mean") != 0 && strcmp(mode, "mean_tokens") != 0)
        fail("%s pools by %s; only the mean and the first token can", config.path, mode);
}

static void check_modules(struct reading *reading, struct config config)
{
    for (const cJSON *item = config.json->child; item; item = item->next) {
        const char *const type = config_text((struct config){config.path, item}, "type", "");
        const char *const name = strrchr(type, '.') ? strrchr(type, '.') + 1 : type;
        if (strcmp(name, "Transformer") != 0 && strcmp(name, "Pooling") != 0 &&
            strcmp(name, "Normalize") != 0)
            fail("%s has the module '%s', which cannot run", config.path, name);
        if (strcmp(name, "Pooling") == 0 && !reading->has_pooling)
            fail("%s has a pooling module, but 1_Pooling/config.json is missing", config.path);
    }
}

/* A folder that has only the transformer's own files is pooled by the mean. */
void read_settings(struct encoder *encoder, const char *folder)
{
    static const struct {
        const char *name;
        void (*read)(struct reading *, struct config);
    } files[] = {{"config.json", read_architecture},
                 {"tokenizer_config.json", read_tokenizing},
                 {"sentence_bert_config.json", read_preparing},
                 {"config_sentence_transformers.json", check_prompt},
                 {"1_Pooling/config.json", read_pooling},
                 {"modules.json", check_modules}};
    struct reading reading = {.encoder = encoder, .limit = BATCH_TOKENS};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const struct path path = path_in(folder, files[i].name);
        if (i > 0 && !exists(path.text))
            continue;
        cJSON *const json = read_json(NULL, path.text);
        files[i].read(&reading, (struct config){path.text, json});
        cJSON_Delete(json);
    }
    encoder->longest = (int64_t)fmin(fmin(reading.places, reading.limit), BATCH_TOKENS);
    if (encoder->longest < 2)
        fail("%s allows a text under 2 tokens, and even an empty one has 2", folder);
}
