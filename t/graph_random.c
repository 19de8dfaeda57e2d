/* Random sequences of every operator over a few small buffers, so that tensors are reused, written in place,
 * overlap and are read late. A graph must leave every buffer as the direct calls do. */
#include "support/graph.h"

enum { CASES = 400, CALLS = 22, BUFFERS = 4, ELEMENTS = 1024, INDICES = 16, LEAST_ROWS = 4 };

struct scene {
    const ops_context *ctx;
    ops_tensor buffer[BUFFERS], indices, ranks;
    ops_tensor latest, product; /* outputs: of the last call, and of the last product */
    ops_tensor factor;          /* that product's a */
};

static int64_t random_size(void)
{
    return LEAST_ROWS << random_in(0, 2);
}

/* Often the last product's output, which is what the graph may not have stored. */
static ops_tensor random_view(const struct scene *s, int64_t rows, int64_t columns)
{
    static const int64_t starts[] = {0, 0, 0, 256, 256, 512, 3, 250};
    if (s->product.shape[0] == rows && s->product.shape[1] == columns && random_in(0, 3) == 0)
        return s->product;
    const ops_tensor buffer = s->buffer[random_in(0, BUFFERS - 1)];
    const int64_t start = RANDOM_OF(starts), kind = random_in(0, 9),
                  pitch = kind == 0 ? 2 * columns : columns;
    ops_tensor view = ops_reshape(ops_slice(buffer, 0, start, rows * pitch), 2, (int64_t[]){rows, pitch});
    view = ops_slice(view, 1, 0, columns);
    if (kind == 1) {
        view.stride[0] = 1;
        view.stride[1] = rows;
    } else if (kind == 2) {
        view.data = ops_select(view, 0, rows - 1).data;
        view.stride[0] = -pitch;
    }
    return view;
}

static ops_tensor random_operand(const struct scene *s, ops_tensor out)
{
    const int64_t kind = random_in(0, 5);
    return kind == 0 ? out : random_view(s, kind == 1 ? 1 : out.shape[0], kind == 2 ? 1 : out.shape[1]);
}

static ops_expr random_expr(void)
{
    static const char *const texts[] = {"x0",
                                        "x1",
                                        "tanh(x0 - x1)",
                                        "silu(x1) * x0",
                                        "relu(x0) + x1",
                                        "clamp(x0 * x1, -2, 2)",
                                        "where(x0 < x1, x1, 0.5 * x0)"};
    return expression(RANDOM_OF(texts));
}

static ops_status multiply(struct scene *s, ops_tensor out, bool shares_input)
{
    const int64_t m = out.shape[0], n = out.shape[1], k = shares_input ? s->factor.shape[1] : random_size(),
                  kind = random_in(0, shares_input ? 4 : 7);
    const ops_tensor a = shares_input ? s->factor : random_view(s, m, k);
    const ops_tensor b = random_view(s, n, k), other = random_operand(s, out);
    const ops_tensor bias = random_in(0, 1) ? ops_none() : random_view(s, 1, n);
    const ops_expr expr = random_expr();
    const unsigned flags = OPS_TRANS_B | OPS_REPRODUCIBLE;
    const ops_status status =
        kind == 0   ? ops_linear_map(s->ctx, out, a, b, bias, &expr, &other, 1, flags)
        : kind == 1 ? ops_gemm(s->ctx, out, k == n ? 1 : 0.25, a, b, m == n, flags)
        : kind == 2 ? ops_gemv(s->ctx, ops_select(out, 0, 0), 1, b, ops_select(a, 0, 0), 0, OPS_REPRODUCIBLE)
                    : ops_linear(s->ctx, out, a, b, bias, flags);
    if (status == OPS_OK) {
        s->product = out;
        s->factor = a;
    }
    return status;
}

static ops_status map(const struct scene *s, ops_tensor out, ops_tensor x)
{
    const ops_tensor other = random_operand(s, out),
                     channels = ops_select(random_view(s, 1, out.shape[1]), 0, 0);
    const ops_expr expr = random_expr();
    switch (random_in(0, 7)) {
    case 0: return ops_copy(s->ctx, out, x);
    case 1: return ops_add(s->ctx, out, other, x);
    case 2: return ops_batch_k_scale(s->ctx, out, x, channels);
    case 3: return ops_batch_k_scale_plus(s->ctx, out, x, channels, channels);
    case 4: return ops_batch_k_minus_scale(s->ctx, out, x, channels, channels);
    case 5: return ops_map(s->ctx, out, &expr, (ops_tensor[]){other, x}, 2, OPS_REPRODUCIBLE);
    default: return ops_map(s->ctx, out, &expr, (ops_tensor[]){x, other}, 2, OPS_REPRODUCIBLE);
    }
}

static ops_tensor one_head(ops_tensor matrix)
{
    return ops_broadcast(matrix, 3, (int64_t[]){1, matrix.shape[0], matrix.shape[1]});
}

static ops_status attend(const struct scene *s, ops_tensor out)
{
    const int64_t keys = random_size(), size = random_size();
    const ops_tensor q = random_view(s, out.shape[0], size), k = random_view(s, keys, size);
    const ops_tensor v = random_view(s, keys, out.shape[1]), bias = random_view(s, out.shape[0], keys);
    const ops_attention_options options = {.bias = bias,
                                           .sinks = ops_select(random_view(s, 1, 1), 0, 0),
                                           .lengths = ops_slice(s->indices, 0, 0, 1)};
    return ops_attention(s->ctx, one_head(out), one_head(q), one_head(k), one_head(v), &options,
                         OPS_REPRODUCIBLE);
}

static ops_status on_rows(const struct scene *s, ops_tensor out)
{
    const int64_t m = out.shape[0], n = out.shape[1];
    const ops_tensor x = random_in(0, 2) ? random_view(s, m, n) : out, gamma = random_view(s, 1, n);
    const ops_tensor table = random_view(s, LEAST_ROWS, n), places = ops_slice(s->indices, 0, 0, m);
    const ops_tensor cosines = ops_slice(table, 1, 0, n / 2), sines = random_view(s, LEAST_ROWS, n / 2);
    const ops_expr expr = random_expr();
    const unsigned flags = OPS_REPRODUCIBLE;
    switch (random_in(0, 9)) {
    case 0: return ops_softmax(s->ctx, out, x, flags);
    case 1: return ops_log_softmax(s->ctx, out, x, flags);
    case 2: return ops_rms_norm(s->ctx, out, x, gamma, 1e-3, flags);
    case 3: return ops_layer_norm(s->ctx, out, x, gamma, gamma, 1e-3, flags);
    case 4: return ops_rope(s->ctx, out, x, cosines, sines, places, flags);
    case 5: return ops_gather(s->ctx, out, table, places);
    case 6: return ops_scatter(s->ctx, out, ops_slice(table, 0, 0, 2), ops_slice(s->indices, 0, 0, 2));
    case 7:
        return ops_top_k(s->ctx, ops_slice(out, 1, 0, 1),
                         ops_reshape(ops_slice(s->ranks, 0, 0, m), 2, (int64_t[]){m, 1}), x);
    case 8:
        return ops_reduce(s->ctx, ops_slice(out, 0, 0, 1), OPS_REDUCE_MEAN, &expr, (ops_tensor[]){x, gamma},
                          2, flags);
    default: return attend(s, out);
    }
}

/* The seed and the calls that have succeeded so far decide it. */
static ops_status random_call(struct scene *s, uint64_t seed)
{
    random_restart(seed);
    const bool follows = s->latest.data && s->latest.data == s->product.data && random_in(0, 3);
    const bool keeps_shape = follows || (s->product.data && random_in(0, 1));
    const int64_t m = keeps_shape ? s->product.shape[0] : random_size();
    const bool shares_input = follows && random_in(0, 1);
    const int64_t n =
        keeps_shape && !(shares_input && random_in(0, 2) == 0) ? s->product.shape[1] : random_size();
    const ops_tensor out = random_view(s, m, n);
    const int64_t family = random_in(0, 4);
    const ops_status status = shares_input  ? multiply(s, out, true)
                              : follows     ? map(s, out, s->product)
                              : family == 0 ? map(s, out, random_operand(s, out))
                              : family <= 2 ? multiply(s, out, false)
                                            : on_rows(s, out);
    s->latest = status == OPS_OK ? out : s->latest;
    return status;
}

enum { INDEX_ARRAY = BUFFERS, RANK_ARRAY, ARRAYS };

static struct scene scene_on(struct array *const arrays[ARRAYS], const struct target *t)
{
    struct scene scene = {.ctx = &t->ctx,
                          .indices = array_on(arrays[INDEX_ARRAY], t),
                          .ranks = array_on(arrays[RANK_ARRAY], t)};
    for (int i = 0; i < BUFFERS; i++)
        scene.buffer[i] = array_on(arrays[i], t);
    return scene;
}

struct tally {
    int graphs, cpu_graphs;
    int fused, bundled; /* calls that have no step of their own */
};

/* A call that overlaps is refused, and left out of the graph. */
static void compare(struct array *const arrays[ARRAYS], const uint64_t seeds[CALLS], const struct target *t,
                    struct tally *tally)
{
    enum { RUNS = 2 };
    struct scene direct = scene_on(arrays, t);
    bool accepted[CALLS];
    for (int run = 0; run < RUNS; run++) {
        direct.latest = direct.product = ops_none();
        for (int i = 0; i < CALLS; i++) {
            const ops_status status = random_call(&direct, seeds[i]);
            must(status == OPS_ERR_ARGUMENT ? OPS_OK : status);
            accepted[i] = status == OPS_OK;
        }
    }
    const double *wanted[ARRAYS];
    for (int i = 0; i < ARRAYS; i++)
        wanted[i] = array_result(arrays[i], t);

    struct scene recorded = scene_on(arrays, t);
    struct recording r = begin_on(t);
    recorded.ctx = &r.ctx;
    int calls = 0;
    for (int i = 0; i < CALLS; i++)
        if (accepted[i])
            calls += CHECK_OK(random_call(&recorded, seeds[i]));
    CHECK_OK(ops_graph_end(r.graph));
    for (int run = 0; run < RUNS; run++)
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
    for (int i = 0; i < ARRAYS; i++)
        CHECK_RESULT(arrays[i], t, wanted[i], NULL);
    if (t->config.device != OPS_DEVICE_REFERENCE) {
        const int fused = count_in(r.graph, '+');
        tally->graphs++;
        tally->cpu_graphs += t->config.device == OPS_DEVICE_CPU;
        tally->fused += fused;
        tally->bundled += calls - fused - count_in(r.graph, '\n');
    }
    discard(r.graph, t);
}

static void a_graph_leaves_what_the_direct_calls_do(void)
{
    static const ops_dtype last_types[] = {OPS_F32, OPS_F16, OPS_BF16};
    struct tally tally = {0};
    for (int number = 0; number < CASES; number++) {
        uint64_t seeds[CALLS + 1];
        for (int i = 0; i < COUNT(seeds); i++)
            seeds[i] = random_bits();
        if (sampled()) {
            struct array *arrays[ARRAYS];
            for (int i = 0; i < BUFFERS; i++)
                arrays[i] = array_new(i + 1 < BUFFERS ? OPS_F32 : RANDOM_OF(last_types), SHAPE(ELEMENTS),
                                      DENSE, REALS);
            double places[INDICES];
            for (int i = 0; i < INDICES; i++) /* the first two differ, for a scatter */
                places[i] = (3 - i * i) & (LEAST_ROWS - 1);
            arrays[INDEX_ARRAY] = array_of(OPS_I32, SHAPE(INDICES), places);
            arrays[RANK_ARRAY] = array_of(OPS_I64, SHAPE(INDICES), places);
            describe_case("case %d", number);
            FOR_EACH_TARGET(t)
                compare(arrays, seeds, t, &tally);
            arrays_release();
        }
        random_restart(seeds[CALLS]);
    }
    CHECK(tally.graphs < CASES || tally.fused > tally.graphs / 4);
    CHECK(tally.cpu_graphs < CASES || tally.bundled > tally.cpu_graphs / 4);
}

int main(void)
{
    RUN_ON_TARGETS(a_graph_leaves_what_the_direct_calls_do);
    return finish_tests();
}
