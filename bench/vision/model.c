/* Places a network's maps and weights, and runs its layers. */
#include "bench/vision/model.h"

#include "kit/work.h"

#include <math.h>
#include <stdlib.h>

/* At most this many maps are in use at once: the photo, a block's input or its shortcut, and a layer's own
 * two. */
enum { BUFFERS = 5 };

static void fill(const ops_context *ctx, ops_tensor dense, double size)
{
    const int64_t count = (int64_t)elements_in(dense);
    float *const values = allocate((size_t)count * sizeof *values);
    void *memory;
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(size * random_real());
    must(ops_alloc(ctx->handle, &memory, (size_t)count * sizeof *values));
    must(ops_upload(ctx, memory, values, (size_t)count * sizeof *values));
    must(ops_copy(ctx, dense, ops_dense(memory, OPS_F32, dense.rank, dense.shape)));
    must(ops_sync(ctx));
    ops_free(ctx->handle, memory);
    free(values);
}

static ops_tensor random_tensor(const ops_context *ctx, ops_dtype dtype, struct shape shape, double size)
{
    const ops_tensor tensor = ops_dense(temporary_on(ctx->handle, dense_bytes(dtype, elements_of(shape))),
                                        dtype, shape.rank, shape.size);
    fill(ctx, tensor, size);
    return tensor;
}

static ops_tensor map_of(struct setup setup, int64_t channels, int64_t height, int64_t width)
{
    if (setup.channels_first)
        return ops_dense(NULL, setup.dtype, 4, (const int64_t[]){1, channels, height, width});
    return ops_permute(ops_dense(NULL, setup.dtype, 4, (const int64_t[]){1, height, width, channels}),
                       (const int[]){0, 3, 1, 2});
}

static bool is_read_from(const struct network *network, int map, int first_layer)
{
    for (int i = first_layer; i < network->count; i++)
        if (network->layers[i].input == map || network->layers[i].residual == map)
            return true;
    return map == 0;
}

/* Each map takes the first buffer that holds nothing which is still to be read. */
static void place_maps(struct model *model, const ops_context *ctx)
{
    const struct network *const network = model->network;
    char *buffers[BUFFERS];
    int holder[BUFFERS];
    double largest = 0;
    for (int map = 0; map <= network->count; map++)
        largest = fmax(largest, bytes_in(model->maps[map]));
    for (int map = 0, used = 0; map <= network->count; map++) {
        int i = 0;
        while (i < used && is_read_from(network, holder[i], map - 1))
            i++;
        if (i == BUFFERS)
            give_up("the network holds too many maps at once");
        if (i == used)
            buffers[used++] = temporary_on(ctx->handle, (size_t)largest);
        holder[i] = map;
        model->maps[map].data = buffers[i];
    }
}

/* The weights keep the size of the activations from layer to layer. */
static void place_weights(struct step *step, const ops_context *ctx, const struct layer *layer,
                          int64_t inputs, struct setup setup)
{
    static const char *const expressions[][2] = {[LINEAR] = {"x0", "x0 + x1"},
                                                 [RELU] = {"relu(x0)", "relu(x0 + x1)"},
                                                 [RELU6] = {"clamp(x0, 0, 6)", "clamp(x0 + x1, 0, 6)"}};
    const bool adds = layer->residual != NO_MAP;
    const struct shape shape = SHAPE(layer->channels, inputs / layer->groups, layer->taps, layer->taps);
    const double gain = adds ? 1 : layer->activation == LINEAR ? 3 : 6;
    const ops_tensor filters =
        random_tensor(ctx, setup.dtype, shape, sqrt(gain * layer->channels / (double)elements_of(shape)));
    size_t size;
    must(ops_pack_filters_size(ctx->handle, &size, filters, &step->window, setup.flags));
    must(ops_pack_filters(ctx, &step->filters, temporary_on(ctx->handle, size), size, filters, &step->window,
                          setup.flags));
    step->bias = random_tensor(ctx, setup.dtype, SHAPE(layer->channels), 0.1);
    step->bias.flags |= OPS_CONSTANT;
    step->expr = expression(expressions[layer->activation][adds]);
}

void place_model(struct model *model, const ops_context *ctx, const struct network *network,
                 struct setup setup)
{
    *model =
        (struct model){network, setup.flags, .maps = {map_of(setup, COLOURS, setup.height, setup.width)}};
    random_restart(1);
    for (int i = 0; i < network->count; i++) {
        const struct layer *const layer = &network->layers[i];
        const int64_t *const x = model->maps[layer->input].shape, padding = layer->taps / 2;
        ops_window *const w = &model->steps[i].window;
        *w = (ops_window){{layer->taps, layer->taps},
                          {layer->stride, layer->stride},
                          .pad_before = {padding, padding},
                          .pad_after = {padding, padding},
                          .groups = layer->groups};
        if (layer->kind == MEAN_OF_ALL)
            *w = (ops_window){.size = {x[2], x[3]}};
        model->maps[i + 1] =
            map_of(setup, layer->channels, (x[2] + 2 * padding - w->size[0]) / layer->stride + 1,
                   (x[3] + 2 * padding - w->size[1]) / layer->stride + 1);
        if (layer->kind == CONVOLUTION)
            place_weights(&model->steps[i], ctx, layer, x[1], setup);
    }
    place_maps(model, ctx);
    fill(ctx, model->maps[0], 1);
}

void run_layer(const struct model *model, const ops_context *ctx, int number)
{
    const struct layer *const layer = &model->network->layers[number];
    const struct step *const step = &model->steps[number];
    const ops_tensor out = model->maps[number + 1], x = model->maps[layer->input];
    const bool adds = layer->residual != NO_MAP;
    must(layer->kind == CONVOLUTION
             ? ops_conv(ctx, out, x, step->filters, step->bias, &step->window, &step->expr,
                        adds ? &model->maps[layer->residual] : NULL, adds, model->flags)
             : ops_pool(ctx, out, layer->kind == MAXIMUM ? OPS_REDUCE_MAX : OPS_REDUCE_MEAN, x, &step->window,
                        model->flags));
}

double layer_multiply_adds(const struct model *model, int number)
{
    const struct layer *const layer = &model->network->layers[number];
    return layer->kind == CONVOLUTION ? elements_in(model->maps[number + 1]) *
                                            elements_in(model->steps[number].filters) / layer->channels
                                      : 0;
}

void read_logits(const struct model *model, const ops_context *ctx, double logits[CLASSES])
{
    const ops_tensor *const last = &model->maps[model->network->count];
    void *const stored = temporary(dense_bytes(last->dtype, CLASSES));
    must(ops_download(ctx, stored, last->data, dense_bytes(last->dtype, CLASSES)));
    decode_values(last->dtype, stored, logits, CLASSES);
}
