/* When a map joins the product before it, and when it must not. All values are small integers, so fused or
 * not, every tensor must end as the direct calls leave it. */
#include "support/graph.h"

enum { M = 6, N = 8, K = 8 };
enum { X, W, Y, Z, OTHER, TENSORS };

struct scene {
    const ops_context *ctx;
    ops_tensor t[TENSORS];
    unsigned flags;
};

static void multiply(const struct scene *s, ops_tensor out)
{
    must(ops_linear(s->ctx, out, s->t[X], s->t[W], ops_none(), OPS_TRANS_B | s->flags));
}

static void apply(const struct scene *s, ops_tensor out, const char *text, ops_tensor x0, ops_tensor x1)
{
    const ops_expr expr = expression(text);
    must(ops_map(s->ctx, out, &expr, (ops_tensor[]){x0, x1}, 2, s->flags));
}

static void overwrite(const struct scene *s, ops_tensor out)
{
    must(ops_copy(s->ctx, out, ops_slice(s->t[OTHER], 0, 0, 1)));
}

static void in_place(const struct scene *s)
{
    multiply(s, s->t[Y]);
    apply(s, s->t[Y], "x0 - relu(x1)", ops_select(s->t[OTHER], 0, 1), s->t[Y]);
}

static void on_other_axes(const struct scene *s)
{
    const int64_t halves[] = {M / 2, 2, N};
    const ops_tensor y = ops_reshape(s->t[Y], 3, halves);
    must(ops_linear(s->ctx, y, ops_reshape(s->t[X], 3, halves),
                    ops_broadcast(ops_reshape(s->t[W], 3, (int64_t[]){1, N, K}), 3, (int64_t[]){M / 2, N, K}),
                    ops_none(), OPS_TRANS_B));
    apply(s, ops_reshape(y, 1, (int64_t[]){-1}), "x0 * x1", ops_reshape(y, 1, (int64_t[]){-1}),
          ops_reshape(s->t[OTHER], 1, (int64_t[]){-1}));
}

static void left_to_the_caller(const struct scene *s)
{
    multiply(s, s->t[Y]);
    must(ops_add(s->ctx, s->t[Z], s->t[Z], s->t[Y]));
}

static void overwritten_later(const struct scene *s)
{
    left_to_the_caller(s);
    must(ops_add(s->ctx, s->t[OTHER], s->t[OTHER], s->t[Z]));
    overwrite(s, s->t[Y]);
}

static void read_late(const struct scene *s)
{
    left_to_the_caller(s);
    must(ops_add(s->ctx, s->t[OTHER], s->t[OTHER], ops_slice(ops_slice(s->t[Y], 0, M - 1, 1), 1, N - 1, 1)));
    overwrite(s, s->t[Y]);
}

static void partly_overwritten(const struct scene *s)
{
    left_to_the_caller(s);
    ops_tensor ends = ops_slice(s->t[Y], 0, 0, 2);
    ends.stride[0] *= M - 1;
    overwrite(s, ends);
}

static void over_a_factor(const struct scene *s)
{
    multiply(s, s->t[Y]);
    must(ops_add(s->ctx, s->t[X], s->t[X], s->t[Y]));
    overwrite(s, s->t[Y]);
}

static void reading_a_neighbour(const struct scene *s)
{
    multiply(s, s->t[Y]);
    apply(s, s->t[Z], "x0 - x1", s->t[Y], ops_slice(s->t[Y], 1, 0, 1));
    overwrite(s, s->t[Y]);
}

static void after_an_epilogue(const struct scene *s)
{
    const ops_expr relu = expression("relu(x0)");
    must(ops_linear_map(s->ctx, s->t[Y], s->t[X], s->t[W], ops_none(), &relu, NULL, 0, OPS_TRANS_B));
    must(ops_add(s->ctx, s->t[Y], s->t[Y], s->t[Z]));
}

static void after_a_gemm(const struct scene *s)
{
    must(ops_gemm(s->ctx, s->t[Y], 1, s->t[X], s->t[W], 1, OPS_TRANS_B));
    must(ops_add(s->ctx, s->t[Y], s->t[Y], s->t[Z]));
}

static void check_scene(const char *name, void (*calls)(const struct scene *), ops_dtype dtype,
                        unsigned flags, bool fuses)
{
    struct array *arrays[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        arrays[i] = array_new(dtype, SHAPE(i == W ? N : M, N), DENSE, INTEGERS);
    describe_case("%s in %s, flags %u", name, ops_dtype_name(dtype), flags);
    FOR_EACH_TARGET(t) {
        struct scene scene = {&t->ctx, {{0}}, flags};
        const double *wanted[TENSORS];
        for (int i = 0; i < TENSORS; i++)
            scene.t[i] = array_on(arrays[i], t);
        calls(&scene);
        for (int i = 0; i < TENSORS; i++) {
            wanted[i] = array_result(arrays[i], t);
            scene.t[i] = array_on(arrays[i], t);
        }
        struct recording r = begin_on(t);
        scene.ctx = &r.ctx;
        calls(&scene);
        CHECK_OK(ops_graph_end(r.graph));
        CHECK(count_in(r.graph, '+') == (fuses && t->config.device != OPS_DEVICE_REFERENCE));
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        for (int i = 0; i < TENSORS; i++)
            CHECK_RESULT(arrays[i], t, wanted[i], NULL);
        discard(r.graph, t);
    }
    arrays_release();
}

#define CHECK_SCENE(calls, ...) check_scene(#calls, calls, __VA_ARGS__)

static void a_map_joins_where_nothing_can_tell(void)
{
    CHECK_SCENE(in_place, OPS_F32, 0, true);
    CHECK_SCENE(in_place, OPS_F32, OPS_REPRODUCIBLE, true);
    CHECK_SCENE(in_place, OPS_F64, 0, true);
    CHECK_SCENE(in_place, OPS_BF16, OPS_FAST_MATH, true);
    CHECK_SCENE(on_other_axes, OPS_F32, 0, true);
    CHECK_SCENE(overwritten_later, OPS_F32, 0, true);
    CHECK_SCENE(overwritten_later, OPS_F32, OPS_REPRODUCIBLE, true);
}

static void it_stays_apart_where_something_could(void)
{
    CHECK_SCENE(in_place, OPS_BF16, 0, false);
    CHECK_SCENE(overwritten_later, OPS_F16, OPS_FAST_MATH, false);
    CHECK_SCENE(left_to_the_caller, OPS_F32, 0, false);
    CHECK_SCENE(read_late, OPS_F32, 0, false);
    CHECK_SCENE(partly_overwritten, OPS_F32, 0, false);
    CHECK_SCENE(over_a_factor, OPS_F32, 0, false);
    CHECK_SCENE(reading_a_neighbour, OPS_F32, 0, false);
    CHECK_SCENE(after_an_epilogue, OPS_F32, 0, false);
    CHECK_SCENE(after_a_gemm, OPS_F32, 0, false);
}

int main(void)
{
    RUN_ON_TARGETS(a_map_joins_where_nothing_can_tell);
    RUN_ON_TARGETS(it_stays_apart_where_something_could);
    return finish_tests();
}
