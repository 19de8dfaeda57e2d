/* A short course through convolution and pooling. */
#include "kit/families/conv_case.h"

enum { STEM, DENSE_3, POINTWISE, DEPTHWISE, GROUPED, LAYERS };

static struct conv_case layer(ops_dtype dtype, int kind)
{
    struct conv_case c = kind == STEM        ? plain_conv(dtype, 3, 14, 16, 7)
                         : kind == DENSE_3   ? plain_conv(dtype, 32, 6, 24, 3)
                         : kind == POINTWISE ? plain_conv(dtype, 24, 7, 72, 1)
                         : kind == DEPTHWISE ? plain_conv(dtype, 40, 19, 40, 3)
                                             : plain_conv(dtype, 32, 6, 32, 3);
    c.window.stride[0] = c.window.stride[1] = kind == STEM ? 2 : 1;
    c.window.groups = kind == DEPTHWISE ? c.channels : kind == GROUPED ? 4 : 1;
    c.packed = random_in(0, 1);
    draw_conv_epilogue(&c);
    return c;
}

static void conv(void)
{
    for (int i = 0; i < LAYERS * type_count(is_float); i++) {
        const struct conv_case c = layer(type_at(is_float, i / LAYERS), i % LAYERS);
        check_conv(&c);
    }
}

static void conv_with_fast_math_and_on_int8(void)
{
    for (int i = 0; i < 2 * LAYERS; i++) {
        struct conv_case c = layer(OPS_F32, i % LAYERS);
        c.weights.dtype = i < LAYERS ? OPS_F32 : OPS_I8;
        c.flags = i < LAYERS || random_in(0, 1) ? OPS_FAST_MATH : 0;
        c.packed = true;
        check_conv(&c);
    }
}

static void conv_with_any_window_on_any_view(void)
{
    for (int i = 0; i < 2 * LAYERS; i++) {
        struct conv_case c = layer(OPS_F32, i % LAYERS);
        draw_window(&c);
        draw_conv_storage(&c, false);
        check_conv(&c);
    }
}

static struct conv_case some_pool(int number)
{
    struct conv_case c = plain_pool(OPS_F32, (ops_reduction)(OPS_REDUCE_SUM + number % 4), 20, 9, 3);
    c.flags = random_in(0, 1) ? OPS_COUNT_PADDING : 0;
    draw_window(&c);
    if (number >= 4)
        draw_conv_storage(&c, false);
    return c;
}

static void pool(void)
{
    for (int i = 0; i < 12; i++) {
        const struct conv_case c = some_pool(i);
        check_conv(&c);
    }
}

static void reproducible_conv_and_pool(void)
{
    for (int i = 0; i < LAYERS + 4; i++) {
        struct conv_case c = i < LAYERS ? layer(type_at(is_mixable, i), i) : some_pool(i);
        c.out.dtype = OPS_F32;
        c.flags |= OPS_REPRODUCIBLE;
        if (takes_conv(&c)) {
            const struct job job = conv_job(&c);
            check_portable_bits(&job);
        }
    }
}

static const struct named_check checks[] = {NAMED_CHECK(conv),
                                            NAMED_CHECK(conv_with_fast_math_and_on_int8),
                                            NAMED_CHECK(conv_with_any_window_on_any_view),
                                            NAMED_CHECK(pool),
                                            NAMED_CHECK(reproducible_conv_and_pool),
                                            {0}};

const struct family_kit conv_family = {conv_ops, checks, NULL};
