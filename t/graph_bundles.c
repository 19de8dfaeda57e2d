/* Random stages of a decoder: a norm, products of its output, and ropes and scatters of theirs. A backend may
 * run one as a bundle. Sums and norms are exact here, so every tensor must end as the direct calls leave it,
 * also when two of them are made to share memory. */
#include "support/graph.h"

enum { CASES = 300, BRANCHES = 3, PLACES = 24, MOST_PAIRS = 32, MOST_CALLS = 2 + 3 * BRANCHES };
enum { NO_NORM, RMS, LAYER };
enum epilogue { PLAIN, RESIDUAL, GATE, SCRIPTED_GATE, GATE_IN_PLACE, EPILOGUES };

/* Those before INPUTS are written. */
enum {
    X,
    A,
    OUT,
    TURNED = OUT + BRANCHES,
    TABLE = TURNED + BRANCHES,
    INPUTS = TABLE + BRANCHES,
    WEIGHTS = INPUTS,
    BIAS = WEIGHTS + BRANCHES,
    GAMMA,
    BETA,
    COSINES,
    SINES,
    INDICES,
    ARRAYS
};

struct branch {
    int64_t heads, size;
    ops_dtype quantised; /* or 0 */
    enum epilogue epilogue;
    bool has_bias, turns, in_place, scatters, by_head;
    unsigned pairing;
};

struct stage {
    int64_t m, k;
    int norm, count;
    bool has_gamma, is_constant, rewrites_indices;
    struct branch branch[BRANCHES];
    int moved, onto; /* the first is put where the second is */
    struct array *array[ARRAYS];
};

struct caller {
    const ops_context *ctx;
    ops_tensor t[ARRAYS];
    bool *refused, is_rehearsal; /* what the direct calls refuse is left out of the graph */
    int calls;
};

static bool skips(struct caller *c)
{
    return c->refused[c->calls++];
}

static void note(const struct caller *c, ops_status status)
{
    c->refused[c->calls - 1] = c->is_rehearsal && status == OPS_ERR_ARGUMENT;
    must(c->refused[c->calls - 1] ? OPS_OK : status);
}

#define CALL(c, function, ...) (skips(c) ? (void)0 : note(c, function((c)->ctx, __VA_ARGS__)))

static ops_tensor matrix(ops_tensor room, int64_t rows, int64_t columns)
{
    return ops_reshape(ops_slice(room, 0, 0, rows * columns), 2, (int64_t[]){rows, columns});
}

static ops_tensor heads_in(ops_tensor room, int64_t rows, const struct branch *b)
{
    return ops_reshape(matrix(room, rows, b->heads * b->size), 3, (int64_t[]){rows, b->heads, b->size});
}

static void multiply(struct caller *c, const struct stage *s, int i)
{
    static const char *const texts[EPILOGUES] = {"x0", "x0 + x1", "relu(x0) * x1", "max(x0, 2) - x1",
                                                 "x0 - x1"};
    const struct branch *const b = &s->branch[i];
    const int64_t n = b->heads * b->size;
    const ops_expr expr = expression(texts[b->epilogue]);
    const ops_tensor other = matrix(c->t[OUT + i - (b->epilogue >= GATE)], s->m, n);
    CALL(c, ops_linear_map, b->epilogue == GATE_IN_PLACE ? other : matrix(c->t[OUT + i], s->m, n),
         matrix(c->t[A], s->m, s->k), c->t[WEIGHTS + i],
         b->has_bias ? ops_slice(c->t[BIAS], 0, 0, n) : ops_none(), &expr, &other, b->epilogue != PLAIN,
         OPS_TRANS_B | (b->quantised ? OPS_FAST_MATH : 0));
}

static void turn_and_scatter(struct caller *c, const struct stage *s, int i)
{
    const struct branch *const b = &s->branch[i];
    const ops_tensor out = heads_in(c->t[OUT + i], s->m, b);
    const ops_tensor turned = b->turns && !b->in_place ? heads_in(c->t[TURNED + i], s->m, b) : out;
    const ops_tensor by_head = ops_reshape(matrix(c->t[TABLE + i], b->heads * PLACES, b->size), 3,
                                           (int64_t[]){b->heads, PLACES, b->size});
    if (b->turns)
        CALL(c, ops_rope, turned, out, matrix(c->t[COSINES], PLACES, b->size / 2),
             matrix(c->t[SINES], PLACES, b->size / 2), matrix(c->t[INDICES], s->m, 1), b->pairing);
    if (b->scatters)
        CALL(c, ops_scatter, b->by_head ? ops_transpose(by_head, 0, 1) : heads_in(c->t[TABLE + i], PLACES, b),
             turned, c->t[INDICES]);
}

static void call_all(const struct stage *s, const struct target *t, struct caller c)
{
    for (int i = 0; i < ARRAYS; i++) {
        c.t[i] = array_on(s->array[i], t);
        c.t[i].flags |= s->is_constant && i >= INPUTS && i != INDICES ? OPS_CONSTANT : 0;
    }
    c.t[s->moved] = c.t[s->onto];
    const ops_tensor a = matrix(c.t[A], s->m, s->k), x = matrix(c.t[X], s->m, s->k);
    const ops_tensor gamma = s->has_gamma ? c.t[GAMMA] : ops_none();
    const ops_expr mirrored = expression("23 - x0");
    if (s->rewrites_indices)
        CALL(&c, ops_map, c.t[INDICES], &mirrored, &c.t[INDICES], 1, 0);
    if (s->norm == RMS)
        CALL(&c, ops_rms_norm, a, x, gamma, 0, 0);
    if (s->norm == LAYER)
        CALL(&c, ops_layer_norm, a, x, gamma, c.t[BETA], 0, 0);
    for (int i = 0; i < s->count; i++)
        multiply(&c, s, i);
    for (int i = 0; i < s->count; i++)
        turn_and_scatter(&c, s, i);
}

/* Returns the steps of the graph. */
static int compare(const struct stage *s, const struct target *t)
{
    bool refused[MOST_CALLS] = {false};
    const double *wanted[INPUTS];
    call_all(s, t, (struct caller){.ctx = &t->ctx, .refused = refused, .is_rehearsal = true});
    for (int i = 0; i < INPUTS; i++)
        wanted[i] = array_result(s->array[i], t);
    const struct recording r = begin_on(t);
    call_all(s, t, (struct caller){.ctx = &r.ctx, .refused = refused});
    CHECK_OK(ops_graph_end(r.graph));
    CHECK_OK(ops_graph_run(&t->ctx, r.graph));
    for (int i = 0; i < INPUTS; i++)
        CHECK_RESULT(s->array[i], t, wanted[i], NULL);
    const int steps = count_in(r.graph, '\n');
    discard(r.graph, t);
    return steps;
}

static ops_dtype random_float(void)
{
    static const ops_dtype types[] = {OPS_F32, OPS_F16, OPS_BF16};
    return RANDOM_OF(types);
}

/* Each row has a variance of 4, and a mean of 0 unless the norm takes it away. */
static struct array *input_of_norm(const struct stage *s, int64_t room)
{
    double *const values = filled(room, s->norm == LAYER ? 50 : 0);
    for (int64_t i = 0; i < room; i += 2) {
        const double deviation = random_in(0, 1) ? 2 : -2;
        values[i] += deviation;
        values[i + 1] -= deviation;
    }
    return array_of(random_float(), SHAPE(room), values);
}

/* With 127 in each run of the products' input, quantising it loses nothing. */
static void start_runs_with(struct array *array, double value)
{
    for (int64_t i = 0; i < array->count; i += SHORTEST_BLOCK)
        array->values[i] = value;
    array_assign(array, array->values);
}

static void make_arrays(struct stage *s, ops_dtype a_type, ops_dtype b_type, bool has_bad_index)
{
    int64_t room = s->m * s->k, places[PLACES];
    for (int i = 0; i < BRANCHES; i++) {
        const int64_t n = s->branch[i].heads * s->branch[i].size;
        s->array[WEIGHTS + i] = array_new(s->branch[i].quantised ? s->branch[i].quantised : b_type,
                                          SHAPE(n, s->k), DENSE, INTEGERS);
        room = PLACES * n > room ? PLACES * n : room;
    }
    for (int i = A; i < INPUTS; i++)
        s->array[i] = array_new(i == A ? a_type : random_float(), SHAPE(room), DENSE, INTEGERS);
    for (int i = BIAS; i < INDICES; i++)
        s->array[i] = array_new(random_float(),
                                SHAPE(i == GAMMA || i == BETA ? s->k
                                      : i == BIAS             ? room
                                                              : PLACES * MOST_PAIRS),
                                DENSE, INTEGERS);
    s->array[X] = input_of_norm(s, room);
    if (s->branch[0].quantised) {
        start_runs_with(s->array[A], 127);
        start_runs_with(s->array[GAMMA], 127);
        start_runs_with(s->array[BETA], 0);
    }
    for (int64_t i = 0, first = random_in(0, PLACES); i < s->m; i++)
        places[i] = has_bad_index && i == s->m / 2 ? (first % 2 ? -1 : PLACES) : (first + 5 * i) % PLACES;
    s->array[INDICES] = array_of_integers(random_in(0, 1) ? OPS_I32 : OPS_I64, SHAPE(s->m), DENSE, places);
}

static struct branch random_branch(const struct branch *previous)
{
    static const int64_t sizes[] = {16, 16, 32, 64, 8, 12};
    struct branch b = {.heads = random_in(1, 4), .size = RANDOM_OF(sizes)};
    b.epilogue =
        random_in(0, 1) ? PLAIN : (enum epilogue)random_in(PLAIN, previous ? GATE_IN_PLACE : RESIDUAL);
    if (previous && b.epilogue >= GATE) {
        b.heads = previous->heads;
        b.size = previous->size;
    }
    bool *const choices[] = {&b.has_bias, &b.turns, &b.in_place, &b.scatters, &b.by_head};
    for (int i = 0; i < COUNT(choices); i++)
        *choices[i] = random_in(0, 1);
    b.pairing = random_in(0, 1) ? OPS_INTERLEAVED : 0;
    return b;
}

/* Only a GPU bundles norms and tails, so it gets more of the cases. */
static void compare_on_targets(struct stage *s, ops_dtype a_type, ops_dtype b_type, int number)
{
    FOR_EACH_TARGET(t) {
        if (t->config.device != OPS_DEVICE_CUDA && number % 5 != 0)
            continue;
        if (!s->array[X])
            make_arrays(s, a_type, b_type, number % 7 == 6);
        compare(s, t);
    }
    arrays_release();
}

static void random_stages_leave_what_the_direct_calls_do(void)
{
    static const int64_t rows[] = {1, 1, 1, 1, 2, 8, 9, 16, 21},
                         exact_lengths[] = {8, 64, 512, 2048, 4096, 8192};
    for (int number = 0; number < CASES; number++) {
        struct stage s = {.m = RANDOM_OF(rows), .k = 8 * random_in(1, 80)};
        s.norm = (int)random_in(NO_NORM, LAYER);
        s.count = (int)random_in(1, BRANCHES);
        s.has_gamma = random_in(0, 3);
        s.is_constant = random_in(0, 2);
        s.rewrites_indices = !random_in(0, 3);
        const ops_dtype b_type = random_float(), a_type = random_in(0, 2) ? b_type : OPS_F32;
        if (s.norm == LAYER ||
            (s.norm == RMS && a_type == OPS_F32)) /* else its rounding hides that of 1 / k */
            s.k = exact_lengths[random_in(0, s.m == 1 ? COUNT(exact_lengths) - 1 : 2)];
        for (int i = 0; i < BRANCHES; i++)
            s.branch[i] = random_branch(i > 0 ? &s.branch[i - 1] : NULL);
        if (!random_in(0, 2)) {
            s.moved = (int)random_in(OUT, INPUTS - 1);
            s.onto = (int)random_in(X, INPUTS - 1);
        }
        describe_case("case %d", number);
        const uint64_t seed = random_bits();
        if (sampled())
            compare_on_targets(&s, a_type, b_type, number);
        random_restart(seed);
    }
}

static void so_do_stages_of_mixed_quantised_types(void)
{
    static const int64_t rows[] = {1, 1, 1, 2, 3, 4}, lengths[] = {256, 512, 1024, 2048};
    for (int number = 0; number < CASES / 2; number++) {
        struct stage s = {.m = RANDOM_OF(rows), .has_gamma = true};
        const bool is_large = number % 12 == 1; /* which a GPU takes with another kernel */
        s.k = is_large ? 4096 >> random_in(0, 1) : RANDOM_OF(lengths);
        s.norm = (int)random_in(NO_NORM, LAYER);
        s.count = (int)random_in(1, BRANCHES);
        s.is_constant = random_in(0, 2);
        s.rewrites_indices = !random_in(0, 3);
        for (int i = 0; i < BRANCHES; i++) {
            struct branch *const b = &s.branch[i];
            *b = random_branch(i > 0 ? b - 1 : NULL);
            b->heads = is_large && b->epilogue < GATE ? random_in(1200, 1300) / b->size : b->heads;
            b->quantised = i > 0 && random_in(0, 1) ? b[-1].quantised : random_type(is_quantised);
            b->turns &= b->epilogue < GATE; /* those results are too large to turn exactly */
        }
        for (int i = 1; i < BRANCHES; i++)
            s.branch[i - 1].turns &= s.branch[i].epilogue != GATE_IN_PLACE;
        describe_case("case %d", number);
        const ops_dtype a_type = random_float();
        const uint64_t seed = random_bits();
        if (sampled())
            compare_on_targets(&s, a_type, 0, number);
        random_restart(seed);
    }
}

static void check_steps(struct stage s, int on_gpu)
{
    make_arrays(&s, OPS_F16, OPS_F16, false);
    describe_case("%d rows, %d products, %d moved onto %d", (int)s.m, s.count, s.moved, s.onto);
    FOR_EACH_TARGET(t) {
        const int steps = compare(&s, t);
        if (t->config.device == OPS_DEVICE_CUDA && t->config.vendor != OPS_VENDOR_ALWAYS)
            CHECK(steps == on_gpu);
    }
    arrays_release();
}

static void a_gpu_takes_a_stage_in_one_launch_unless_its_members_meet(void)
{
    const struct branch q = {.heads = 9, .size = 64, .turns = true}, up = {.heads = 1, .size = 256};
    const struct branch v = {.heads = 3, .size = 64, .scatters = true, .by_head = true};
    struct stage attention = {
        .m = 1, .k = 576, .norm = RMS, .count = 3, .has_gamma = true, .branch = {q, v, v}};
    struct stage gated = {.m = 1, .k = 576, .norm = RMS, .count = 2, .branch = {up, up, up}};
    attention.branch[1].turns = attention.branch[1].in_place = true;
    check_steps(attention, 1);
    struct stage mixed = attention;
    mixed.k = 512;
    for (int i = 0; i < BRANCHES; i++)
        mixed.branch[i].quantised = type_at(is_quantised, 5 * i + 3);
    check_steps(mixed, 1);
    mixed.k = 4096;
    check_steps(mixed, 1);
    attention.moved = TABLE + 2;
    attention.onto = X;
    check_steps(attention, 2);
    for (gated.branch[1].epilogue = GATE; gated.branch[1].epilogue < EPILOGUES; gated.branch[1].epilogue++)
        check_steps(gated, 1);
    gated.branch[1].epilogue = GATE;
    mixed = gated;
    mixed.k = 4096;
    for (int i = 0; i < 2; i++) {
        mixed.branch[i].heads = 9;
        mixed.branch[i].quantised = type_at(is_quantised, 2);
    }
    check_steps(mixed, 1);
    gated.m = 16;
    check_steps(gated, 2);
}

int main(void)
{
    RUN_ON_TARGETS(random_stages_leave_what_the_direct_calls_do);
    RUN_ON_TARGETS(so_do_stages_of_mixed_quantised_types);
    RUN_ON_TARGETS(a_gpu_takes_a_stage_in_one_launch_unless_its_members_meet);
    return finish_tests();
}
