/* Convolutions and pools in graphs. Sums are of small integers, so fused or not, every tensor must end as the
 * direct calls leave it. */
#include "support/graph.h"

enum { SIDE = 5, CHANNELS = 16 };
enum { X, Y, Z, DENSE_FILTERS, DEPTHWISE_FILTERS, TENSORS };

struct scene {
    const ops_context *ctx;
    ops_tensor t[TENSORS];
    bool depthwise;
};

static ops_window window_for(const struct scene *s)
{
    return (ops_window){
        {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}, .groups = s->depthwise ? CHANNELS : 1};
}

static void convolve(const struct scene *s, int out, int x)
{
    const ops_window window = window_for(s);
    must(ops_conv(s->ctx, s->t[out], s->t[x], s->t[DENSE_FILTERS + s->depthwise], ops_none(), &window, NULL,
                  NULL, 0, 0));
}

static void pool(const struct scene *s, int out, int x)
{
    must(ops_pool(s->ctx, s->t[out], OPS_REDUCE_MAX, s->t[x], &(ops_window){{2, 1}, .pad_before = {1}}, 0));
}

static void add_and_rectify(const struct scene *s, int out, int first, int second)
{
    const ops_expr expr = expression("relu(x0 + x1)");
    must(ops_map(s->ctx, s->t[out], &expr, (ops_tensor[]){s->t[first], s->t[second]}, 2, 0));
}

static void in_place(const struct scene *s)
{
    convolve(s, Y, X);
    add_and_rectify(s, Y, X, Y);
}

static void overwritten_by_a_pool(const struct scene *s)
{
    convolve(s, Y, X);
    add_and_rectify(s, Z, Y, Z);
    pool(s, Y, Z);
}

static void read_by_a_pool(const struct scene *s)
{
    convolve(s, Y, X);
    add_and_rectify(s, Z, Y, Z);
    pool(s, X, Y);
    pool(s, Y, Z);
}

static void over_its_own_input(const struct scene *s)
{
    convolve(s, Y, X);
    add_and_rectify(s, X, Y, X);
    pool(s, Y, Z);
}

static void after_a_pool(const struct scene *s)
{
    pool(s, Y, X);
    add_and_rectify(s, Y, Y, Z);
}

static void place(struct scene *s, struct array *const arrays[TENSORS], const struct target *target,
                  bool packed)
{
    const ops_window window = window_for(s);
    for (int i = 0; i < TENSORS; i++)
        s->t[i] = i < DENSE_FILTERS ? ops_permute(array_on(arrays[i], target), (const int[]){0, 3, 1, 2})
                                    : array_on(arrays[i], target);
    ops_tensor *const filters = &s->t[DENSE_FILTERS + s->depthwise];
    size_t size;
    must(ops_pack_filters_size(target->ctx.handle, &size, *filters, &window, 0));
    if (packed)
        must(ops_pack_filters(&target->ctx, filters, memory_on(target, size, false), size, *filters, &window,
                              0));
}

static void maps_join_convolutions_only_where_nothing_can_tell(void)
{
    static const struct {
        void (*play)(const struct scene *s);
        int fused;
    } plays[] = {{in_place, 1},
                 {overwritten_by_a_pool, 1},
                 {read_by_a_pool, 0},
                 {over_its_own_input, 0},
                 {after_a_pool, 0}};
    for (int i = 0; i < 4 * COUNT(plays); i++) {
        struct array *arrays[TENSORS];
        for (int j = 0; j < TENSORS; j++)
            arrays[j] =
                array_new(OPS_F32,
                          j < DENSE_FILTERS ? SHAPE(2, SIDE, SIDE, CHANNELS)
                                            : SHAPE(CHANNELS, j == DENSE_FILTERS ? CHANNELS : 1, 3, 3),
                          DENSE, INTEGERS);
        describe_case("play %d, depthwise %d, packed %d", i / 4, i & 1, i >> 1 & 1);
        FOR_EACH_TARGET(t) {
            struct scene s = {&t->ctx, .depthwise = i & 1};
            const double *wanted[DENSE_FILTERS];
            place(&s, arrays, t, i & 2);
            plays[i / 4].play(&s);
            for (int j = 0; j < DENSE_FILTERS; j++)
                wanted[j] = array_result(arrays[j], t);

            const struct recording recording = begin_on(t);
            s.ctx = &recording.ctx;
            place(&s, arrays, t, i & 2);
            plays[i / 4].play(&s);
            if (CHECK_OK(ops_graph_end(recording.graph)) &&
                CHECK_OK(ops_graph_run(&t->ctx, recording.graph))) {
                CHECK(count_in(recording.graph, '+') ==
                      (t->config.device != OPS_DEVICE_REFERENCE && plays[i / 4].fused));
                for (int j = 0; j < DENSE_FILTERS; j++)
                    CHECK_RESULT(arrays[j], t, wanted[j], NULL);
            }
            discard(recording.graph, t);
        }
        arrays_release();
    }
}

static void filters_are_not_packed_on_a_recorder(void)
{
    struct array *const filters = array_new(OPS_F32, SHAPE(1, 1, 1), DENSE, INTEGERS);
    FOR_EACH_TARGET(t) {
        ops_tensor packed = array_on(filters, t);
        size_t size;
        must(ops_pack_filters_size(t->ctx.handle, &size, packed, NULL, 0));
        const struct recording recording = begin_on(t);
        CHECK_ERROR(
            ops_pack_filters(&recording.ctx, &packed, memory_on(t, size, false), size, packed, NULL, 0),
            OPS_ERR_ARGUMENT, "recorder");
        CHECK_ERROR(ops_graph_end(recording.graph), OPS_ERR_ARGUMENT, "ops_pack_filters");
        discard(recording.graph, t);
    }
}

int main(void)
{
    RUN_ON_TARGETS(maps_join_convolutions_only_where_nothing_can_tell);
    RUN_ON_TARGETS(filters_are_not_packed_on_a_recorder);
    return finish_tests();
}
