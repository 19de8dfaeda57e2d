/* Sets an encoder up on the device. */
#include "encoder.h"

#include "common/program.h"

#include <stdio.h>
#include <stdlib.h>

struct loader {
    struct encoder *encoder;
    struct checkpoint checkpoint;
    char prefix[48];
};

struct name {
    char text[128];
};

static struct name name_of(const struct loader *loader, const char *name, const char *part)
{
    struct name whole;
    snprintf(whole.text, sizeof whole.text, "%s.%s.%s", loader->prefix, name, part);
    return whole;
}

static ops_tensor load(struct loader *loader, const char *name, const char *part, unsigned flags, int rank,
                       const int64_t *shape)
{
    return device_load(&loader->encoder->device, &loader->checkpoint, name_of(loader, name, part).text, flags,
                       rank, shape);
}

static ops_tensor load_f16(struct loader *loader, const char *name, const char *part, int rank,
                           const int64_t *shape)
{
    return device_convert(&loader->encoder->device, &loader->checkpoint, name_of(loader, name, part).text,
                          OPS_F16, rank, shape);
}

static struct affine load_linear(struct loader *loader, const char *name, int64_t outputs, int64_t inputs)
{
    if (loader->encoder->dtype == OPS_F16) {
        const ops_tensor weights = load_f16(loader, name, "weight", SIZES(outputs, inputs));
        return (struct affine){weights, load_f16(loader, name, "bias", SIZES(outputs))};
    }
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
    ops_tensor *const wide[] = {&e->x, &e->q, &e->k, &e->v, &e->mixed};
    for (size_t i = 0; i < sizeof wide / sizeof(ops_tensor *); i++)
        *wide[i] = device_tensor(&e->device, e->dtype, SIZES(BATCH_TOKENS, e->width));
    e->widened = device_tensor(&e->device, e->dtype, SIZES(BATCH_TOKENS, e->hidden));
    e->change = device_tensor(&e->device, OPS_F32, SIZES(BATCH_TOKENS, e->width));
    e->vectors = device_tensor(&e->device, OPS_F32, SIZES(BATCH_TOKENS, e->width));
    e->input = device_tensor(&e->device, OPS_I32, SIZES(2 * BATCH_TOKENS));
    e->numbers = device_tensor(&e->device, OPS_I32, SIZES(BATCH_TOKENS, 1));
    int32_t numbers[BATCH_TOKENS];
    for (int i = 0; i < BATCH_TOKENS; i++)
        numbers[i] = i;
    must(ops_upload(&e->device.ctx, e->numbers.data, numbers, sizeof numbers));
}

static void make_unit(struct encoder *e)
{
    ops_expr value = parsed("rsqrt(p0)");
    must(ops_expr_set(&value, 0, (double)e->width));
    e->unit = device_tensor(&e->device, OPS_F32, SIZES(e->width));
    must(ops_map(&e->device.ctx, e->unit, &value, NULL, 0, 0));
}

void encoder_open(struct encoder *encoder, const char *folder, ops_dtype dtype)
{
    *encoder = (struct encoder){.dtype = dtype};
    read_settings(encoder, folder);
    device_open(&encoder->device);
    load_weights(encoder, folder);
    make_unit(encoder);
    make_room(encoder);
}

void encoder_close(struct encoder *encoder)
{
    ops_graph_destroy(encoder->graph);
    free(encoder->layers);
    device_close(&encoder->device);
}
