/* ops_attention: cases worked by hand, and random ones against the oracle. */
#include "kit/families/attention_case.h"
#include "kit/judge.h"

#include <math.h>

/* ---- By hand ---- */

/* q is 0, so a result is the mean of the values that its query sees. */
struct by_hand {
    int64_t queries, keys;
    const double *values; /* one for each key */
    const double *wanted; /* one for each query */
    const double *bias;   /* [queries, keys] */
    const int64_t *length, *start;
    const double *sink;
    int64_t window;
    unsigned flags;
};

#define PLACE(number) (&(const int64_t){number})

/* One head, whose rows each repeat a number. */
static struct array *repeated(ops_dtype dtype, const double *numbers, int64_t rows, int64_t size)
{
    double *const values = filled(rows * size, 0);
    for (int64_t i = 0; i < rows * size; i++)
        values[i] = numbers[i / size];
    return array_of(dtype, SHAPE(1, rows, size), values);
}

static void check_means_in(const struct by_hand *h, ops_dtype dtype, int64_t size)
{
    describe_case("%s, size %lld", dtype_name(dtype), (long long)size);
    struct job job = {.work = {attention_ops, .flags = h->flags, .window = h->window}};
    job.out = array_new(dtype, SHAPE(1, h->queries, size), DENSE, NANS);
    job.in[QUERIES] = array_constant(dtype, SHAPE(1, h->queries, size), DENSE, 0);
    job.in[KEYS] = repeated(dtype, h->values, h->keys, size);
    job.in[VALUES] = repeated(dtype, h->values, h->keys, size);
    job.in[SCORE_BIAS] = h->bias ? array_of(dtype, SHAPE(h->queries, h->keys), h->bias) : NULL;
    job.in[SINKS] = h->sink ? array_of(dtype, SHAPE(1), h->sink) : NULL;
    job.in[LENGTHS] = h->length ? array_of_integers(OPS_I32, SHAPE(1), DENSE, h->length) : NULL;
    job.in[STARTS] = h->start ? array_of_integers(OPS_I64, SHAPE(1), DENSE, h->start) : NULL;
    const double *const wanted = repeated(OPS_F64, h->wanted, h->queries, size)->values;
    double *const slack = filled(job.out->count, 0);
    for (int64_t i = 0; i < job.out->count; i++)
        slack[i] = 8 * unit_roundoff(computing_type(dtype)) * wanted[i];
    FOR_EACH_TARGET(t) {
        const struct operands placed = placed_on(&job, t);
        if (CHECK_OK(attention_ops->call(&t->ctx, &job.work, &placed)))
            CHECK_RESULT(job.out, t, wanted, slack);
    }
    arrays_release();
}

static void check_means(struct by_hand h)
{
    FOR_EACH_TYPE(dtype, is_float) {
        check_means_in(&h, dtype, 1);
        check_means_in(&h, dtype, 64);
    }
}

static void a_wholly_masked_row_gives_zeros(void)
{
    check_means((struct by_hand){2, 2, LIST(2, 4), LIST(3, 0), .bias = LIST(0, 0, -INFINITY, -INFINITY)});
}

static void unused_slots_do_not_leak(void)
{
    double values[64] = {1, 2, 6};
    for (int i = 3; i < COUNT(values); i++)
        values[i] = NAN;
    check_means((struct by_hand){1, COUNT(values), values, LIST(3), .length = PLACE(3)});
    check_means((struct by_hand){1, COUNT(values), values, LIST(0), .length = PLACE(0)});
}

static void the_causal_mask_ends_at_the_last_key(void)
{
    check_means((struct by_hand){2, 4, LIST(1, 2, 3, 4), LIST(2, 2.5), .flags = OPS_CAUSAL});
    check_means((struct by_hand){4, 2, LIST(2, 4), LIST(0, 0, 2, 3), .flags = OPS_CAUSAL});
}

static void a_start_moves_the_mask(void)
{
    check_means(
        (struct by_hand){2, 4, LIST(1, 2, NAN, NAN), LIST(1, 1.5), .start = PLACE(0), .flags = OPS_CAUSAL});
    check_means((struct by_hand){3, 2, LIST(2, 4), LIST(0, 2, 3), .start = PLACE(-1), .flags = OPS_CAUSAL});
}

static void a_window_counts_the_query_itself(void)
{
    check_means(
        (struct by_hand){4, 4, LIST(1, 2, 4, 8), LIST(1, 1.5, 3, 6), .window = 2, .flags = OPS_CAUSAL});
    check_means((struct by_hand){4, 4, LIST(1, 2, 6, 10), LIST(1.5, 3, 6, 8), .window = 2});
    check_means((struct by_hand){1, 4, LIST(NAN, NAN, 4, 8), LIST(6), .window = 2, .flags = OPS_CAUSAL});
}

static void a_sink_is_one_more_key_whose_value_is_zero(void)
{
    check_means((struct by_hand){1, 3, LIST(1, 2, 9), LIST(3), .sink = LIST(0)});
    check_means((struct by_hand){1, 3, LIST(1, 2, 9), LIST(4), .sink = LIST(-INFINITY)});
}

static void a_bias_of_minus_infinity_hides_no_nan(void)
{
    check_means((struct by_hand){1, 2, LIST(2, NAN), LIST(NAN), .bias = LIST(0, -INFINITY)});
}

/* The scores are 2 tanh(3 * 4 * 0.25 / 2) + 1 and 0, on the values 1 and 0. */
static void a_score_is_scaled_then_capped_then_biased(void)
{
    struct array *const q = array_of(OPS_F32, SHAPE(1, 1, 1), LIST(3)), *const k =
                                                                            array_of(OPS_F32, SHAPE(1, 2, 1),
                                                                                     LIST(4, 0));
    struct array *const v = array_of(OPS_F32, SHAPE(1, 2, 1), LIST(1, 0)), *const out = array_new(
                                                                               OPS_F32, SHAPE(1, 1, 1), DENSE,
                                                                               NANS);
    FOR_EACH_TARGET(t) {
        const ops_attention_options options = {
            .scale = 0.25, .soft_cap = 2, .bias = ops_transpose(array_on(v, t), -1, -2)};
        if (CHECK_OK(ops_attention(&t->ctx, array_on(out, t), array_on(q, t), array_on(k, t), array_on(v, t),
                                   &options, 0)))
            CHECK_RESULT(out, t, LIST(1 / (1 + exp(-2 * tanh(1.5) - 1))), LIST(1e-6));
    }
}

/* ---- Against the oracle ---- */

static const int64_t fast_sizes[] = {32, 64, 80, 96, 128, 256};

static int64_t random_size(void)
{
    return random_in(0, 1) ? RANDOM_OF(fast_sizes) : random_in(1, random_in(0, 3) ? 72 : 512);
}

/* Often next to where a tile or a part ends. */
static int64_t random_count(int64_t most)
{
    const int64_t any = random_in(1, most), step = INT64_C(16) << random_in(0, 4);
    return random_in(0, 1) || any < step ? any : any / step * step + random_in(-1, 1);
}

/* The cache is kept small enough to be made quickly. */
static struct attention_case random_sizes(ops_dtype dtype, int64_t queries, int64_t most_keys, int64_t size)
{
    enum { MOST_CACHE = 100000, MOST_QUERY_ELEMENTS = 60000 };
    struct attention_case c =
        plain_attention(dtype, 1, 1, queries, random_in(0, 40) ? random_count(most_keys) : 0, size);
    struct attention_sizes *const s = &c.sizes;
    const int64_t group = random_in(0, 2) ? random_in(1, 9) : 1, copies = MOST_CACHE / (s->keys * size + 1);
    s->kv_heads = random_in(1, copies >= 3 ? 3 : 1);
    s->batch = random_in(1, copies >= 3 * s->kv_heads ? 3 : 1);
    s->heads = s->kv_heads * group;
    while (s->heads > 2 * s->kv_heads && s->batch * s->heads * queries * size > MOST_QUERY_ELEMENTS)
        s->heads -= s->kv_heads;
    c.no_batch_axis = s->batch == 1 && random_in(0, 1);
    c.shared_cache = random_in(0, 9) == 0;
    c.sparse_values = random_in(0, 1);
    return c;
}

static unsigned random_mode(ops_dtype dtype)
{
    return random_in(0, 3) ? 0 : random_in(0, 1) || dtype == OPS_F64 ? OPS_FAST_MATH : OPS_REPRODUCIBLE;
}

static void any_view_and_any_mix_of_types(void)
{
    for (int i = 0; i < 150; i++) {
        const bool is_f64 = random_in(0, 7) == 0;
        const int64_t queries = random_count(random_in(0, 3) ? 6 : 70);
        struct attention_case c = random_sizes(OPS_F32, queries, random_in(0, 5) ? 100 : 600, random_size());
        c.sizes.value_size = random_in(0, 1) ? c.sizes.size : random_size();
        c.q = random_storage(is_f64);
        c.k = random_storage(is_f64);
        c.v = random_storage(is_f64);
        c.out = random_storage(is_f64);
        c.flags = random_mode(c.q.dtype);
        draw_attention_masks(&c);
        draw_attention_scores(&c);
        check_attention(&c);
    }
}

/* As a model holds them, which the fast kernels need: aligned, and in one type, or in f32 on a 16-bit cache.
 */
static void check_as_in_a_model(int number, int64_t queries, int64_t most_keys)
{
    const ops_dtype dtype = type_at(is_mixable, number);
    struct attention_case c = random_sizes(dtype, queries, most_keys,
                                           fast_sizes[number / type_count(is_mixable) % COUNT(fast_sizes)]);
    c.sizes.value_size = random_in(0, 7) ? c.sizes.size : RANDOM_OF(fast_sizes);
    c.q.dtype = random_in(0, 4) ? dtype : OPS_F32;
    c.out.dtype = random_in(0, 3) ? c.q.dtype : OPS_F32;
    c.q.arrangement = c.out.arrangement = random_in(0, 1) ? DENSE : TOKEN_MAJOR;
    c.k.arrangement = c.v.arrangement = random_in(0, 1) ? DENSE : TOKEN_MAJOR;
    c.flags = random_mode(dtype);
    draw_attention_masks(&c);
    if (random_in(0, 1))
        draw_attention_scores(&c);
    check_attention(&c);
}

static void decoding(void)
{
    for (int i = 0; i < 72; i++)
        check_as_in_a_model(i, 1, i % 2 ? 300 : 1100);
}

static void a_few_queries(void)
{
    for (int i = 0; i < 36; i++)
        check_as_in_a_model(i, random_in(2, 17), 600);
}

static void prompts(void)
{
    for (int i = 0; i < 54; i++)
        check_as_in_a_model(i, 16 + random_count(184), i % 4 ? 300 : 1100);
}

/* Keys are shared out among threads or blocks, whose parts are then combined. */
static void thousands_of_keys(void)
{
    static const int64_t queries[] = {1, 1, 1, 3, 1, 70};
    for (int i = 0; i < COUNT(queries); i++) {
        struct attention_case c = plain_attention(type_at(is_mixable, i), i % 2 ? 4 : 1, 1, queries[i],
                                                  random_in(3000, 9000), i == 1 ? 128 : 64);
        c.sparse_values = true;
        c.flags = OPS_CAUSAL;
        c.sinks.dtype = i % 2 ? OPS_F32 : 0;
        c.lengths = (struct places){1, {i == 4 ? 40 : c.sizes.keys - random_in(0, 300)}};
        check_attention(&c);
    }
}

/* A GPU plans for the whole cache, and its blocks then decide by the length how many of them work. */
static void a_cache_at_every_stage_of_filling(void)
{
    static const int64_t lengths[] = {0, 1, 127, 128, 129, 256, 257, 500, 513, 1025, 2048, 2049};
    static const int64_t groups[] = {1, 3, 8, 4, 11}, spare[] = {0, 200, 700, 2500};
    for (int i = 0; i < 3 * COUNT(lengths); i++) {
        const int64_t length = lengths[i / 3];
        struct attention_case c = plain_attention(i % 2 ? OPS_F16 : OPS_BF16, 2 * RANDOM_OF(groups), 2, 1,
                                                  length + RANDOM_OF(spare), 64 << i % 3);
        c.sparse_values = true;
        c.sinks.dtype = random_in(0, 1) ? OPS_F32 : 0;
        c.sizes.batch = 2;
        c.lengths = (struct places){2, {random_in(0, length), length}};
        check_attention(&c);
    }
}

static void the_extremes_of_size(void)
{
    static const int64_t sizes[][2] = {{0, 5},   {5, 0},     {1, 1},     {1, 512},
                                       {512, 1}, {512, 512}, {511, 257}, {192, 128}};
    for (int i = 0; i < 2 * COUNT(sizes); i++) {
        struct attention_case c =
            plain_attention(type_at(is_float, i / 2 + i), 2, 1, i % 2 ? 19 : 1, 70, sizes[i / 2][0]);
        c.sizes.value_size = sizes[i / 2][1];
        c.flags = OPS_CAUSAL;
        check_attention(&c);
    }
}

static void a_large_group_shares_one_head(void)
{
    for (int i = 0; i < 6; i++) {
        const struct attention_case c =
            plain_attention(type_at(is_mixable, i), i % 2 ? 71 : 16, 1, 1 + i / 3, 130, 64);
        check_attention(&c);
    }
}

static void any_start_and_any_window_are_legal(void)
{
    static const int64_t starts[] = {INT64_MIN, INT64_MIN + 20,       -INT64_C(0x100000000), INT32_MIN,
                                     INT32_MAX, INT64_C(0x100000005), INT64_MAX - 3,         INT64_MAX};
    static const int64_t windows[] = {0, 3, INT32_MAX, INT64_C(0x100000002), INT64_MAX - 5, INT64_MAX};
    for (int i = 0; i < 2 * COUNT(starts) * COUNT(windows); i++) {
        struct attention_case c =
            plain_attention(random_type(is_float), 1, 1, random_in(0, 1) ? 1 : 33, 40, 32);
        c.sizes.batch = 2;
        c.flags = i % 2 ? OPS_CAUSAL : 0;
        c.starts = (struct places){2, {starts[i / 2 % COUNT(starts)], 5}};
        c.window = windows[i / 2 / COUNT(starts)];
        check_attention(&c);
    }
}

/* ---- Bad input ---- */

static void check_bad_length(const struct attention_case *c, int64_t length)
{
    struct job job = attention_job(c);
    const struct answer good = answer_to(&job);
    double *const wanted = filled(job.out->count, NAN);
    for (int64_t i = job.out->count / 2; i < job.out->count; i++)
        wanted[i] = good.wanted[i];
    job.in[LENGTHS] = array_of_integers(OPS_I64, SHAPE(2), DENSE, (const int64_t[]){length, c->sizes.keys});
    array_assign(job.out, filled(job.out->count, 7));
    check_bad_index(&job, "options->lengths[0] is", wanted, good.slack);
}

static void a_bad_length_is_refused_on_the_host_and_gives_nan_on_the_gpu(void)
{
    enum { CAPACITY = 300 };
    static const int64_t lengths[] = {-1, CAPACITY + 1, INT64_C(0x100000001), INT64_MIN, INT64_MAX};
    for (int i = 0; i < 2 * COUNT(lengths); i++) {
        struct attention_case c =
            plain_attention(type_at(is_float, i / 2 + i), 2, 1, i % 2 ? 33 : 1, CAPACITY, 32);
        c.sizes.batch = 2;
        c.flags = OPS_CAUSAL;
        check_bad_length(&c, lengths[i / 2]);
    }
}

static void bad_arguments_leave_the_output_untouched(void)
{
    struct array *const result = array_constant(OPS_F32, SHAPE(4, 2, 8), DENSE, 7);
    struct array *const queries = array_new(OPS_F32, SHAPE(4, 2, 8), DENSE, REALS);
    struct array *const cache = array_new(OPS_F32, SHAPE(4, 5, 8), DENSE, REALS);
    FOR_EACH_TARGET(t) {
        const ops_context *const ctx = &t->ctx;
        const ops_tensor out = array_on(result, t), q = array_on(queries, t), k = array_on(cache, t),
                         three = ops_slice(k, 0, 0, 3);
        const ops_tensor row = ops_select(ops_select(k, 0, 0), 0, 0);
        CHECK_ERROR(ops_attention(ctx, out, q, three, three, NULL, 0), OPS_ERR_SHAPE,
                    "4 heads cannot share 3");
        CHECK_ERROR(ops_attention(ctx, out, q, k, ops_slice(k, 1, 0, 4), NULL, 0), OPS_ERR_SHAPE,
                    "their keys");
        CHECK_ERROR(ops_attention(ctx, out, q, ops_slice(k, 2, 0, 4), k, NULL, 0), OPS_ERR_SHAPE,
                    "their size");
        CHECK_ERROR(ops_attention(ctx, out, out, k, k, NULL, 0), OPS_ERR_ARGUMENT, "overlap");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, NULL, OPS_TRANS_B), OPS_ERR_ARGUMENT, "flag");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.window = -1}, 0),
                    OPS_ERR_ARGUMENT, "window");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.scale = NAN}, 0),
                    OPS_ERR_ARGUMENT, "scale");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.soft_cap = -1}, 0),
                    OPS_ERR_ARGUMENT, "soft_cap");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.reserved[7] = 1}, 0),
                    OPS_ERR_ARGUMENT, "reserved[7]");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.bias = row}, 0), OPS_ERR_SHAPE,
                    "bias");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.sinks = row}, 0),
                    OPS_ERR_SHAPE, "sinks");
        CHECK_ERROR(ops_attention(ctx, out, q, k, k, &(ops_attention_options){.lengths = row}, 0),
                    OPS_ERR_UNSUPPORTED, "i32 or i64");
        CHECK_ALL(result, t, 7);
    }
}

int main(void)
{
    RUN_ON_TARGETS(a_wholly_masked_row_gives_zeros);
    RUN_ON_TARGETS(unused_slots_do_not_leak);
    RUN_ON_TARGETS(the_causal_mask_ends_at_the_last_key);
    RUN_ON_TARGETS(a_start_moves_the_mask);
    RUN_ON_TARGETS(a_window_counts_the_query_itself);
    RUN_ON_TARGETS(a_sink_is_one_more_key_whose_value_is_zero);
    RUN_ON_TARGETS(a_bias_of_minus_infinity_hides_no_nan);
    RUN_ON_TARGETS(a_score_is_scaled_then_capped_then_biased);
    RUN_ON_TARGETS(any_view_and_any_mix_of_types);
    RUN_ON_TARGETS(decoding);
    RUN_ON_TARGETS(a_few_queries);
    RUN_ON_TARGETS(prompts);
    RUN_ON_TARGETS(thousands_of_keys);
    RUN_ON_TARGETS(a_cache_at_every_stage_of_filling);
    RUN_ON_TARGETS(the_extremes_of_size);
    RUN_ON_TARGETS(a_large_group_shares_one_head);
    RUN_ON_TARGETS(any_start_and_any_window_are_legal);
    RUN_ON_TARGETS(a_bad_length_is_refused_on_the_host_and_gives_nan_on_the_gpu);
    RUN_ON_TARGETS(bad_arguments_leave_the_output_untouched);
    return finish_tests();
}
