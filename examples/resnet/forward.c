/* ResNet's layers, as libops calls. Nothing here knows which device it runs on. */
#include "network.h"

/* [1, channels, side, side], held channels last. */
static ops_tensor feature_map(const struct network *net, void *memory, int64_t channels, int64_t side)
{
    return ops_permute(ops_dense(memory, net->dtype, SIZES(1, side, side, channels)),
                       (const int[]){0, 3, 1, 2});
}

/* In the expression, x1 is what the memory held before. */
static ops_tensor convolve(const struct network *net, const ops_context *ctx, void *memory, ops_tensor x,
                           const struct convolution *layer, const char *expression, bool adds)
{
    const ops_tensor out =
        feature_map(net, memory, layer->bias.shape[0], x.shape[2] / layer->window.stride[0]);
    const ops_expr expr = parsed(expression);
    must(ops_conv(ctx, out, x, layer->filters, layer->bias, &layer->window, &expr, &out, adds, net->flags));
    return out;
}

/* It adds to its input in place, or to what its shortcut makes of that. */
static ops_tensor run_block(const struct network *net, const ops_context *ctx, const struct block *block,
                            ops_tensor x)
{
    void *features = x.data;
    if (block->shortcut.bias.data) {
        features = net->features[x.data == net->features[0]];
        convolve(net, ctx, features, x, &block->shortcut, "x0", false);
    }
    for (int i = 0; i + 1 < net->depth; i++)
        x = convolve(net, ctx, net->hidden[i], x, &block->layers[i], "relu(x0)", false);
    return convolve(net, ctx, features, x, &block->layers[net->depth - 1], "relu(x0 + x1)", true);
}

void network_forward(const struct network *net, const ops_context *ctx)
{
    const ops_expr normalise = parsed("(x0 / 255 - x1) / x2");
    must(ops_map(ctx, net->input, &normalise, (ops_tensor[]){net->photo, net->means, net->deviations}, 3, 0));
    const ops_tensor input = feature_map(net, net->input.data, COLOURS, SIDE);
    const ops_tensor stem = convolve(net, ctx, net->hidden[0], input, &net->stem, "relu(x0)", false);

    const ops_window halving = {.size = {3, 3}, .stride = {2, 2}, .pad_before = {1, 1}, .pad_after = {1, 1}};
    ops_tensor x = feature_map(net, net->features[0], stem.shape[1], stem.shape[2] / 2);
    must(ops_pool(ctx, x, OPS_REDUCE_MAX, stem, &halving, 0));
    for (int i = 0; i < net->block_count; i++)
        x = run_block(net, ctx, &net->blocks[i], x);

    const ops_tensor means = feature_map(net, net->hidden[0], x.shape[1], 1);
    must(ops_pool(ctx, means, OPS_REDUCE_MEAN, x, &(ops_window){.size = {x.shape[2], x.shape[3]}}, 0));
    must(ops_linear(ctx, net->logits, ops_reshape(means, SIZES(-1)), net->head_weights, net->head_bias,
                    OPS_TRANS_B | net->flags));
}
