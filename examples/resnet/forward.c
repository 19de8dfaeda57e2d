/* ResNet-18's layers, as views and libops calls. Nothing here knows which device it runs on. */
#include "network.h"

/* A view of the window under each output pixel: [height, width, size, size * channels]. */
static ops_tensor windows(ops_tensor in, const struct convolution *layer)
{
    const int64_t row = in.stride[0], pixel = in.stride[1];
    return (ops_tensor){
        .data = (float *)in.data - layer->size / 2 * (row + pixel),
        .dtype = OPS_F32,
        .rank = 4,
        .shape = {in.shape[0] / layer->stride, in.shape[1] / layer->stride, layer->size, layer->size * pixel},
        .stride = {layer->stride * row, layer->stride * pixel, row, 1}};
}

/* out = finish(x0 = the windows' products with the filters, x1 = out) */
static void convolve_band(const struct network *net, ops_tensor out, ops_tensor view,
                          const struct convolution *layer, const ops_expr *finish)
{
    const int64_t shape[] = {out.shape[0], out.shape[1], layer->weights.shape[1]};
    must(ops_copy(&net->ctx, ops_dense(net->patches, OPS_F32, 4, view.shape), view));
    must(ops_linear_map(&net->ctx, out, ops_dense(net->patches, OPS_F32, 3, shape), layer->weights,
                        layer->bias, finish, &out, 1, OPS_TRANS_B));
}

/* Goes down the image in bands whose patches stay in cache. Each band reads all the filters, so a band
 * smaller than they are would save nothing. */
static void convolve(const struct network *net, ops_tensor out, ops_tensor in,
                     const struct convolution *layer, const ops_expr *finish)
{
    const int64_t height = out.shape[0], window = layer->weights.shape[1];
    const int64_t cached = (int64_t)(net->band_size / sizeof(float)) / window;
    const int64_t band_pixels = cached > out.shape[2] ? cached : out.shape[2];
    const int64_t bands = (height * out.shape[1] + band_pixels - 1) / band_pixels;
    for (int64_t band = 0; band < bands; band++) {
        const int64_t first = height * band / bands, rows = height * (band + 1) / bands - first;
        convolve_band(net, ops_slice(out, 0, first, rows), ops_slice(windows(in, layer), 0, first, rows),
                      layer, finish);
    }
}

/* The largest of three neighbours along an axis, at every second place. After a relu, zeros can pad. */
static void pool(const struct network *net, ops_tensor out, ops_tensor in, int axis)
{
    ops_tensor neighbours[3];
    for (int i = 0; i < 3; i++) {
        neighbours[i] = in;
        neighbours[i].data = (float *)in.data + (i - 1) * in.stride[axis];
        neighbours[i].shape[axis] /= 2;
        neighbours[i].stride[axis] *= 2;
    }
    must(ops_map(&net->ctx, out, &net->largest, neighbours, 3, 0));
}

/* Each block adds to the stage's features in place. */
static void run_stage(const struct network *net, const struct stage *stage, ops_tensor in)
{
    if (stage->shortcut.size > 0)
        convolve(net, stage->features, in, &stage->shortcut, &net->unchanged);
    for (int block = 0; block < BLOCKS; block++) {
        convolve(net, stage->hidden, block == 0 ? in : stage->features, &stage->first[block], &net->relu);
        convolve(net, stage->features, stage->hidden, &stage->second[block], &net->relu_of_sum);
    }
}

/* With its border, which adds nothing to the sum, a feature map is one matrix of pixels by channels. */
static void average(const struct network *net, ops_tensor in)
{
    const ops_tensor pixels =
        ops_matrix((float *)in.data - in.stride[0] - in.stride[1], OPS_F32, net->ones.shape[0], in.shape[2]);
    must(ops_gemv(&net->ctx, net->averages, 1.0 / (double)(in.shape[0] * in.shape[1]), pixels, net->ones, 0,
                  OPS_TRANS_A));
}

void network_run(const struct network *net, float pixels[SIDE][SIDE][COLOURS], float logits[CLASSES])
{
    const ops_context *const ctx = &net->ctx;
    must(ops_upload(ctx, net->photo.data, pixels, sizeof(float[SIDE][SIDE][COLOURS])));
    must(ops_copy(ctx, net->padded_photo, net->photo));
    convolve(net, net->stem_features, net->padded_photo, &net->stem, &net->relu);
    pool(net, net->half_pooled, net->stem_features, 0);
    pool(net, net->stages[0].features, net->half_pooled, 1);
    for (int i = 0; i < STAGES; i++)
        run_stage(net, &net->stages[i], net->stages[i > 0 ? i - 1 : 0].features);
    average(net, net->stages[STAGES - 1].features);
    must(ops_linear(ctx, net->logits, net->averages, net->head_weights, net->head_bias, OPS_TRANS_B));
    must(ops_download(ctx, logits, net->logits.data, sizeof(float[CLASSES])));
}
