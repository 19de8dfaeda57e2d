/* When a map joins the product before it, and when products that share their input run as one. Sums are of
 * small integers, or in a fixed order, so fused or not, every tensor must end as the direct calls leave it.
 */
#include "support/graph.h"

enum { M = 6, N = 8, K = 8 };
enum { X, W, Y, Z, OTHER, TENSORS };

struct scene {
    const ops_context *ctx;
    ops_tensor t[TENSORS];
    unsigned flags;
    const struct target *target;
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

static void reading_other_elements(const struct scene *s)
{
    const ops_tensor start = ops_matrix(s->t[Y].data, s->t[Y].dtype, M, N / 2);
    must(ops_linear(s->ctx, ops_slice(s->t[Y], 1, 0, N / 2), s->t[X], ops_slice(s->t[W], 0, 0, N / 2),
                    ops_none(), OPS_TRANS_B));
    must(ops_add(s->ctx, start, start, ops_matrix(s->t[Z].data, OPS_F32, M, N / 2)));
}

static void through_the_workspace(const struct scene *s)
{
    const ops_workspace workspace = s->ctx->workspace;
    if (workspace.size < 1024) {
        left_to_the_caller(s);
        return;
    }
    const ops_tensor scratch =
        ops_matrix((char *)workspace.data + -(uintptr_t)workspace.data % 64, OPS_F32, M, N);
    multiply(s, s->t[Y]);
    must(ops_copy(s->ctx, scratch, s->t[Y]));
    must(ops_copy(s->ctx, s->t[Z], scratch));
    overwrite(s, s->t[Y]);
}

enum { USES = 17, FIRST_WRITING_USE = 14 };
static int use;
static struct array *places;

/* Each way for an operator to read all of y, or to write a part of it. */
static ops_status use_of(const struct scene *s, ops_tensor y, ops_tensor ids)
{
    const ops_context *const ctx = s->ctx;
    const ops_tensor out = s->t[OTHER], x = s->t[X], column = ops_select(y, 1, 0),
                     half = ops_slice(y, 1, 0, N / 2);
    const ops_tensor other_half = ops_slice(x, 1, 0, N / 2), square = ops_slice(out, 1, 0, M);
    const int64_t heads[] = {M, 1, N}, head[] = {1, M, N};
    const ops_tensor o = ops_reshape(out, 3, head), h = ops_reshape(x, 3, head), y3 = ops_reshape(y, 3, head);
    const ops_tensor many = ops_reshape(x, 3, heads);
    switch (use) {
    case 0: return ops_linear(ctx, out, y, s->t[W], ops_none(), 0);
    case 1: return ops_linear(ctx, out, ops_slice(x, 1, 0, M), y, ops_none(), 0);
    case 2: return ops_linear(ctx, square, x, x, column, OPS_TRANS_B);
    case 3: return ops_rms_norm(ctx, out, x, y, 1, 0);
    case 4: return ops_reduce(ctx, ops_slice(out, 0, 0, 1), OPS_REDUCE_SUM, NULL, &y, 1, 0);
    case 5: return ops_gather(ctx, out, y, ids);
    case 6: return ops_scatter(ctx, out, y, ids);
    case 7: return ops_rope(ctx, out, x, half, other_half, ids, 0);
    case 8: return ops_rope(ctx, out, x, other_half, half, ids, 0);
    case 9: return ops_attention(ctx, o, y3, h, h, NULL, 0);
    case 10: return ops_attention(ctx, o, h, y3, h, NULL, 0);
    case 11: return ops_attention(ctx, o, h, h, y3, NULL, 0);
    case 12:
        return ops_attention(ctx, o, h, h, h, &(ops_attention_options){.bias = ops_slice(y, 1, 0, M)}, 0);
    case 13:
        return ops_attention(ctx, ops_reshape(out, 3, heads), many, many, many,
                             &(ops_attention_options){.sinks = column}, 0);
    case 14:
        return ops_scatter(ctx, ops_slice(y, 0, M - 1, 1), ops_slice(x, 0, 0, 1),
                           ops_slice(ids, 0, M - 1, 1));
    case 15: return ops_top_k(ctx, ops_slice(y, 1, 0, 1), ops_matrix(out.data, OPS_I32, M, 1), x);
    default: return ops_top_k(ctx, ops_none(), ops_matrix(ops_select(y, 0, M - 1).data, OPS_I32, M, 1), x);
    }
}

/* The product writes only the last row of y, so the whole extent of the later operand must be known. */
static void used_late(const struct scene *s)
{
    const ops_tensor y = s->t[Y], last = ops_slice(y, 0, M - 1, 1), z = ops_slice(s->t[Z], 0, 0, 1);
    must(ops_linear(s->ctx, last, ops_slice(s->t[X], 0, 0, 1), s->t[W], ops_none(), OPS_TRANS_B));
    must(ops_add(s->ctx, z, z, last));
    must(use_of(s, y, array_on(places, s->target)));
    if (use < FIRST_WRITING_USE)
        overwrite(s, y);
}

static void check_scene(const char *name, void (*calls)(const struct scene *), ops_dtype dtype,
                        unsigned flags, bool fuses)
{
    struct array *arrays[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        arrays[i] = array_new(dtype, SHAPE(i == W ? N : M, N), DENSE, INTEGERS);
    places = array_of(OPS_I32, SHAPE(M), LIST(5, 4, 3, 2, 1, 0));
    describe_case("%s in %s, flags %u, use %d", name, ops_dtype_name(dtype), flags, use);
    FOR_EACH_TARGET(t) {
        struct scene scene = {&t->ctx, {{0}}, flags, t};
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
    CHECK_SCENE(reading_other_elements, OPS_F32, 0, false);
    CHECK_SCENE(through_the_workspace, OPS_F32, 0, false);
}

static void every_operand_of_a_later_call_counts(void)
{
    for (use = 0; use < USES; use++)
        CHECK_SCENE(used_late, OPS_F32, 0, false);
}

enum { BRANCHES = 3 };

/* Products of one x. If they are gated, the second multiplies the output of the first, in place. */
struct fork {
    int64_t m, k, n[BRANCHES]; /* an n of 0 ends them */
    ops_dtype x, w[BRANCHES];
    unsigned flags;
    bool packed, gated;
};

static struct fork in_f32(int64_t m, int64_t k, int64_t first, int64_t second, int64_t third)
{
    return (struct fork){
        m, k, {first, second, third}, OPS_F32, {OPS_F32, OPS_F32, OPS_F32}, .flags = OPS_REPRODUCIBLE};
}

static void run_fork(const ops_context *ctx, const struct fork *f, int count, ops_tensor x,
                     const ops_tensor *w, const ops_tensor *y)
{
    const ops_expr gate = expression("silu(x0) * x1");
    const unsigned flags = OPS_TRANS_B | f->flags;
    for (int i = 0; i < count; i++)
        must(f->gated && i == 1 ? ops_linear_map(ctx, y[0], x, w[i], ops_none(), &gate, y, 1, flags)
                                : ops_linear(ctx, y[i], x, w[i], ops_none(), flags));
}

/* `steps` is what the CPU's own kernels make of them, or 0 if that depends on the kernel set. */
static void check_fork(struct fork f, int steps)
{
    struct array *const x = array_new(f.x, SHAPE(f.m, f.k), DENSE, REALS), *w[BRANCHES], *y[BRANCHES];
    int count = 0;
    for (; count < BRANCHES && f.n[count] > 0; count++) {
        w[count] = array_new(f.w[count], SHAPE(f.n[count], f.k), DENSE, REALS);
        y[count] = array_new(OPS_F32, SHAPE(f.m, f.n[count]), PADDED, INTEGERS);
    }
    describe_case("%s x of %s; %d products, the first %lld wide in %s; flags %u, packed %d, gated %d",
                  ops_dtype_name(f.x), shape_text(x), count, (long long)f.n[0], ops_dtype_name(f.w[0]),
                  f.flags, f.packed, f.gated);
    FOR_EACH_PROMISING_TARGET(t)
    {
        const bool on_own_cpu_kernels =
            t->config.device == OPS_DEVICE_CPU && t->config.vendor == OPS_VENDOR_NEVER;
        if (!on_own_cpu_kernels && !(f.flags & OPS_REPRODUCIBLE)) /* others may reorder the sums */
            continue;
        const ops_tensor input = array_on(x, t);
        ops_tensor weights[BRANCHES], outputs[BRANCHES];
        const double *wanted[BRANCHES];
        for (int i = 0; i < count; i++) {
            weights[i] = f.packed ? pack_on(array_on(w[i], t), OPS_TRANS_B, t) : array_on(w[i], t);
            outputs[i] = array_on(y[i], t);
        }
        run_fork(&t->ctx, &f, count, input, weights, outputs);
        for (int i = 0; i < count; i++) {
            wanted[i] = array_result(y[i], t);
            outputs[i] = array_on(y[i], t);
        }
        const struct recording r = begin_on(t);
        run_fork(&r.ctx, &f, count, input, weights, outputs);
        CHECK_OK(ops_graph_end(r.graph));
        CHECK(!on_own_cpu_kernels || steps == 0 || count_in(r.graph, '\n') == steps);
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        for (int i = 0; i < count; i++)
            check_same_bits(array_result(y[i], t), wanted[i], y[i]->count);
        discard(r.graph, t);
    }
    arrays_release();
}

static void products_of_one_input_are_one_step(void)
{
    for (int variant = 0; variant < 4; variant++) {
        struct fork f = in_f32(5, 96, 70, 33, 130);
        f.flags = variant & 1 ? OPS_REPRODUCIBLE : 0;
        f.packed = variant & 2;
        check_fork(f, 1);
        f.gated = true;
        f.n[1] = f.n[0];
        check_fork(f, 2);
        f.n[2] = 0;
        check_fork(f, 1);
    }
}

static void a_product_that_is_faster_transposed_stays_apart(void)
{
    check_fork(in_f32(40, 32, 64, 64, 2), 2);
}

/* With several regions, several k blocks, ragged panels, and types that stage their input differently. */
static void together_they_keep_their_bits(void)
{
    enum { CASES = 160, MOST_WORK = 6 << 20, WIDEST = 900 };
    static const int64_t rows[] = {1, 1, 3, 7, 20, 50, 150}, depths[] = {32, 288, 768, 800, 2080, 2304, 4384};
    static const ops_dtype types[] = {OPS_F32,  OPS_F16,  OPS_BF16, OPS_BF16, OPS_Q8_0,
                                      OPS_Q4_0, OPS_Q5_0, OPS_Q4_K, OPS_Q6_K};
    static const unsigned modes[] = {OPS_REPRODUCIBLE, OPS_REPRODUCIBLE, OPS_FAST_MATH, 0};
    for (int number = 0; number < CASES; number++) {
        struct fork f = {.m = RANDOM_OF(rows)};
        f.k = RANDOM_OF(depths);
        f.x = random_in(0, 1) ? OPS_F32 : OPS_BF16;
        f.flags = RANDOM_OF(modes);
        f.packed = random_in(0, 2);
        f.gated = random_in(0, 2) == 0;
        const int64_t fitting = MOST_WORK / ((f.m + 16) * f.k), count = random_in(2, BRANCHES);
        int64_t work = 0;
        for (int i = 0; i < count; i++) {
            const ops_dtype dtype = i > 0 && random_in(0, 2) ? f.w[0] : RANDOM_OF(types);
            f.w[i] = is_built(dtype) && f.k % dtype_group(dtype) == 0 ? dtype : OPS_F32;
            f.n[i] = f.gated && i == 1 ? f.n[0] : random_in(1, fitting < WIDEST ? fitting : WIDEST);
            work += f.m * f.n[i] * f.k;
        }
        const uint64_t next = random_bits();
        if (affordable(work) && sampled())
            check_fork(f, 0);
        random_restart(next);
    }
}

int main(void)
{
    RUN_ON_TARGETS(a_map_joins_where_nothing_can_tell);
    RUN_ON_TARGETS(it_stays_apart_where_something_could);
    RUN_ON_TARGETS(every_operand_of_a_later_call_counts);
    RUN_ON_TARGETS(products_of_one_input_are_one_step);
    RUN_ON_TARGETS(a_product_that_is_faster_transposed_stays_apart);
    RUN_ON_TARGETS(together_they_keep_their_bits);
    return finish_tests();
}
