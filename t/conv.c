/* Convolution and pooling against values worked out by hand, and against the oracle on every way through
 * them. */
#include "kit/families/conv_case.h"
#include "kit/judge.h"

#include <math.h>
#include <string.h>

/* One row of one channel. */
static void check_row(const struct conv_case *given, const double *x, const double *filter,
                      const double *wanted)
{
    for (int i = 0; i < 2 * type_count(is_float); i++) {
        struct conv_case c = *given;
        c.x = c.weights = c.out = (struct storage){type_at(is_float, i / 2), DENSE};
        c.packed = !c.pool && i % 2;
        c.images = c.channels = c.filters = 1;
        const struct job job = conv_job(&c);
        array_assign(job.in[IMAGES], x);
        if (filter)
            array_assign(job.in[FILTERS], filter);
        FOR_EACH_TARGET(t) {
            const struct operands placed = placed_on(&job, t);
            if (CHECK_OK(job.work.op->call(&t->ctx, &job.work, &placed)))
                CHECK_RESULT(job.out, t, wanted, NULL);
        }
        arrays_release();
    }
}

static void uneven_padding_is_at_the_right_end(void)
{
    check_row(&(struct conv_case){.width = 4, .window = {.size = {3}, .stride = {2}, .pad_after = {1}}},
              LIST(1, 2, 3, 4), LIST(1, 1, 1), LIST(6, 7));
    check_row(&(struct conv_case){.width = 4, .window = {.size = {3}, .stride = {2}, .pad_before = {1}}},
              LIST(1, 2, 3, 4), LIST(1, 1, 1), LIST(3, 9));
}

static void filters_are_not_flipped_and_height_comes_first(void)
{
    check_row(&(struct conv_case){.height = 2,
                                  .width = 3,
                                  .window = {.size = {2, 2}, .dilation = {1, 2}, .pad_before = {1, 0}}},
              LIST(1, 2, 3, 4, 5, 6), LIST(1, 2, 4, 8), LIST(28, 71));
}

static void a_depthwise_layer_keeps_its_expression(void)
{
    check_row(&(struct conv_case){.width = 3, .window = {.size = {2}}, .expression = "relu(x0)"},
              LIST(-3, 1, 2), LIST(1, 1), LIST(0, 3));
}

static void padding_is_no_value_in_a_pool(void)
{
    struct conv_case c = {.width = 3, .window = {{2}, {2}, {0}, {1}, {1}}, .pool = OPS_REDUCE_MAX};
    check_row(&c, LIST(-5, -3, -4), NULL, LIST(-5, -3));
    c.pool = OPS_REDUCE_MIN;
    check_row(&c, LIST(5, 3, 4), NULL, LIST(5, 3));
    c.pool = OPS_REDUCE_MEAN;
    check_row(&c, LIST(5, 3, 4), NULL, LIST(5, 3.5));
    c.flags = OPS_COUNT_PADDING;
    check_row(&c, LIST(5, 3, 4), NULL, LIST(2.5, 3.5));
}

static void a_mean_never_counts_the_overhang(void)
{
    struct conv_case c = {.width = 3, .window = {{2}, {2}}, .pool = OPS_REDUCE_MEAN, .rounds_up = true};
    check_row(&c, LIST(2, 4, 9), NULL, LIST(3, 9));
    c.flags = OPS_COUNT_PADDING;
    check_row(&c, LIST(2, 4, 9), NULL, LIST(3, 9));
    c.window = (ops_window){{4}, {2}, .pad_after = {2}};
    check_row(&c, LIST(2, 4, 6), NULL, LIST(3, 2));
}

static void a_pool_rounds_up_to_one_window(void)
{
    struct array *const x = array_new(OPS_F32, SHAPE(1, 1, 2), DENSE, NANS), *const out = array_new(
                                                                                 OPS_F32, SHAPE(1, 1, 1),
                                                                                 DENSE, NANS);
    array_assign(x, LIST(2, 4));
    FOR_EACH_TARGET(t)
        if (CHECK_OK(ops_pool(&t->ctx, array_on(out, t), OPS_REDUCE_MEAN, array_on(x, t),
                              &(ops_window){.size = {3}, .stride = {2}}, OPS_COUNT_PADDING)))
            CHECK_RESULT(out, t, LIST(3), NULL);
    arrays_release();
}

static int64_t some_channels(void)
{
    return random_in(0, 2) ? random_in(1, 40) : RANDOM_OF(((const int64_t[]){16, 32, 48, 65, 70, 130}));
}

static struct conv_case any_case(int64_t channels, int64_t filters, int64_t groups, int64_t longest)
{
    struct conv_case c = plain_conv(OPS_F32, channels * groups, 1, filters * groups, 1);
    c.images = random_in(1, 2);
    c.height = random_in(0, 3) ? random_in(1, 6) : 0;
    c.width = random_in(1, longest);
    c.window =
        (ops_window){{random_in(1, 4), RANDOM_OF(((const int64_t[]){1, 2, 3, 3, 5, 7}))}, .groups = groups};
    if (random_in(0, 3))
        draw_conv_storage(&c, random_in(0, 9) == 0);
    c.fill = random_in(0, 1) ? INTEGERS : REALS;
    c.flags = RANDOM_OF(((const unsigned[]){0, 0, OPS_FAST_MATH, OPS_REPRODUCIBLE}));
    return c;
}

static void check_with_any_window(struct conv_case c)
{
    draw_window(&c);
    if (!c.pool)
        draw_conv_epilogue(&c);
    check_conv(&c);
}

static void dense_and_grouped_layers_on_any_view(void)
{
    for (int i = 0; i < 200; i++) {
        const bool is_deep = i % 2;
        struct conv_case c =
            any_case(is_deep ? some_channels() : random_in(1, 4), is_deep ? random_in(1, 9) : some_channels(),
                     i % 3 ? 1 : random_in(2, 3), 12);
        c.packed = random_in(0, 1);
        check_with_any_window(c);
    }
}

static void depthwise_layers_on_any_view(void)
{
    for (int i = 0; i < 200; i++)
        check_with_any_window(any_case(1, i % 5 ? 1 : random_in(2, 3), some_channels(), i % 4 ? 20 : 80));
}

static void pools_on_any_view(void)
{
    for (int i = 0; i < 200; i++) {
        struct conv_case c = any_case(some_channels(), 1, 1, i % 4 ? 20 : 80);
        c.filters = c.channels;
        c.pool = (ops_reduction)random_in(OPS_REDUCE_SUM, OPS_REDUCE_MIN);
        c.packed = false;
        c.flags |= random_in(0, 1) ? OPS_COUNT_PADDING : 0;
        check_with_any_window(c);
    }
}

static void pointwise_layers_in_every_type_and_width(void)
{
    static const ops_dtype types[] = {OPS_F32, OPS_F16, OPS_BF16, OPS_I8};
    for (int i = 0; i < 64; i++) {
        struct conv_case c = plain_conv(i & 4 && i % 4 < 3 ? types[i % 4] : OPS_F32, random_in(1, 300),
                                        random_in(1, 6), random_in(1, 130), 1);
        c.weights.dtype = types[i % 4];
        c.packed = i & 8;
        c.flags = i & 16 ? OPS_FAST_MATH : 0;
        c.channels_first = random_in(0, 2) == 0;
        c.window.stride[0] = c.window.stride[1] = random_in(1, 2);
        draw_conv_epilogue(&c);
        check_conv(&c);
    }
}

/* Aligned and in one type, as in a network: few pixels on a long k, and many on a short one. */
static void layers_of_networks_in_every_type(void)
{
    static const ops_dtype types[] = {OPS_F16, OPS_BF16, OPS_F32, OPS_F32};
    static const char *const gated[] = {"x1 + silu(x0)", "gelu(x0)", "relu(x0) * x1",
                                        "clamp(x0 + x1, -1, 6)"};
    /* channels, side, filters, taps; no filters make a depthwise layer */
    static const int64_t sizes[][4] = {{3, 37, 64, 7},   {3, 90, 24, 3},  {1, 9, 40, 5},    {16, 70, 96, 1},
                                       {144, 45, 24, 1}, {960, 7, 40, 1}, {520, 1, 100, 1}, {64, 20, 72, 3},
                                       {264, 5, 36, 3},  {520, 8, 64, 3}, {40, 21, 0, 3},   {136, 7, 0, 5}};
    for (int i = 0; i < 8 * COUNT(sizes); i++) {
        const int64_t *const size = sizes[i / 8];
        struct conv_case c = plain_conv(types[i % 4], size[0], size[1], size[2] ? size[2] : size[0], size[3]);
        c.window.groups = size[2] ? 1 : size[0];
        c.window.stride[0] = c.window.stride[1] = random_in(0, 2) ? 1 : 2;
        c.flags = i % 4 == 3 ? OPS_FAST_MATH : 0;
        c.fill = c.flags ? INTEGERS : REALS;
        c.packed = i % 8 < 4 || random_in(0, 1);
        c.channels_first = i % 8 >= 4 && random_in(0, 1);
        draw_conv_epilogue(&c);
        c.expression = random_in(0, 3) ? c.expression : RANDOM_OF(gated);
        check_conv(&c);
    }
}

/* Small windows, and large ones on few outputs. */
static void pools_of_networks_in_every_type(void)
{
    /* channels, side, taps, stride */
    static const int64_t sizes[][4] = {
        {64, 23, 3, 2}, {24, 10, 2, 2}, {520, 7, 7, 7}, {12, 41, 41, 41}, {32, 13, 5, 1}};
    for (int i = 0; i < 12 * COUNT(sizes); i++) {
        const int64_t *const size = sizes[i / 12];
        struct conv_case c = plain_pool((const ops_dtype[]){OPS_F16, OPS_BF16, OPS_F32}[i % 3],
                                        (ops_reduction)(OPS_REDUCE_SUM + i % 4), size[0], size[1], size[2]);
        if (size[2] == size[3])
            c.window = (ops_window){.size = {size[2], size[2]}};
        c.window.stride[0] = c.window.stride[1] = size[3];
        c.flags = random_in(0, 1) ? OPS_REPRODUCIBLE : 0;
        check_conv(&c);
    }
}

/* Pairs of bf16, the matrix unit and quantised activations each stage windows in a form of their own. */
static void packed_filters_in_16_and_8_bits(void)
{
    for (int i = 0; i < 24; i++) {
        struct conv_case c = plain_conv(i % 3 ? OPS_BF16 : OPS_F32,
                                        i % 2 ? random_in(1, 5) : random_in(30, 70), 6, random_in(1, 70), 3);
        c.weights.dtype = i % 3 ? OPS_BF16 : OPS_I8;
        c.packed = true;
        c.flags = random_in(0, 1) ? OPS_FAST_MATH : 0;
        check_with_any_window(c);
    }
}

static void check_is_winograd(const struct job *job, const struct target *target)
{
    (void)job;
    if (target->config.device == OPS_DEVICE_CPU)
        CHECK(strstr(ops_last_path(), "/winograd"));
}

/* On whole numbers, nothing but the transforms may round. */
static void winograd_layers_on_any_view(void)
{
    static const int64_t sizes[][2] = {{16, 16}, {19, 70}, {70, 17}, {140, 20}, {290, 230}};
    for (int i = 0; i < 42; i++) {
        const int64_t *const size = sizes[i < 2 ? 4 : i % 4], groups = i % 8 == 4 ? 2 : 1;
        struct conv_case c = any_case(size[0], size[1], groups, i < 2 ? 3 : 14);
        c.height = random_in(1, i < 2 ? 3 : 9);
        c.window = (ops_window){
            {3, 3}, .pad_before = {random_in(0, 3), 1}, .pad_after = {2, random_in(1, 4)}, .groups = groups};
        if (c.out.dtype == OPS_F64)
            draw_conv_storage(&c, false);
        c.weights.dtype = i % 3 ? OPS_F32 : OPS_F16;
        c.packed = true;
        c.fill = INTEGERS;
        c.flags = OPS_FAST_MATH;
        draw_conv_epilogue(&c);
        if (takes_conv(&c)) {
            const struct job job = conv_job(&c);
            check_job(&job, check_is_winograd);
        }
    }
}

/* Large enough for threads, and to be cut into many regions, stacks and blocks. */
static void large_images_are_shared_out(void)
{
    for (int i = 0; i < 10; i++) {
        const int kind = i / 2;
        struct conv_case c = kind == 0   ? plain_conv(OPS_F32, 3, 70, 17, 3)
                             : kind < 3  ? plain_conv(OPS_F32, 16, 37, 17, 3)
                             : kind == 3 ? plain_conv(OPS_F32, 33, 70, 33, 3)
                                         : plain_pool(OPS_F32, OPS_REDUCE_MAX, 33, 70, 3);
        c.window.groups = kind == 3 ? c.channels : 1;
        c.flags = kind == 2 ? OPS_FAST_MATH : 0;
        c.packed = !c.pool;
        c.channels_first = i % 2;
        c.fill = INTEGERS;
        check_conv(&c);
    }
}

static void many_channels_are_cut_into_blocks(void)
{
    for (int i = 0; i < 8; i++) {
        const int64_t channels = i % 2 ? 1025 : 515;
        struct conv_case c = i < 4 ? plain_conv(OPS_F32, channels, 4, channels, i < 2 ? 3 : 11)
                                   : plain_pool(OPS_F32, OPS_REDUCE_MEAN, channels, 4, 3);
        c.window.groups = c.pool ? 1 : channels;
        c.x.dtype = i == 6 ? OPS_F16 : OPS_F32;
        c.out.dtype = i == 7 ? OPS_F16 : OPS_F32;
        check_conv(&c);
    }
}

/* Too large for a kernel's tables, or for a thread's scratch memory. */
static void huge_windows_are_right(void)
{
    for (int i = 0; i < 8; i++) {
        struct conv_case c = i < 4 ? plain_conv(OPS_F32, 18, 1, 18, 1)
                                   : plain_pool(OPS_F32, (ops_reduction)(OPS_REDUCE_SUM + i % 4), 18, 1, 1);
        c.channels_first = i % 2 || i > 5;
        c.height = 3;
        c.width = 1400;
        c.window = i < 2   ? (ops_window){{2, 3}, {1, 40}, {1, 650}, .groups = 18}
                   : i < 4 ? (ops_window){{1, 300}, {2, 500}, .pad_before = {0, 99}, .groups = 18}
                           : (ops_window){{2, 1300}, {1, 90}, .pad_before = {1, 70}};
        c.packed = i % 3 == 0 && !c.pool;
        check_conv(&c);
    }
}

static void the_largest_strides_and_padding_are_right(void)
{
    for (int i = 0; i < 8; i++) {
        struct conv_case c = plain_conv(OPS_F32, i & 1 ? 20 : 3, 4, i & 1 ? 20 : 3, 3);
        c.window = (ops_window){{2, 3},         {INT32_MAX, INT32_MAX},
                                {INT32_MAX, 1}, {INT32_MAX, INT32_MAX},
                                {INT32_MAX, 5}, .groups = i & 2 ? c.channels : 1};
        c.channels_first = i & 4;
        check_conv(&c);
    }
}

static void an_empty_sum_leaves_the_bias(void)
{
    for (int i = 0; i < 8; i++) {
        struct conv_case c = plain_conv(OPS_F32, i & 1 ? 0 : 20, 3, 20, 3);
        c.width = i & 1 ? c.width : 0;
        c.window.pad_after[1] = 4;
        c.window.groups = i & 2 ? 20 : 1;
        c.packed = i & 4;
        c.flags = c.packed ? OPS_FAST_MATH : 0;
        c.expression = "relu(x0)";
        check_conv(&c);
    }
}

static void empty_outputs_succeed(void)
{
    for (int i = 0; i < 3; i++) {
        struct conv_case c =
            i < 2 ? plain_conv(OPS_F32, 2, 3, i ? 0 : 2, 3) : plain_pool(OPS_F32, OPS_REDUCE_MAX, 0, 3, 2);
        c.images = i > 0;
        c.packed = !c.pool;
        check_conv(&c);
    }
}

static void check_with_special_value(const struct conv_case *c, int input, double special)
{
    const struct job job = conv_job(c);
    struct array *const spoiled = job.in[input];
    spoiled->values[random_in(0, spoiled->count - 1)] = special;
    array_assign(spoiled, spoiled->values);
    const double *const wanted = ask_oracle(job.work, job_operands(&job, array_exact));
    FOR_EACH_TARGET(t) {
        const struct operands placed = placed_on(&job, t);
        if (CHECK_OK(job.work.op->call(&t->ctx, &job.work, &placed)))
            CHECK_RESULT(job.out, t, wanted, NULL);
    }
    arrays_release();
}

static void an_infinite_weight_on_the_padding_gives_nan(void)
{
    for (int i = 0; i < 24; i++) {
        struct conv_case c = plain_conv(OPS_F32, 16, 13, 20, 3);
        c.packed = i % 2;
        c.fill = INTEGERS;
        check_with_special_value(&c, FILTERS, INFINITY);
    }
}

/* Only windows that hold the pixel see it, whatever the expression or the pool. */
static void a_pixel_that_is_not_finite_stays_in_its_windows(void)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < 7 * COUNT(specials); i++) {
        const int kind = i / COUNT(specials);
        struct conv_case c = kind < 3
                                 ? plain_conv(OPS_F32, kind ? 20 : 3, 10, kind ? 20 : 3, 3)
                                 : plain_pool(OPS_F32, (ops_reduction)(OPS_REDUCE_SUM + kind - 3), 20, 10, 3);
        c.window.groups = kind == 2 ? c.channels : 1;
        c.expression = kind == 0 ? "relu(x0)" : kind < 3 ? "clamp(x0, 0, 6)" : NULL;
        c.fill = INTEGERS;
        if (takes_conv(&c))
            check_with_special_value(&c, IMAGES, specials[i % COUNT(specials)]);
    }
}

int main(void)
{
    RUN_ON_TARGETS(uneven_padding_is_at_the_right_end);
    RUN_ON_TARGETS(filters_are_not_flipped_and_height_comes_first);
    RUN_ON_TARGETS(a_depthwise_layer_keeps_its_expression);
    RUN_ON_TARGETS(padding_is_no_value_in_a_pool);
    RUN_ON_TARGETS(a_mean_never_counts_the_overhang);
    RUN_ON_TARGETS(a_pool_rounds_up_to_one_window);
    RUN_ON_TARGETS(dense_and_grouped_layers_on_any_view);
    RUN_ON_TARGETS(depthwise_layers_on_any_view);
    RUN_ON_TARGETS(pools_on_any_view);
    RUN_ON_TARGETS(pointwise_layers_in_every_type_and_width);
    RUN_ON_TARGETS(layers_of_networks_in_every_type);
    RUN_ON_TARGETS(pools_of_networks_in_every_type);
    RUN_ON_TARGETS(packed_filters_in_16_and_8_bits);
    RUN_ON_TARGETS(winograd_layers_on_any_view);
    RUN_ON_TARGETS(large_images_are_shared_out);
    RUN_ON_TARGETS(many_channels_are_cut_into_blocks);
    RUN_ON_TARGETS(huge_windows_are_right);
    RUN_ON_TARGETS(the_largest_strides_and_padding_are_right);
    RUN_ON_TARGETS(an_empty_sum_leaves_the_bias);
    RUN_ON_TARGETS(empty_outputs_succeed);
    RUN_ON_TARGETS(a_pixel_that_is_not_finite_stays_in_its_windows);
    RUN_ON_TARGETS(an_infinite_weight_on_the_padding_gives_nan);
    return finish_tests();
}
