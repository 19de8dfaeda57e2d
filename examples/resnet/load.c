/* Sets the network up on the device: room for the feature maps, and the weights, folded and packed. */
#include "network.h"

#include <stdio.h>

enum { STEM_SIZE = 7, STEM_CHANNELS = 64, LAST_CHANNELS = STEM_CHANNELS << (STAGES - 1) };

/* Lasts until the network is closed. */
static void *allocate(struct network *net, size_t size)
{
    void **const memory = &net->buffers[net->buffer_count++];
    must(ops_alloc(net->ctx.handle, memory, size));
    return *memory;
}

static ops_tensor filled(struct network *net, int size, const char *value)
{
    const ops_tensor vector = ops_vector(allocate(net, sizeof(float) * (size_t)size), OPS_F32, size);
    const ops_expr constant = parsed(value);
    must(ops_map(&net->ctx, vector, &constant, NULL, 0, 0));
    return vector;
}

static ops_tensor feature_map(struct network *net, int height, int width, int channels, int border)
{
    const int rows = height + 2 * border, columns = width + 2 * border;
    const ops_tensor whole = ops_dense(filled(net, rows * columns * channels, "0").data, OPS_F32, 3,
                                       (const int64_t[]){rows, columns, channels});
    return ops_slice(ops_slice(whole, 0, border, height), 1, border, width);
}

/* The caller frees its data. */
static ops_tensor uploaded(const ops_context *ctx, struct checkpoint *checkpoint, const char *layer,
                           const char *part, int rank, const int64_t *shape)
{
    char name[64];
    snprintf(name, sizeof name, "%s.%s", layer, part);
    return take_weights(checkpoint, ctx, name, rank, shape);
}

static ops_tensor packed(struct network *net, ops_tensor weights)
{
    size_t size;
    must(ops_pack_size(net->ctx.handle, &size, weights, OPS_TRANS_B));
    must(ops_pack(&net->ctx, &weights, allocate(net, size), size, weights, OPS_TRANS_B));
    return weights;
}

struct layer {
    char convolution[32], normalisation[32];
    int inputs, outputs, size, stride;
};

/* Batch normalisation scales each filter and gives it a bias. The same map moves the channels innermost. */
static struct convolution load_convolution(struct network *net, struct checkpoint *checkpoint,
                                           const struct layer *layer)
{
    static const char *const statistics[] = {"weight", "running_var", "bias", "running_mean"};
    enum { FILTERS = 4, PARTS };
    const ops_context *const ctx = &net->ctx;
    const int64_t shape[] = {layer->outputs, layer->inputs, layer->size, layer->size};
    ops_tensor part[PARTS];
    part[FILTERS] = uploaded(ctx, checkpoint, layer->convolution, "weight", 4, shape);
    for (int i = 0; i < FILTERS; i++)
        part[i] = uploaded(ctx, checkpoint, layer->normalisation, statistics[i], 1, shape);

    const ops_expr shift = parsed("x2 - x3 * x0 / sqrt(x1 + 1e-5)"),
                   scale = parsed("x4 * x0 / sqrt(x1 + 1e-5)");
    const ops_tensor bias = filled(net, layer->outputs, "0");
    must(ops_map(ctx, bias, &shift, part, FILTERS, 0));

    /* Both sides are viewed with the outputs last, where the statistics broadcast. */
    const ops_tensor folded =
        ops_dense(net->patches, OPS_F32, 4, (const int64_t[]){shape[0], shape[2], shape[3], shape[1]});
    part[FILTERS] = ops_transpose(ops_transpose(ops_transpose(part[FILTERS], 1, 2), 2, 3), 0, 3);
    must(ops_map(ctx, ops_transpose(folded, 0, 3), &scale, part, PARTS, 0));
    const ops_tensor weights = packed(net, ops_matrix(folded.data, OPS_F32, shape[0], folded.stride[0]));
    for (int i = 0; i < PARTS; i++)
        ops_free(ctx->handle, part[i].data);
    return (struct convolution){layer->size, layer->stride, weights, bias};
}

static struct convolution load_in_block(struct network *net, struct checkpoint *checkpoint, int stage,
                                        int block, struct layer layer)
{
    const struct layer named = layer;
    snprintf(layer.convolution, sizeof layer.convolution, "layer%d.%d.%.12s", stage + 1, block,
             named.convolution);
    snprintf(layer.normalisation, sizeof layer.normalisation, "layer%d.%d.%.12s", stage + 1, block,
             named.normalisation);
    return load_convolution(net, checkpoint, &layer);
}

/* Each stage after the first starts by halving the sides and doubling the channels. */
static void load_stage(struct network *net, struct checkpoint *checkpoint, int index)
{
    struct stage *const stage = &net->stages[index];
    const int side = SIDE / 4 >> index, channels = STEM_CHANNELS << index;
    stage->features = feature_map(net, side, side, channels, 1);
    stage->hidden = feature_map(net, side, side, channels, 1);
    for (int block = 0; block < BLOCKS; block++) {
        const int stride = index > 0 && block == 0 ? 2 : 1;
        stage->first[block] =
            load_in_block(net, checkpoint, index, block,
                          (struct layer){"conv1", "bn1", channels / stride, channels, 3, stride});
        stage->second[block] = load_in_block(net, checkpoint, index, block,
                                             (struct layer){"conv2", "bn2", channels, channels, 3, 1});
    }
    if (index > 0)
        stage->shortcut =
            load_in_block(net, checkpoint, index, 0,
                          (struct layer){"downsample.0", "downsample.1", channels / 2, channels, 1, 2});
}

static void load_head(struct network *net, struct checkpoint *checkpoint)
{
    const int64_t shape[] = {CLASSES, LAST_CHANNELS};
    const ops_tensor weights = uploaded(&net->ctx, checkpoint, "fc", "weight", 2, shape);
    net->head_weights = packed(net, weights);
    ops_free(net->ctx.handle, weights.data);
    net->head_bias = uploaded(&net->ctx, checkpoint, "fc", "bias", 1, shape);
    net->buffers[net->buffer_count++] = net->head_bias.data;
    net->ones = filled(net, (SIDE / 32 + 2) * (SIDE / 32 + 2), "1");
    net->averages = filled(net, LAST_CHANNELS, "0");
    net->logits = filled(net, CLASSES, "0");
}

void network_open(struct network *net, struct checkpoint *checkpoint)
{
    *net = (struct network){.unchanged = parsed("x0"),
                            .relu = parsed("relu(x0)"),
                            .relu_of_sum = parsed("relu(x0 + x1)"),
                            .largest = parsed("max(max(x0, x1), x2)")};
    must(ops_open(&net->ctx, NULL));
    /* The last stage's filters, which pass through here, are larger than any layer's patches. */
    const size_t patches_size = sizeof(float) * LAST_CHANNELS * 3 * 3 * LAST_CHANNELS;
    net->patches = allocate(net, patches_size);
    /* A GPU wants few launches. On a CPU the workspace is a guide to what the caches hold. */
    net->band_size =
        ops_handle_device(net->ctx.handle) == OPS_DEVICE_CUDA ? patches_size : net->ctx.workspace.size / 2;
    net->photo = feature_map(net, SIDE, SIDE, COLOURS, 0);
    net->padded_photo = feature_map(net, SIDE, SIDE, COLOURS, STEM_SIZE / 2);
    net->stem_features = feature_map(net, SIDE / 2, SIDE / 2, STEM_CHANNELS, 1);
    net->half_pooled = feature_map(net, SIDE / 4, SIDE / 2, STEM_CHANNELS, 1);
    net->stem = load_convolution(net, checkpoint,
                                 &(struct layer){"conv1", "bn1", COLOURS, STEM_CHANNELS, STEM_SIZE, 2});
    for (int stage = 0; stage < STAGES; stage++)
        load_stage(net, checkpoint, stage);
    load_head(net, checkpoint);
}

void network_close(struct network *net)
{
    while (net->buffer_count > 0)
        ops_free(net->ctx.handle, net->buffers[--net->buffer_count]);
    ops_close(&net->ctx);
}
