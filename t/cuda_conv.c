/* Each of the CUDA backend's kernels for convolution and pooling, on a layer that it is meant for. */
#include "config.h"

#include "cuda_support.h"
#include "kit/families/conv_case.h"

static const ops_dtype dtypes[] = {OPS_F16, OPS_BF16, OPS_F32};
static const char *wanted_path;

static void check_path(const struct job *job, const struct target *target)
{
    (void)job, (void)target;
    CHECK_PATH(wanted_path);
}

static void check_on(const char *path, struct conv_case c)
{
    c.packed = !c.pool;
    c.fill = INTEGERS;
    wanted_path = path;
    if (takes_conv(&c)) {
        const struct job job = conv_job(&c);
        check_job(&job, check_path);
    }
}

static void dense_layers_take_a_tile_of_their_shape(void)
{
    static const struct {
        const char *path;
        int64_t channels, side, filters, taps;
    } layers[] = {{"conv_stem", 3, 21, 40, 7},
                  {"_16x32", 1000, 3, 40, 1},
                  {"_128x32", 16, 190, 24, 1},
                  {"_64x64", 16, 190, 64, 1}};
    for (int i = 0; i < 4 * COUNT(layers); i++) {
        struct conv_case c = plain_conv(dtypes[i % 4 < 3 ? i % 4 : 2], layers[i / 4].channels,
                                        layers[i / 4].side, layers[i / 4].filters, layers[i / 4].taps);
        c.flags = i % 4 == 3 ? OPS_FAST_MATH : 0;
        c.expression = "relu(x0 + x1)";
        check_on(layers[i / 4].path, c);
    }
}

static void whole_quads_have_kernels_of_their_own(void)
{
    for (int i = 0; i < 2 * COUNT(dtypes); i++) {
        const int64_t channels = i % 2 ? 24 : 23;
        struct conv_case c = plain_conv(dtypes[i / 2], channels, 9, channels, 3);
        c.window.groups = channels;
        c.expression = "clamp(x0, 0, 6)";
        check_on(i % 2 ? "depthwise_quads" : "depthwise_any/general", c);
        check_on(i % 2 ? "pool_quads" : "pool_any/general",
                 plain_pool(dtypes[i / 2], OPS_REDUCE_MAX, channels, 9, 3));
    }
}

int main(void)
{
    select_targets("cuda");
    RUN_ON_TARGETS(dense_layers_take_a_tile_of_their_shape);
    RUN_ON_TARGETS(whole_quads_have_kernels_of_their_own);
    return finish_tests();
}
