/* Convolution and pooling under OPS_REPRODUCIBLE: the orders in ops_reproducible(7), and one set of digests.
 */
#include "kit/families/conv_case.h"
#include "support/digest.h"

#include <math.h>

enum { RUN = 256 };

struct output {
    int64_t row, column, channel;
};

/* The cases have one image, in f32 and channels last, with every field of the window given. */
static bool pixel_under(float *value, const struct conv_case *c, const struct job *job, struct output output,
                        int64_t row, int64_t tap, int64_t channel)
{
    const ops_window *const w = &c->window;
    const int64_t y = output.row * w->stride[0] + row * w->dilation[0] - w->pad_before[0];
    const int64_t x = output.column * w->stride[1] + tap * w->dilation[1] - w->pad_before[1];
    const bool inside = y >= 0 && y < c->height && x >= 0 && x < c->width;
    *value = inside ? (float)job->in[IMAGES]->values[(y * c->width + x) * c->channels + channel] : 0;
    return inside;
}

static float convolved(const struct conv_case *c, const struct job *job, struct output output)
{
    const int64_t *const size = c->window.size, channels = c->channels / c->window.groups;
    const int64_t k = size[0] * size[1] * channels, group = output.channel / (c->filters / c->window.groups);
    float total = 0, run = 0, x;
    for (int64_t p = 0; p < k; p++) {
        const int64_t channel = p % channels, tap = p / channels;
        const double weight =
            job->in[FILTERS]->values[(output.channel * channels + channel) * size[0] * size[1] + tap];
        pixel_under(&x, c, job, output, tap / size[1], tap % size[1], group * channels + channel);
        run = fmaf(x, (float)weight, run);
        if ((p + 1) % RUN == 0 || p + 1 == k) {
            total += run;
            run = 0;
        }
    }
    return total + (float)job->in[FILTER_BIAS]->values[output.channel];
}

static float mean(const struct conv_case *c, const struct job *job, struct output output)
{
    float total = 0, count = 0, x;
    for (int64_t row = 0; row < c->window.size[0]; row++) {
        float run = 0;
        for (int64_t tap = 0, taken = 0; tap < c->window.size[1]; tap++) {
            if (!pixel_under(&x, c, job, output, row, tap, output.channel))
                continue;
            run += x;
            count++;
            if (++taken % RUN == 0) {
                total += run;
                run = 0;
            }
        }
        total += run;
    }
    return total / count;
}

static void check_against_the_manual(struct conv_case c)
{
    draw_window(&c);
    for (int axis = 0; axis < 2; axis++) {
        c.window.stride[axis] += c.window.stride[axis] == 0;
        c.window.dilation[axis] += c.window.dilation[axis] == 0;
    }
    draw_conv_storage(&c, false);
    c.channels_first = false;
    c.out.dtype = c.bias.dtype = OPS_F32;
    c.flags = OPS_REPRODUCIBLE;
    if (!takes_conv(&c))
        return;
    const struct job job = conv_job(&c);
    const int64_t width = array_size(job.out, 1);
    double *const wanted = filled(job.out->count, 0);
    for (int64_t i = 0; i < job.out->count; i++)
        wanted[i] = (c.pool ? mean : convolved)(
            &c, &job, (struct output){i / c.filters / width, i / c.filters % width, i % c.filters});
    check_job_bits(&job, wanted);
}

static void convolutions_equal_the_manual_in_plain_c(void)
{
    for (int i = 0; i < 60; i++) {
        const int64_t groups = i % 3 == 0 ? random_in(2, 40) : random_in(1, 2);
        const int64_t channels = i % 3 == 0 ? 1 : random_in(2, 90),
                      filters = i % 3 == 0 ? random_in(1, 2) : random_in(1, 20);
        struct conv_case c = plain_conv(OPS_F32, channels * groups, random_in(2, 9), filters * groups,
                                        RANDOM_OF(((const int64_t[]){1, 3, 3, 5})));
        c.window.groups = groups;
        check_against_the_manual(c);
    }
}

static void means_equal_the_manual_in_plain_c(void)
{
    for (int i = 0; i < 24; i++) {
        struct conv_case c = plain_pool(OPS_F32, OPS_REDUCE_MEAN, random_in(1, 20), 4, 3);
        c.width = i % 4 ? 9 : 530;
        c.window.size[1] = i % 4 ? 3 : 520;
        c.height = i % 4 ? c.height : 1;
        c.window.size[0] = i % 4 ? 3 : 1;
        c.channels = c.filters = i % 4 ? c.channels : 2;
        check_against_the_manual(c);
    }
}

/* Each product underflows to -0, and the bias is -0 too. */
static void no_result_is_minus_zero(void)
{
    for (int i = 0; i < 6; i++) {
        struct conv_case c = i < 2 ? plain_conv(OPS_F32, 16, 3, 16, 3)
                                   : plain_pool(OPS_F32, (ops_reduction)(OPS_REDUCE_SUM + i - 2), 16, 3, 3);
        c.window.groups = i == 1 ? c.channels : 1;
        c.flags = OPS_REPRODUCIBLE;
        const struct job job = conv_job(&c);
        array_assign(job.in[IMAGES], filled(job.in[IMAGES]->count, c.pool ? -0.0 : 0x1p-100));
        if (!c.pool) {
            array_assign(job.in[FILTERS], filled(job.in[FILTERS]->count, -0x1p-100));
            array_assign(job.in[FILTER_BIAS], filled(c.filters, -0.0));
        }
        check_job_bits(&job, filled(job.out->count, 0));
    }
}

static void layers_have_the_committed_digests(void)
{
    static const struct {
        ops_dtype dtype, weights;
        int64_t channels, groups, taps;
        ops_reduction pool;
        const char *expression;
        uint64_t digest;
    } layers[] = {
        {OPS_F32, OPS_F32, 36, 1, 3, 0, "relu(x0)", 0x812C8F865932EFB6},
        {OPS_F16, OPS_F16, 3, 1, 7, 0, "silu(x0)", 0xF3B8DB57C084BBB2},
        {OPS_BF16, OPS_BF16, 36, 2, 3, 0, NULL, 0x22B2C5749A30A320},
        {OPS_F32, OPS_I8, 36, 1, 1, 0, "x0 / 128", 0xDE98F637DE48ADE6},
        {OPS_F32, OPS_F32, 36, 36, 3, 0, "clamp(x0, 0, 6)", 0xCEFF5BC31C709FDE},
        {OPS_F64, OPS_F64, 36, 36, 5, 0, "hardswish(x0)", 0x7D127BD078FB76AB},
        {OPS_F32, OPS_F32, 36, 1, 3, OPS_REDUCE_MEAN, NULL, 0x538F217329627D8B},
        {OPS_F16, OPS_F16, 36, 1, 3, OPS_REDUCE_MAX, NULL, 0x2499B1CEEFA0B4D1},
    };
    for (int i = 0; i < 2 * COUNT(layers); i++) {
        struct conv_case c =
            plain_conv(layers[i / 2].dtype, layers[i / 2].channels, 6, 36, layers[i / 2].taps);
        c.weights.dtype = layers[i / 2].weights;
        c.window.groups = layers[i / 2].groups;
        c.pool = layers[i / 2].pool;
        c.expression = layers[i / 2].expression;
        c.packed = i % 2 && !c.pool;
        c.flags = OPS_REPRODUCIBLE;
        struct job job = conv_job(&c);
        for (uint32_t input = 0; input < CONV_INPUTS && job.in[input]; input++) {
            const ops_tensor *const view = &job.in[input]->view;
            job.in[input] = fixed_values((ops_dtype)view->dtype, shape_of(view), input + 1,
                                         view->dtype == OPS_I8 ? 128 : 1, 0);
        }
        check_job_digest(&job, layers[i / 2].digest);
    }
}

int main(void)
{
    RUN_ON_TARGETS(convolutions_equal_the_manual_in_plain_c);
    RUN_ON_TARGETS(means_equal_the_manual_in_plain_c);
    RUN_ON_TARGETS(no_result_is_minus_zero);
    RUN_ON_TARGETS(layers_have_the_committed_digests);
    return finish_tests();
}
