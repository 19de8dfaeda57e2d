/* Sets a model up on the device. */
#include "model.h"

#include "common/program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A tensor's name in a Hugging Face folder, and in GGUF. */
#define NAMES(in_folder, in_gguf) ((const char *const[]){in_folder, in_gguf})

struct loader {
    struct model *model;
    struct checkpoint *checkpoint;
    int64_t layer; /* -1 outside the layers */
};

struct name {
    char text[96];
};

static struct name name_of(const struct loader *loader, const char *const names[2], const char *part)
{
    const bool is_gguf = loader->model->architecture.is_gguf;
    struct name name;
    if (loader->layer < 0)
        snprintf(name.text, sizeof name.text, "%s.%s", names[is_gguf], part);
    else
        snprintf(name.text, sizeof name.text, "%s.%d.%s.%s", is_gguf ? "blk" : "model.layers",
                 (int)loader->layer, names[is_gguf], part);
    return name;
}

static ops_tensor load_vector(const struct loader *loader, const char *const names[2], const char *part,
                              int64_t size)
{
    return device_load(&loader->model->device, loader->checkpoint, name_of(loader, names, part).text, 0,
                       SIZES(size));
}

static ops_tensor load_matrix(const struct loader *loader, const char *const names[2], int64_t outputs,
                              int64_t inputs)
{
    return device_load(&loader->model->device, loader->checkpoint, name_of(loader, names, "weight").text,
                       OPS_TRANS_B, SIZES(outputs, inputs));
}

static struct linear load_linear(const struct loader *loader, const char *const names[2], int64_t outputs,
                                 int64_t inputs)
{
    const bool has_bias = checkpoint_has(loader->checkpoint, name_of(loader, names, "bias").text);
    return (struct linear){load_matrix(loader, names, outputs, inputs),
                           has_bias ? load_vector(loader, names, "bias", outputs) : ops_none()};
}

static ops_dtype cache_type(const struct model *model)
{
    return model->mode == OPS_FAST_MATH ? OPS_F16 : OPS_F32;
}

static void load_layer(const struct loader *loader, struct layer *layer)
{
    struct model *const model = loader->model;
    const struct architecture *const a = &model->architecture;
    const int64_t q_width = a->heads * a->head_size, kv_width = a->kv_heads * a->head_size;
    layer->attention_norm = load_vector(loader, NAMES("input_layernorm", "attn_norm"), "weight", a->width);
    layer->q = load_linear(loader, NAMES("self_attn.q_proj", "attn_q"), q_width, a->width);
    layer->k = load_linear(loader, NAMES("self_attn.k_proj", "attn_k"), kv_width, a->width);
    layer->v = load_linear(loader, NAMES("self_attn.v_proj", "attn_v"), kv_width, a->width);
    if (a->norms_heads) {
        layer->q_norm = load_vector(loader, NAMES("self_attn.q_norm", "attn_q_norm"), "weight", a->head_size);
        layer->k_norm = load_vector(loader, NAMES("self_attn.k_norm", "attn_k_norm"), "weight", a->head_size);
    }
    layer->output = load_linear(loader, NAMES("self_attn.o_proj", "attn_output"), a->width, q_width);
    layer->mlp_norm = load_vector(loader, NAMES("post_attention_layernorm", "ffn_norm"), "weight", a->width);
    layer->up = load_linear(loader, NAMES("mlp.up_proj", "ffn_up"), a->hidden, a->width);
    layer->gate = load_linear(loader, NAMES("mlp.gate_proj", "ffn_gate"), a->hidden, a->width);
    layer->down = load_linear(loader, NAMES("mlp.down_proj", "ffn_down"), a->width, a->hidden);
    layer->keys =
        device_tensor(&model->device, cache_type(model), SIZES(a->kv_heads, model->context, a->head_size));
    layer->values =
        device_tensor(&model->device, cache_type(model), SIZES(a->kv_heads, model->context, a->head_size));
}

/* A matrix is in memory twice while it is packed, so the largest come first. */
static void load_weights(struct model *model, struct checkpoint *checkpoint)
{
    const struct architecture *const a = &model->architecture;
    struct loader loader = {model, checkpoint, -1};
    model->embedding = load_matrix(&loader, NAMES("model.embed_tokens", "token_embd"), -1, a->width);
    model->vocabulary = model->embedding.shape[0];
    model->head = a->ties_head
                      ? model->embedding
                      : load_matrix(&loader, NAMES("lm_head", "output"), model->vocabulary, a->width);
    model->final_norm = load_vector(&loader, NAMES("model.norm", "output_norm"), "weight", a->width);
    model->layers = zeroed((size_t)a->layers, sizeof *model->layers);
    for (loader.layer = 0; loader.layer < a->layers; loader.layer++)
        load_layer(&loader, &model->layers[loader.layer]);
    checkpoint_close(checkpoint, (const char *const[]){".rotary_emb.inv_freq", "lm_head.weight", NULL});
}

/* The angle is rounded to f32, as it was in training. */
static ops_tensor angle_table(struct model *model, double (*function)(double))
{
    const int64_t pairs = model->architecture.head_size / 2;
    ops_tensor table = device_tensor(&model->device, OPS_F32, SIZES(model->context, pairs));
    const size_t count = (size_t)(model->context * pairs);
    float *const values = zeroed(count, sizeof *values);
    for (int64_t place = 0; place < model->context; place++)
        for (int64_t pair = 0; pair < pairs; pair++)
            values[place * pairs + pair] =
                (float)function((float)place * model->architecture.frequencies[pair]);
    must(ops_upload(&model->device.ctx, table.data, values, count * sizeof *values));
    free(values);
    table.flags |= OPS_CONSTANT;
    return table;
}

/* What goes into a product is bf16 if the weights are no finer, which lets it use the fastest instructions.
 */
static void make_room(struct model *model)
{
    const struct architecture *const a = &model->architecture;
    struct device *const device = &model->device;
    const int32_t weights = model->layers[0].up.weights.dtype;
    const ops_dtype factor =
        model->mode == OPS_FAST_MATH && weights != OPS_F32 && weights != OPS_F16 ? OPS_BF16 : OPS_F32;
    const int64_t batch = model->batch, q_width = a->heads * a->head_size,
                  kv_width = a->kv_heads * a->head_size;
    model->input = device_tensor(device, OPS_I32, SIZES(1 + 2 * batch));
    model->length = ops_slice(model->input, 0, 0, 1);
    const ops_tensor tokens = ops_reshape(ops_slice(model->input, 0, 1, 2 * batch), SIZES(batch, 2));
    model->room =
        (struct activations){.ids = ops_select(tokens, 1, 0),
                             .places = ops_select(tokens, 1, 1),
                             .x = device_tensor(device, OPS_F32, SIZES(batch, a->width)),
                             .normed = device_tensor(device, factor, SIZES(batch, a->width)),
                             .change = device_tensor(device, OPS_F32, SIZES(batch, a->width)),
                             .q = device_tensor(device, OPS_F32, SIZES(batch, q_width)),
                             .k = device_tensor(device, OPS_F32, SIZES(batch, kv_width)),
                             .v = device_tensor(device, OPS_F32, SIZES(batch, kv_width)),
                             .turned_q = device_tensor(device, cache_type(model), SIZES(batch, q_width)),
                             .mixed = device_tensor(device, factor, SIZES(batch, q_width)),
                             .gate = device_tensor(device, factor, SIZES(batch, a->hidden)),
                             .up = device_tensor(device, factor, SIZES(batch, a->hidden))};
}

void model_load(struct model *model, struct checkpoint *checkpoint)
{
    device_open(&model->device);
    load_weights(model, checkpoint);
    model->cosines = angle_table(model, cos);
    model->sines = angle_table(model, sin);
    model->swiglu = parsed("silu(x0) * x1");
    make_room(model);
}

void model_close(struct model *model)
{
    free(model->architecture.frequencies);
    free(model->layers);
    device_close(&model->device);
}
