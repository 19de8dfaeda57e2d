/* Classifies handwritten digits that the network has never seen, on whichever device is there.
 *
 * The images are from "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, in the UCI
 * Machine Learning Repository. train.py made the network. */
#include <ops.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "network.inc"

#define CHECK(call)                                            \
    do {                                                       \
        if ((call) != OPS_OK) {                                \
            fprintf(stderr, "digits: %s\n", ops_last_error()); \
            exit(EXIT_FAILURE);                                \
        }                                                      \
    } while (0)

enum { MOST_BUFFERS = 16, TIMED_RUNS = 200 };

struct network {
    ops_context ctx;
    ops_expr relu;
    unsigned flags;
    ops_tensor pixel_mean, pixel_scale, weight1, scale1, shift1, weight2, bias2, scale2, weight3, bias3;
    ops_tensor images, input, hidden1, hidden2, logits;
    void *buffers[MOST_BUFFERS];
    int buffer_count;
};

/* A matrix on the device. With values it is a constant, which lets a GPU fetch it early. */
static ops_tensor matrix(struct network *net, const float *values, int rows, int columns)
{
    void **const memory = &net->buffers[net->buffer_count++];
    const size_t size = sizeof(float) * (size_t)rows * (size_t)columns;
    CHECK(ops_alloc(net->ctx.handle, memory, size));
    ops_tensor tensor = ops_matrix(*memory, OPS_F32, rows, columns);
    if (values) {
        CHECK(ops_upload(&net->ctx, *memory, values, size));
        CHECK(ops_sync(&net->ctx));
        tensor.flags = OPS_CONSTANT;
    }
    return tensor;
}

static ops_tensor row_of(ops_tensor tensor, int row)
{
    return ops_vector(ops_slice(tensor, 0, row, 1).data, OPS_F32, tensor.shape[1]);
}

static ops_tensor vector(struct network *net, const float *values, int size)
{
    return row_of(matrix(net, values, 1, size), 0);
}

static void open_network(struct network *net, ops_device device)
{
    CHECK(ops_open(&net->ctx, &(ops_config){.device = (int32_t)device}));
    CHECK(ops_expr_parse(&net->relu, "relu(x0)"));
    net->pixel_mean = vector(net, pixel_mean, PIXELS);
    net->pixel_scale = vector(net, pixel_scale, PIXELS);
    net->weight1 = matrix(net, weight1, HIDDEN1, PIXELS);
    net->scale1 = vector(net, scale1, HIDDEN1);
    net->shift1 = vector(net, shift1, HIDDEN1);
    net->weight2 = matrix(net, weight2, HIDDEN2, HIDDEN1);
    net->bias2 = vector(net, bias2, HIDDEN2);
    net->scale2 = vector(net, scale2, HIDDEN2);
    net->weight3 = matrix(net, weight3, DIGITS, HIDDEN2);
    net->bias3 = vector(net, bias3, DIGITS);
    net->images = matrix(net, images, IMAGES, PIXELS);
    net->input = matrix(net, NULL, IMAGES, PIXELS);
    net->hidden1 = matrix(net, NULL, IMAGES, HIDDEN1);
    net->hidden2 = matrix(net, NULL, IMAGES, HIDDEN2);
    net->logits = matrix(net, NULL, IMAGES, DIGITS);
}

static void close_network(struct network *net)
{
    while (net->buffer_count > 0)
        ops_free(net->ctx.handle, net->buffers[--net->buffer_count]);
    ops_close(&net->ctx);
}

/* out = in weight' + bias, where a single row is a matrix times a vector. */
static void dense(const struct network *net, ops_tensor out, ops_tensor in, ops_tensor weight,
                  ops_tensor bias)
{
    if (in.shape[0] > 1) {
        CHECK(ops_linear(&net->ctx, out, in, weight, bias, OPS_TRANS_B | net->flags));
        return;
    }
    CHECK(ops_gemv(&net->ctx, row_of(out, 0), 1, weight, row_of(in, 0), 0, net->flags));
    if (bias.data)
        CHECK(ops_add(&net->ctx, out, out, bias));
}

/* Batch normalisation is a scale and a shift; in the second layer the shift has become a bias. */
static void infer(const struct network *net, int first, int count)
{
    const ops_context *const ctx = &net->ctx;
    const ops_tensor input = ops_slice(net->input, 0, first, count);
    const ops_tensor hidden1 = ops_slice(net->hidden1, 0, first, count);
    const ops_tensor hidden2 = ops_slice(net->hidden2, 0, first, count);
    CHECK(ops_batch_k_minus_scale(ctx, input, ops_slice(net->images, 0, first, count), net->pixel_scale,
                                  net->pixel_mean));
    dense(net, hidden1, input, net->weight1, ops_none());
    CHECK(ops_batch_k_scale_plus(ctx, hidden1, hidden1, net->scale1, net->shift1));
    CHECK(ops_map(ctx, hidden1, &net->relu, &hidden1, 1, net->flags));
    dense(net, hidden2, hidden1, net->weight2, net->bias2);
    CHECK(ops_batch_k_scale(ctx, hidden2, hidden2, net->scale2));
    CHECK(ops_map(ctx, hidden2, &net->relu, &hidden2, 1, net->flags));
    dense(net, ops_slice(net->logits, 0, first, count), hidden2, net->weight3, net->bias3);
}

static void classify(const struct network *net, int batch, float logits[IMAGES][DIGITS])
{
    for (int first = 0; first < IMAGES; first += batch)
        infer(net, first, batch);
    CHECK(ops_download(&net->ctx, logits, net->logits.data, sizeof(float) * IMAGES * DIGITS));
}

static double microseconds(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Returns whether the results are those of the oracle and of the training script. */
static int report(const struct network *net, int batch, float exact[IMAGES][DIGITS])
{
    static float logits[IMAGES][DIGITS];
    classify(net, batch, logits);
    int right = 0;
    float difference = 0;
    for (int image = 0; image < IMAGES; image++) {
        int best = 0;
        for (int digit = 0; digit < DIGITS; digit++) {
            const float apart = fabsf(logits[image][digit] - exact[image][digit]);
            difference = apart > difference || isnan(apart) ? apart : difference;
            best = logits[image][digit] > logits[image][best] ? digit : best;
        }
        right += best == labels[image];
    }
    const double start = microseconds();
    for (int run = 0; run < TIMED_RUNS; run++) {
        infer(net, 0, batch);
        CHECK(ops_sync(&net->ctx));
    }
    printf("batch of %3d: %d of %d right (%.1f%%), at most %.1e from the oracle, %.1f us a batch, on %s\n",
           batch, right, IMAGES, 100.0 * right / IMAGES, difference, (microseconds() - start) / TIMED_RUNS,
           ops_last_path());
    return right == RIGHT_IN_TRAINING_SCRIPT && difference < 1e-4F;
}

/* FNV-1a over the bytes of the logits. */
static uint64_t digest(const struct network *net, int batch)
{
    static float logits[IMAGES][DIGITS];
    classify(net, batch, logits);
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < sizeof logits; i++)
        hash = (hash ^ ((const unsigned char *)logits)[i]) * 0x100000001B3U;
    return hash;
}

int main(void)
{
    static struct network net, oracle;
    static float exact[IMAGES][DIGITS];
    open_network(&net, OPS_DEVICE_AUTO);
    open_network(&oracle, OPS_DEVICE_REFERENCE);
    classify(&oracle, IMAGES, exact);
    close_network(&oracle);

    printf("libops %s on %s\n", ops_version(), ops_handle_describe(net.ctx.handle));
    const int batched = report(&net, IMAGES, exact), one_by_one = report(&net, 1, exact);

    net.flags = OPS_REPRODUCIBLE;
    const uint64_t together = digest(&net, IMAGES), apart = digest(&net, 1);
    printf("OPS_REPRODUCIBLE: logits %016" PRIx64 " in one batch, %016" PRIx64 " one by one\n", together,
           apart);
    close_network(&net);
    return batched && one_by_one && together == apart ? EXIT_SUCCESS : EXIT_FAILURE;
}
