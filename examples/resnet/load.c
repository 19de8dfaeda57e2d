/* Sets the network up on the device: the weights, folded and packed, room for the feature maps, and the
 * graph. */
#include "network.h"

#include <stdio.h>

enum { STAGES = 4, STEM_TAPS = 7, STEM_CHANNELS = 64, EXPANSION = 4 /* of a bottleneck */ };

/* The caller frees its data. */
static ops_tensor uploaded(struct network *net, struct checkpoint *checkpoint, const char *layer,
                           const char *part, int rank, const int64_t *shape)
{
    char name[64];
    snprintf(name, sizeof name, "%s.%s", layer, part);
    return take_weights(checkpoint, &net->device.ctx, name, rank, shape);
}

/* A copy in that type, which lasts. It frees the original. */
static ops_tensor kept(struct network *net, ops_tensor original, ops_dtype dtype)
{
    const ops_context *const ctx = &net->device.ctx;
    ops_tensor copy = device_tensor(&net->device, dtype, original.rank, original.shape);
    must(ops_copy(ctx, copy, original));
    must(ops_sync(ctx));
    ops_free(ctx->handle, original.data);
    copy.flags |= OPS_CONSTANT;
    return copy;
}

struct layer {
    char convolution[32], normalisation[32];
    int64_t inputs, outputs, taps, stride;
};

/* Batch normalisation scales each filter and gives it a bias. */
static struct convolution load_convolution(struct network *net, struct checkpoint *checkpoint,
                                           const struct layer *layer)
{
    static const char *const statistics[] = {"weight", "running_var", "bias", "running_mean"};
    enum { FILTERS = 4, PARTS };
    const ops_context *const ctx = &net->device.ctx;
    const int64_t shape[] = {layer->outputs, layer->inputs, layer->taps, layer->taps},
                  padding = layer->taps / 2;
    ops_tensor part[PARTS];
    part[FILTERS] = uploaded(net, checkpoint, layer->convolution, "weight", 4, shape);
    for (int i = 0; i < FILTERS; i++)
        part[i] = uploaded(net, checkpoint, layer->normalisation, statistics[i], 1, shape);

    struct convolution loaded = {.bias = device_tensor(&net->device, OPS_F32, 1, shape),
                                 .window = {.stride = {layer->stride, layer->stride},
                                            .pad_before = {padding, padding},
                                            .pad_after = {padding, padding}}};
    const ops_expr shift = parsed("x2 - x3 * x0 / sqrt(x1 + 1e-5)"),
                   scale = parsed("x4 * x0 / sqrt(x1 + 1e-5)");
    must(ops_map(ctx, loaded.bias, &shift, part, FILTERS, 0));

    /* Both sides are viewed with the filters last, where the statistics broadcast. */
    ops_tensor folded = ops_dense(NULL, net->dtype, 4, shape);
    must(ops_alloc(ctx->handle, &folded.data, ops_bytes(net->dtype, shape[0] * folded.stride[0])));
    part[FILTERS] = ops_transpose(part[FILTERS], 0, 3);
    must(ops_map(ctx, ops_transpose(folded, 0, 3), &scale, part, PARTS, 0));
    size_t size;
    must(ops_pack_filters_size(ctx->handle, &size, folded, &loaded.window, net->flags));
    void *const memory = device_tensor(&net->device, OPS_U8, SIZES((int64_t)size)).data;
    must(ops_pack_filters(ctx, &loaded.filters, memory, size, folded, &loaded.window, net->flags));
    ops_free(ctx->handle, folded.data);
    for (int i = 0; i < PARTS; i++)
        ops_free(ctx->handle, part[i].data);
    return loaded;
}

/* The block's first layer of 3 by 3 has its stride. Returns its channels. */
static int64_t load_block(struct network *net, struct checkpoint *checkpoint, int stage, int number,
                          int64_t inputs)
{
    struct block *const block = &net->blocks[net->block_count++];
    const bool bottleneck = net->depth == MOST_DEPTH;
    const int64_t width = STEM_CHANNELS << stage, outputs = bottleneck ? EXPANSION * width : width;
    const int64_t stride = stage > 0 && number == 0 ? 2 : 1;
    for (int i = 0; i < net->depth; i++) {
        struct layer layer = {.inputs = i == 0 ? inputs : width,
                              .outputs = i + 1 == net->depth ? outputs : width,
                              .taps = bottleneck && i != 1 ? 1 : 3,
                              .stride = i == bottleneck ? stride : 1};
        snprintf(layer.convolution, sizeof layer.convolution, "layer%d.%d.conv%d", stage + 1, number, i + 1);
        snprintf(layer.normalisation, sizeof layer.normalisation, "layer%d.%d.bn%d", stage + 1, number,
                 i + 1);
        block->layers[i] = load_convolution(net, checkpoint, &layer);
    }
    if (inputs != outputs) {
        struct layer layer = {.inputs = inputs, .outputs = outputs, .taps = 1, .stride = stride};
        snprintf(layer.convolution, sizeof layer.convolution, "layer%d.0.downsample.0", stage + 1);
        snprintf(layer.normalisation, sizeof layer.normalisation, "layer%d.0.downsample.1", stage + 1);
        block->shortcut = load_convolution(net, checkpoint, &layer);
    }
    return outputs;
}

static void load_weights(struct network *net, struct checkpoint *checkpoint)
{
    static const int of_18[STAGES] = {2, 2, 2, 2}, of_50[STAGES] = {3, 4, 6, 3};
    const bool is_50 = checkpoint_has(checkpoint, "layer1.0.conv3.weight");
    int64_t channels = STEM_CHANNELS;
    net->depth = is_50 ? MOST_DEPTH : 2;
    net->stem =
        load_convolution(net, checkpoint, &(struct layer){"conv1", "bn1", COLOURS, channels, STEM_TAPS, 2});
    for (int stage = 0; stage < STAGES; stage++)
        for (int number = 0; number < (is_50 ? of_50 : of_18)[stage]; number++)
            channels = load_block(net, checkpoint, stage, number, channels);
    net->head_weights =
        kept(net, uploaded(net, checkpoint, "fc", "weight", SIZES(CLASSES, channels)), net->dtype);
    net->head_bias = kept(net, uploaded(net, checkpoint, "fc", "bias", SIZES(CLASSES)), OPS_F32);
}

static ops_tensor by_colour(struct network *net, const float values[COLOURS])
{
    const ops_tensor vector = device_tensor(&net->device, OPS_F32, SIZES(COLOURS));
    must(ops_upload(&net->device.ctx, vector.data, values, sizeof(float[COLOURS])));
    return vector;
}

void network_open(struct network *net, struct checkpoint *checkpoint, ops_dtype dtype, unsigned flags)
{
    struct device *const device = &net->device;
    *net = (struct network){.dtype = dtype, .flags = flags};
    device_open(device);
    load_weights(net, checkpoint);
    net->means = by_colour(net, (const float[]){0.485F, 0.456F, 0.406F}); /* from the models' cards */
    net->deviations = by_colour(net, (const float[]){0.229F, 0.224F, 0.225F});
    net->photo = device_tensor(device, OPS_U8, SIZES(SIDE, SIDE, COLOURS));
    net->input = device_tensor(device, dtype, SIZES(SIDE, SIDE, COLOURS));
    net->logits = device_tensor(device, OPS_F32, SIZES(CLASSES));
    for (int i = 0; i < 2; i++) { /* none is larger than the stem's */
        net->features[i] = device_tensor(device, dtype, SIZES(SIDE / 2, SIDE / 2, STEM_CHANNELS)).data;
        net->hidden[i] = device_tensor(device, dtype, SIZES(SIDE / 2, SIDE / 2, STEM_CHANNELS)).data;
    }
    ops_context recorder;
    must(ops_graph_begin(&device->ctx, &net->graph, &recorder));
    network_forward(net, &recorder);
    must(ops_graph_end(net->graph));
}

void network_close(struct network *net)
{
    ops_graph_destroy(net->graph);
    device_close(&net->device);
}
