/* Sets an encoder up from a sentence-transformers folder. */
#include "encoder.h"

#include "common/config.h"
#include "common/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_architecture(struct encoder *e, struct config config)
{
    config_expect(config, "model_type", "bert");
    config_expect(config, "hidden_act", "gelu");
    config_expect(config, "position_embedding_type", "absolute");
    e->layer_count = config_size(config, "num_hidden_layers", REQUIRED);
    e->width = config_size(config, "hidden_size", REQUIRED);
    e->hidden = config_size(config, "intermediate_size", REQUIRED);
    e->heads = config_size(config, "num_attention_heads", REQUIRED);
    e->longest = config_size(config, "max_position_embeddings", REQUIRED);
    e->epsilon = config_real(config, "layer_norm_eps", 1e-12);
    if (e->width % e->heads != 0)
        fail("%s has a hidden_size that its heads cannot share", config.path);
}

static void read_limit(struct encoder *e, struct config config)
{
    const int64_t limit = config_size(config, "max_seq_length", e->longest);
    e->longest = limit < e->longest ? limit : e->longest;
}

static void read_pooling(struct encoder *e, struct config config)
{
    static const char prefix[] = "pooling_mode_";
    const char *mode = config_text(config, "pooling_mode", NULL);
    for (const cJSON *item = config.json->child; item && item->string; item = item->next)
        if (strncmp(item->string, prefix, strlen(prefix)) == 0 && cJSON_IsTrue(item))
            mode = mode ? "several modes" : item->string + strlen(prefix);
    e->pools_first = mode && (strcmp(mode, "cls") == 0 || strcmp(mode, "cls_token") == 0);
    if (mode && !e->pools_first && strcmp(mode, "mean") != 0 && strcmp(mode, "mean_tokens") != 0)
        fail("%s pools by %s; only the mean and the first token can", config.path, mode);
}

static void check_modules(struct encoder *e, struct config config)
{
    (void)e;
    for (const cJSON *item = config.json->child; item; item = item->next) {
        const char *const type = config_text((struct config){config.path, item}, "type", "");
        const char *const name = strrchr(type, '.') ? strrchr(type, '.') + 1 : type;
        if (strcmp(name, "Transformer") != 0 && strcmp(name, "Pooling") != 0 &&
            strcmp(name, "Normalize") != 0)
            fail("%s has the module '%s', which cannot run", config.path, name);
    }
}

/* A folder that has only the transformer's own files is pooled by the mean. */
static void read_settings(struct encoder *e, const char *folder)
{
    static const struct {
        const char *name;
        void (*read)(struct encoder *, struct config);
    } files[] = {{"config.json", read_architecture},
                 {"sentence_bert_config.json", read_limit},
                 {"1_Pooling/config.json", read_pooling},
                 {"modules.json", check_modules}};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const struct path path = path_in(folder, files[i].name);
        if (i > 0 && !exists(path.text))
            continue;
        cJSON *const json = read_json(NULL, path.text);
        files[i].read(e, (struct config){path.text, json});
        cJSON_Delete(json);
    }
    e->longest = e->longest < BATCH_TOKENS ? e->longest : BATCH_TOKENS;
    if (e->longest < 2)
        fail("%s allows a text 1 token, and even an empty one has 2", folder);
}

struct loader {
    struct encoder *encoder;
    struct checkpoint checkpoint;
    char prefix[48];
};

static ops_tensor load(struct loader *loader, const char *name, const char *part, unsigned flags, int rank,
                       const int64_t *shape)
{
    char whole[128];
    snprintf(whole, sizeof whole, "%s.%s.%s", loader->prefix, name, part);
    return device_load(&loader->encoder->device, &loader->checkpoint, whole, flags, rank, shape);
}

static struct affine load_linear(struct loader *loader, const char *name, int64_t outputs, int64_t inputs)
{
    const ops_tensor weights = load(loader, name, "weight", OPS_TRANS_B, SIZES(outputs, inputs));
    return (struct affine){weights, load(loader, name, "bias", 0, SIZES(outputs))};
}

static struct affine load_norm(struct loader *loader, const char *name)
{
    const ops_tensor gamma = load(loader, name, "weight", 0, SIZES(loader->encoder->width));
    return (struct affine){gamma, load(loader, name, "bias", 0, SIZES(loader->encoder->width))};
}

static void load_weights(struct encoder *e, const char *folder)
{
    struct loader loader = {.encoder = e, .prefix = "embeddings"};
    checkpoint_open(&loader.checkpoint, folder);
    e->words = load(&loader, "word_embeddings", "weight", 0, SIZES(-1, e->width));
    e->places = load(&loader, "position_embeddings", "weight", 0, SIZES(-1, e->width));
    e->kinds = load(&loader, "token_type_embeddings", "weight", 0, SIZES(-1, e->width));
    e->embedding_norm = load_norm(&loader, "LayerNorm");
    e->vocabulary = e->words.shape[0];
    e->layers = zeroed((size_t)e->layer_count, sizeof *e->layers);
    for (int i = 0; i < e->layer_count; i++) {
        struct layer *const layer = &e->layers[i];
        snprintf(loader.prefix, sizeof loader.prefix, "encoder.layer.%d", i);
        layer->q = load_linear(&loader, "attention.self.query", e->width, e->width);
        layer->k = load_linear(&loader, "attention.self.key", e->width, e->width);
        layer->v = load_linear(&loader, "attention.self.value", e->width, e->width);
        layer->output = load_linear(&loader, "attention.output.dense", e->width, e->width);
        layer->attention_norm = load_norm(&loader, "attention.output.LayerNorm");
        layer->up = load_linear(&loader, "intermediate.dense", e->hidden, e->width);
        layer->down = load_linear(&loader, "output.dense", e->width, e->hidden);
        layer->mlp_norm = load_norm(&loader, "output.LayerNorm");
    }
    checkpoint_close(&loader.checkpoint,
                     (const char *const[]){"position_ids", "pooler.dense.weight", "pooler.dense.bias", NULL});
}

static void make_room(struct encoder *e)
{
    ops_tensor *const wide[] = {&e->x, &e->change, &e->q, &e->k, &e->v, &e->mixed, &e->vectors};
    for (size_t i = 0; i < sizeof wide / sizeof(ops_tensor *); i++)
        *wide[i] = device_tensor(&e->device, OPS_F32, SIZES(BATCH_TOKENS, e->width));
    e->widened = device_tensor(&e->device, OPS_F32, SIZES(BATCH_TOKENS, e->hidden));
    e->squares = device_tensor(&e->device, OPS_F32, SIZES(BATCH_TOKENS));
    e->input = device_tensor(&e->device, OPS_I32, SIZES(2 * BATCH_TOKENS));
    e->numbers = device_tensor(&e->device, OPS_I32, SIZES(BATCH_TOKENS, 1));
    int32_t numbers[BATCH_TOKENS];
    for (int i = 0; i < BATCH_TOKENS; i++)
        numbers[i] = i;
    must(ops_upload(&e->device.ctx, e->numbers.data, numbers, sizeof numbers));
}

void encoder_open(struct encoder *encoder, const char *folder)
{
    *encoder = (struct encoder){0};
    read_settings(encoder, folder);
    device_open(&encoder->device);
    load_weights(encoder, folder);
    make_room(encoder);
}

void encoder_close(struct encoder *encoder)
{
    ops_graph_destroy(encoder->graph);
    free(encoder->layers);
    device_close(&encoder->device);
}
