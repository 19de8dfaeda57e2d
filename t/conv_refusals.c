/* What convolution, pooling and the packing of filters refuse, and how they say why. */
#include "support/refusal.h"

#define DENSE_OF(data, dtype, ...) \
    ops_dense(data, dtype, COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define OUT(...) DENSE_OF(out_data, OPS_F32, __VA_ARGS__)
#define IN(...) DENSE_OF(in_data, OPS_F32, __VA_ARGS__)
#define WINDOW(...) (&(ops_window){__VA_ARGS__})

static _Alignas(double) float in_data[256];
static const ops_context *const ctx = &oracle;

static ops_status conv(ops_tensor out, ops_tensor x, ops_tensor filters, const ops_window *window)
{
    return ops_conv(ctx, out, x, filters, ops_none(), window, NULL, NULL, 0, 0);
}

static void an_output_of_the_wrong_size_is_told_the_right_one(void)
{
    const ops_tensor x = IN(1, 2, 5, 6), filters = IN(3, 2, 3, 2);
    mark_output();
    REFUSED(conv(OUT(1, 3, 5, 6), x, filters, NULL), SHAPE,
            "out is [1, 3, 5, 6] but the window makes [1, 3, 3, 5] of x");
    REFUSED(conv(OUT(1, 2, 3, 5), x, filters, NULL), SHAPE, "makes [1, 3, 3, 5]");
    REFUSED(conv(OUT(2, 3, 3, 5), x, filters, NULL), SHAPE, "makes [1, 3, 3, 5]");
    REFUSED(conv(OUT(3, 3, 5), x, filters, NULL), SHAPE, "makes [1, 3, 3, 5]");
    REFUSED(conv(OUT(1, 3, 2, 3), x, filters, WINDOW(.stride = {2, 3})), SHAPE, "makes [1, 3, 2, 2] of x");
    REFUSED(ops_pool(ctx, OUT(1, 2, 4, 3), OPS_REDUCE_MAX, x, WINDOW({2, 2}, .stride = {2, 2}), 0), SHAPE,
            "makes [1, 2, 2, 3] of x, or rounded up [1, 2, 3, 3]");
    REFUSED(conv(OUT(1, 3, 1, 1), x, filters, WINDOW(.dilation = {3, 1})), SHAPE,
            "on axis 2 it is 5 with its padding, but the window spans 7");
    REFUSED(ops_pool(ctx, OUT(1, 1, 1), OPS_REDUCE_MAX, IN(1, 1, 2), WINDOW({4}, .stride = {2}), 0), SHAPE,
            "it is 2 with its padding, but the window spans 4");
}

static void operands_that_do_not_fit_are_named(void)
{
    const ops_tensor out = OUT(1, 4, 3), x = IN(1, 4, 5), filters = IN(4, 4, 3), none = ops_none();
    const ops_expr sum = expression("x0 + x1");
    mark_output();
    REFUSED(conv(out, IN(4, 5), filters, NULL), SHAPE, "x is [4, 5]; it must be [N, C, H, W] or [N, C, L]");
    REFUSED(conv(out, x, IN(4, 4), NULL), SHAPE, "filters is [4, 4]; it must be [F, C / groups");
    REFUSED(conv(out, x, IN(4, 4, 1, 3), NULL), SHAPE, "they differ in their spatial axes");
    REFUSED(conv(out, x, IN(4, 1, 3), NULL), SHAPE,
            "1 channels on axis 1 for each group, and window->groups makes 1");
    REFUSED(conv(out, x, IN(4, 4, 0), NULL), SHAPE, "a window needs a tap");
    REFUSED(conv(out, x, filters, WINDOW(.groups = 3)), SHAPE, "3 groups cannot share its 4 filters");
    REFUSED(conv(out, x, filters, WINDOW(.size = {2})), SHAPE,
            "window->size[0] is 2 but filters is [4, 4, 3]");
    REFUSED(ops_conv(ctx, out, x, filters, IN(3), NULL, NULL, NULL, 0, 0), SHAPE,
            "bias is [3]; it must be [4]");
    REFUSED(ops_conv(ctx, out, x, filters, none, NULL, &sum, (ops_tensor[]){IN(4)}, 1, 0), SHAPE,
            "inputs[0] is [4]");
    REFUSED(ops_conv(ctx, out, x, filters, none, NULL, &sum, NULL, 0, 0), ARGUMENT, "expr reads x1");
    REFUSED(ops_conv(ctx, out, x, filters, none, NULL, NULL, &out, 1, 0), ARGUMENT, "expr is NULL");
    REFUSED(conv(out, WITH(x, dtype, OPS_U8), filters, NULL), UNSUPPORTED, "x is u8");
    REFUSED(conv(out, x, WITH(filters, dtype, OPS_Q8_0), NULL), UNSUPPORTED, "filters is q8_0");
    REFUSED(conv(out, x, WITH(filters, dtype, OPS_F64), NULL), UNSUPPORTED, "f64 mixes with no other");
    REFUSED(conv(out, x, ops_slice(filters, 5, 0, 1), NULL), ARGUMENT, "filters");
    REFUSED(conv(out, out, IN(4, 4, 1), NULL), ARGUMENT, "overlap");
    REFUSED(conv(out, x, OUT(4, 4, 3), NULL), ARGUMENT, "overlap");
    REFUSED(ops_conv(ctx, out, x, filters, none, NULL, NULL, NULL, 0, OPS_COUNT_PADDING), ARGUMENT,
            "OPS_COUNT_PADDING");
}

static void a_bad_window_is_named_by_its_field(void)
{
    const ops_tensor out = OUT(1, 1, 2, 2), x = IN(1, 1, 2, 2), filters = IN(1, 1, 1, 1);
    mark_output();
    REFUSED(conv(out, x, filters, WINDOW(.stride = {1, -1})), ARGUMENT, "window->stride[1] is -1");
    REFUSED(conv(out, x, filters, WINDOW(.dilation = {INT64_MAX})), ARGUMENT, "window->dilation[0]");
    REFUSED(conv(out, x, filters, WINDOW(.pad_before = {-1})), ARGUMENT, "window->pad_before[0] is -1");
    REFUSED(conv(out, x, filters, WINDOW(.pad_after = {0, -2})), ARGUMENT, "window->pad_after[1] is -2");
    REFUSED(conv(out, x, filters, WINDOW(.groups = -1)), ARGUMENT, "window->groups is -1");
    REFUSED(conv(out, x, filters, WINDOW(.groups = 1LL << 31)), ARGUMENT, "window->groups is 2147483648");
    REFUSED(conv(OUT(1, 1, 8), IN(1, 1, 8), IN(1, 1, 1), WINDOW(.stride = {1, -5})), ARGUMENT,
            "stride[1] is -5");
    REFUSED(conv(out, x, filters, WINDOW(.reserved = {[4] = 1})), ARGUMENT, "window->reserved[4]");
    REFUSED(ops_pool(ctx, out, OPS_REDUCE_MAX, x, NULL, 0), ARGUMENT, "window is NULL");
    REFUSED(ops_pool(ctx, out, OPS_REDUCE_MAX, x, WINDOW(.size = {1}), 0), ARGUMENT, "window->size[1] is 0");
    REFUSED(ops_pool(ctx, out, OPS_REDUCE_MAX, x, WINDOW({1, 1}, .groups = 2), 0), ARGUMENT,
            "a pool has no groups");
    REFUSED(ops_pool(ctx, out, 0, x, WINDOW(.size = {1, 1}), 0), ARGUMENT, "how is 0");
}

static bool every_window_holds_a_pixel(const ops_window *w, int64_t input, int64_t outputs)
{
    int64_t holding = 0;
    for (int64_t o = 0; o < outputs; o++) {
        bool holds = false;
        for (int64_t tap = 0; tap < w->size[0]; tap++) {
            const int64_t place = o * w->stride[0] + tap * w->dilation[0] - w->pad_before[0];
            holds |= place >= 0 && place < input;
        }
        holding += holds;
    }
    return holding == outputs;
}

static void a_pool_is_refused_just_if_a_window_holds_only_padding(void)
{
    for (int i = 0; i < 5000; i++) {
        const ops_window w = {{random_in(1, 4)},
                              {random_in(1, 4)},
                              {random_in(1, 5)},
                              {random_in(0, 9)},
                              .pad_after = {random_in(0, 9)}};
        const int64_t input = random_in(0, 5);
        const int64_t room = input + w.pad_before[0] + w.pad_after[0] - (w.size[0] - 1) * w.dilation[0] - 1;
        const int64_t outputs = (room + (i % 2 ? w.stride[0] - 1 : 0)) / w.stride[0] + 1;
        if (room < 0)
            continue;
        describe_case("%d", i);
        mark_output();
        const ops_status status = ops_pool(ctx, OUT(1, 1, outputs), OPS_REDUCE_MAX, IN(1, 1, input), &w, 0);
        if (every_window_holds_a_pixel(&w, input, outputs))
            CHECK_OK(status);
        else
            REFUSED(status, SHAPE, i % 2 ? "window" : "lies wholly in the padding");
    }
}

static void packed_filters_serve_only_what_they_were_packed_for(void)
{
    static _Alignas(double) char memory[1024];
    const ops_tensor out = OUT(1, 2, 3), x = IN(1, 2, 3), filters = IN(2, 2, 1);
    ops_tensor packed = ops_none(), matrix;
    size_t size;
    mark_output();
    must(ops_pack_filters_size(ctx->handle, &size, filters, NULL, 0));
    CHECK_ERROR(ops_pack_filters(ctx, &packed, memory, size - 1, filters, NULL, 0), OPS_ERR_ARGUMENT,
                "ask ops_pack_filters_size");
    CHECK_ERROR(ops_pack_filters(ctx, &packed, NULL, size, filters, NULL, 0), OPS_ERR_ARGUMENT,
                "memory is NULL");
    CHECK_ERROR(ops_pack_filters(ctx, NULL, memory, size, filters, NULL, 0), OPS_ERR_ARGUMENT,
                "packed is NULL");
    CHECK_ERROR(ops_pack_filters(ctx, &packed, memory, size, filters, NULL, OPS_TRANS_B), OPS_ERR_ARGUMENT,
                "OPS_TRANS_B");
    CHECK(packed.rank == 0);
    must(ops_pack_filters(ctx, &packed, memory, size, filters, NULL, 0));
    CHECK_ERROR(ops_pack_filters_size(ctx->handle, &size, packed, NULL, 0), OPS_ERR_ARGUMENT,
                "packed already");

    REFUSED(conv(OUT(1, 2, 2), x, packed, WINDOW(.stride = {2})), ARGUMENT, "packed with another stride");
    REFUSED(conv(out, x, packed, WINDOW(.dilation = {2})), ARGUMENT, "packed with another dilation");
    REFUSED(conv(out, IN(1, 4, 3), packed, WINDOW(.groups = 2)), ARGUMENT, "packed with other groups");
    REFUSED(ops_conv(ctx, out, x, packed, ops_none(), NULL, NULL, NULL, 0, OPS_FAST_MATH), ARGUMENT,
            "OPS_FAST_MATH");
    REFUSED(conv(out, x, WITH(packed, layout, 0xC000), NULL), ARGUMENT, "pack it with this handle");
    REFUSED(conv(out, x, WITH(packed, data, (char *)packed.data + 4), NULL), ARGUMENT, "has been changed");
    REFUSED(conv(out, x, ops_slice(packed, 0, 0, 1), NULL), ARGUMENT, "packed");
    REFUSED(conv(out, packed, filters, NULL), ARGUMENT, "may be packed");
    REFUSED(ops_linear(ctx, OUT(2, 1, 1), IN(2, 1, 2), packed, ops_none(), 0), ARGUMENT, "may be packed");
    must(ops_pack(ctx, &matrix, memory + 512, 512, IN(2, 2), 0));
    REFUSED(conv(out, x, matrix, NULL), ARGUMENT, "use ops_pack_filters");
    CHECK_OK(conv(OUT(1, 2, 5), x, packed, WINDOW(.pad_before = {2})));
}

int main(void)
{
    RUN(an_output_of_the_wrong_size_is_told_the_right_one);
    RUN(operands_that_do_not_fit_are_named);
    RUN(a_bad_window_is_named_by_its_field);
    RUN(a_pool_is_refused_just_if_a_window_holds_only_padding);
    RUN(packed_filters_serve_only_what_they_were_packed_for);
    return finish_tests();
}
