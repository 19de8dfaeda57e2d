/* OPS_REPRODUCIBLE on attention: the order of ops_reproducible(7) in plain C, the same bits for a token
 * however it is batched, and one set of digests. */
#include "kit/families/attention_case.h"
#include "support/digest.h"
#include "support/model.h"

#include <float.h>
#include <math.h>

/* ---- By the manual ---- */

enum { MOST_SIZE = 512 };

struct query {
    const struct job *job;
    int64_t sequence, head, number, kv_head;
    int64_t first, end; /* of the keys that it sees */
};

struct softmax_state {
    double m, l, o[MOST_SIZE];
};

static double score_of(const struct query *query, int64_t key)
{
    const struct job *const job = query->job;
    const struct array *const bias = job->in[SCORE_BIAS];
    const double *const q = head_row(job->in[QUERIES], query->sequence, query->head, query->number);
    const double *const k = head_row(job->in[KEYS], query->sequence, query->kv_head, key);
    const int64_t size = array_size(job->in[KEYS], 0);
    const double cap = rounded(job->work.soft_cap);
    double s = 0;
    for (int64_t i = 0; i < size; i++)
        s = fused(q[i], k[i], s);
    s = times(s, rounded(job->work.scale != 0 ? job->work.scale : 1 / sqrt((double)size)));
    if (cap != 0)
        s = times(cap, model_tanh(times(s, rounded(1 / cap))));
    return bias ? plus(s,
                       head_row(bias, query->sequence, query->head, query->number)[key % array_size(bias, 0)])
                : s;
}

static bool sees(const struct query *query, int64_t key)
{
    return key >= query->first && key < query->end;
}

static struct softmax_state part_from(const struct query *query, int64_t start)
{
    const int64_t size = array_size(query->job->out, 0);
    struct softmax_state part = {-FLT_MAX, 0, {0}};
    double s[256] = {0};
    for (int j = 0; j < 256; j++)
        if (sees(query, start + j)) {
            s[j] = score_of(query, start + j);
            part.m = fmax(part.m, s[j]);
        }
    for (int run = 0; run < 256; run += 32) {
        double w[32] = {0}, r[MOST_SIZE] = {0};
        for (int j = 0; j < 32; j++) {
            if (!sees(query, start + run + j))
                continue;
            const double *const v =
                head_row(query->job->in[VALUES], query->sequence, query->kv_head, start + run + j);
            w[j] = decay(plus(s[run + j], -part.m));
            for (int64_t i = 0; i < size; i++)
                r[i] = fused(w[j], v[i], r[i]);
        }
        part.l = plus(part.l, fold(w));
        for (int64_t i = 0; i < size; i++)
            part.o[i] = plus(part.o[i], r[i]);
    }
    return part;
}

static void attend(const struct query *query, double *out)
{
    const struct array *const sinks = query->job->in[SINKS];
    const int64_t size = array_size(query->job->out, 0);
    const double sink = sinks ? sinks->values[query->head % sinks->count] : -INFINITY;
    struct softmax_state all = {fmax(sink, -FLT_MAX), 0, {0}};
    all.l = decay(plus(sink, -all.m));
    for (int64_t start = 0; start < query->end; start += 256) {
        const struct softmax_state part = part_from(query, start);
        const double n = fmax(all.m, part.m), a = decay(plus(all.m, -n)), b = decay(plus(part.m, -n));
        all.m = n;
        all.l = fused(part.l, b, times(all.l, a));
        for (int64_t i = 0; i < size; i++)
            all.o[i] = fused(part.o[i], b, times(all.o[i], a));
    }
    for (int64_t i = 0; i < size; i++)
        out[i] = fused(all.o[i], all.l == 0 ? 0 : rounded(1 / all.l), 0);
}

static double *attention_by_the_manual(const struct job *job)
{
    const struct attention_sizes s = attention_sizes_of(job);
    double *const out = filled(job->out->count, 0);
    model_in(OPS_F32);
    for (int64_t row = 0; row < s.batch * s.heads * s.queries; row++) {
        const int64_t sequence = row / s.queries / s.heads, head = row / s.queries % s.heads,
                      number = row % s.queries;
        const struct band band = attention_band(job, sequence);
        attend(&(struct query){job, sequence, head, number, head / (s.heads / s.kv_heads),
                               first_seen(band, number), end_of_seen(band, number)},
               out + row * s.value_size);
    }
    return out;
}

static void attention_equals_the_manual(void)
{
    static const int64_t sizes[] = {32, 64, 80, 96, 128, 256, 1, 7, 45, 300}, queries[] = {1, 1, 1, 2, 5, 19};
    for (int i = 0; i < 6 * COUNT(sizes); i++) {
        const int64_t size = sizes[i % COUNT(sizes)], kv_heads = random_in(1, 2), count = RANDOM_OF(queries);
        const int64_t heads = kv_heads * random_in(1, count > 2 ? 2 : 9);
        struct attention_case c = plain_attention(type_at(is_mixable, i), heads, kv_heads, count,
                                                  random_in(1, size > 96 ? 300 : 800), size);
        c.sizes.value_size = random_in(0, 3) ? size : RANDOM_OF(sizes);
        c.sizes.batch = random_in(1, count > 2 ? 1 : 2);
        c.out.dtype = random_in(0, 3) ? OPS_F32 : c.out.dtype;
        if (random_in(0, 2) == 0) {
            c.q = random_storage(false);
            c.k = random_storage(false);
            c.v = random_storage(false);
        }
        c.flags = OPS_REPRODUCIBLE;
        draw_attention_masks(&c);
        draw_attention_scores(&c);
        if (affordable(attention_cost(c.sizes)) && sampled()) {
            const struct job job = attention_job(&c);
            check_against_model(&job, attention_by_the_manual(&job));
        }
    }
}

/* The later keys are seen by other queries of the same call. */
static void a_query_depends_only_on_what_it_sees(void)
{
    for (int i = 0; i < 6; i++) {
        struct attention_case c = plain_attention(type_at(is_mixable, i), 2, 1, i % 2 ? 70 : 4, 270, 64);
        c.flags = OPS_CAUSAL | OPS_REPRODUCIBLE;
        c.window = 9;
        const struct job job = attention_job(&c);
        for (int input = KEYS; input <= VALUES; input++) {
            double *const values = job.in[input]->values;
            values[(c.sizes.keys - input) * c.sizes.size] = input == KEYS ? NAN : INFINITY;
            values[(c.sizes.keys - c.sizes.queries - c.window + 1) * c.sizes.size + 1] =
                input == KEYS ? 1 : NAN;
            array_assign(job.in[input], values);
        }
        check_against_model(&job, attention_by_the_manual(&job));
    }
}

/* ---- A token's bits ---- */

/* Some of a prompt's tokens, run by themselves. */
struct step {
    int64_t first, count; /* among the prompt's queries */
    int64_t capacity;     /* of the cache */
    bool alone;           /* the last sequence, without the others */
};

/* The length is what the cache held when these tokens came. Every other step says the same by a start. */
static void check_step(const struct job *prompt, const struct operands *placed, struct step step,
                       const struct target *t, const double *wanted)
{
    const struct attention_sizes s = attention_sizes_of(prompt);
    const int64_t from = step.alone ? s.batch - 1 : 0, batch = s.batch - from,
                  place = s.keys - s.queries + step.first;
    struct array *const out =
        array_new(prompt->out->view.dtype, SHAPE(batch, s.heads, step.count, s.value_size), DENSE, NANS);
    struct operands o = *placed;
    o.out = array_on(out, t);
    o.in[QUERIES] = ops_slice(ops_slice(o.in[QUERIES], 0, from, batch), 2, step.first, step.count);
    for (int input = KEYS; input <= VALUES; input++)
        o.in[input] = ops_slice(ops_slice(o.in[input], 0, from, batch), 2, 0, step.capacity);
    if (step.capacity > place + step.count) {
        const bool by_start = step.capacity % 2;
        const int64_t index = by_start ? place : place + step.count;
        o.in[by_start ? STARTS : LENGTHS] = array_on(array_of_integers(OPS_I32, SHAPE(1), DENSE, &index), t);
    }
    if (!CHECK_OK(attention_ops->call(&t->ctx, &prompt->work, &o)))
        return;
    const double *const got = array_result(out, t);
    for (int64_t head = 0; head < batch * s.heads; head++)
        if (!check_same_bits(got + head * step.count * s.value_size,
                             wanted + ((from * s.heads + head) * s.queries + step.first) * s.value_size,
                             step.count * s.value_size)) {
            FAIL("that is in %lld queries from %lld, at capacity %lld, alone %d", (long long)step.count,
                 (long long)step.first, (long long)step.capacity, step.alone);
            return;
        }
}

static struct step random_step(struct attention_sizes s, int64_t first, int64_t count)
{
    const int64_t length = s.keys - s.queries + first + count;
    const int64_t capacity = random_in(0, 2) ? random_in(length, s.keys) : length;
    return (struct step){first, count, capacity, random_in(0, 1)};
}

/* Chunks of every height that a planner tells apart, and single tokens on each side of the runs and parts. */
static int plan_steps(struct attention_sizes s, struct step *steps)
{
    static const int64_t tall[] = {31, 32, 33, 63, 64, 65, 130},
                         edges[] = {1, 32, 64, 256, 288, 512, 1024, 2048, 4096};
    enum { SHORT = 17 };
    int count = 0;
    for (int i = 0; i < SHORT + COUNT(tall); i++) {
        const int64_t height = i < SHORT ? i + 1 : tall[i - SHORT];
        if (height <= s.queries)
            steps[count++] = random_step(s, random_in(0, s.queries - height), height);
    }
    for (int i = 0; i < 3 * COUNT(edges); i++) {
        const int64_t query = edges[i / 3] + i % 3 - 2 - (s.keys - s.queries);
        if (query >= 0 && query < s.queries)
            steps[count++] = random_step(s, query, 1);
    }
    return count;
}

static void check_prompt_in_steps(struct attention_case c)
{
    c.out.dtype = OPS_F32;
    c.flags = OPS_CAUSAL | OPS_REPRODUCIBLE;
    if (!affordable(attention_cost(c.sizes)) || !sampled())
        return;
    const struct job prompt = attention_job(&c);
    const double *const wanted = portable_result(&prompt);
    struct step steps[64];
    const int count = plan_steps(c.sizes, steps);
    FOR_EACH_PROMISING_TARGET(t)
    {
        const struct operands placed = placed_on(&prompt, t);
        if (CHECK_OK(attention_ops->call(&t->ctx, &prompt.work, &placed)))
            check_same_bits(array_result(prompt.out, t), wanted, prompt.out->count);
        for (int i = 0; i < count; i++)
            check_step(&prompt, &placed, steps[i], t, wanted);
    }
    arrays_release();
}

static void a_token_has_the_same_bits_in_a_prompt_and_in_decoding(void)
{
    struct attention_case c = plain_attention(OPS_F16, 2, 1, 530, 530, 32);
    c.sizes.batch = 2;
    check_prompt_in_steps(c);

    c = plain_attention(OPS_BF16, 4, 1, 130, 300, 128);
    c.k.arrangement = c.v.arrangement = TOKEN_MAJOR;
    check_prompt_in_steps(c);

    c = plain_attention(OPS_F32, 2, 2, 270, 540, 64);
    c.window = 100;
    c.soft_cap = 5;
    c.sinks.dtype = OPS_F32;
    check_prompt_in_steps(c);

    c = plain_attention(OPS_F32, 3, 1, 130, 600, 21);
    c.sizes.batch = 3;
    c.k.dtype = c.v.dtype = OPS_F16;
    check_prompt_in_steps(c);

    check_prompt_in_steps(plain_attention(OPS_F16, 2, 1, 17, 4100, 64));
}

/* ---- Digests ---- */

static void attention_has_the_committed_digests(void)
{
    static const struct {
        ops_dtype dtype, cache;
        int64_t queries, size;
        bool options;
        uint64_t digest;
    } all[] = {
        {OPS_F32, OPS_F32, 1, 128, false, 0x290FD4C94BB8A26F},
        {OPS_F32, OPS_F16, 35, 64, false, 0x783FC3F65B695648},
        {OPS_F16, OPS_F16, 1, 80, true, 0x0EA41EB3DC554996},
        {OPS_BF16, OPS_BF16, 35, 32, true, 0x5E14A3F4C961730E},
        {OPS_F32, OPS_BF16, 3, 19, true, 0xA50B38C25E732E48},
    };
    enum { HEADS = 4, KV_HEADS = 2, KEY_COUNT = 600 };
    for (int i = 0; i < COUNT(all); i++) {
        const ops_dtype dtype = all[i].dtype;
        const int64_t queries = all[i].queries, size = all[i].size;
        describe_case("%lld queries in %s on %s", (long long)queries, dtype_name(dtype),
                      dtype_name(all[i].cache));
        struct job job = {.work = {attention_ops, .flags = OPS_CAUSAL | OPS_REPRODUCIBLE}};
        job.out = array_new(dtype, SHAPE(HEADS, queries, size), DENSE, NANS);
        job.in[QUERIES] = fixed_values(dtype, SHAPE(HEADS, queries, size), 1, 6, 2);
        job.in[KEYS] = fixed_values(all[i].cache, SHAPE(KV_HEADS, KEY_COUNT, size), 2, 1, 0);
        job.in[VALUES] = fixed_values(all[i].cache, SHAPE(KV_HEADS, KEY_COUNT, size), 3, 1, 0);
        if (all[i].options) {
            job.work.soft_cap = 3;
            job.work.window = 400;
            job.in[SCORE_BIAS] = fixed_values(dtype, SHAPE(HEADS, 1, KEY_COUNT), 4, 2, 0);
            job.in[SINKS] = fixed_values(dtype, SHAPE(HEADS), 5, 4, 0);
            job.in[LENGTHS] = array_of(OPS_I32, SHAPE(1), LIST(KEY_COUNT - 11));
        }
        check_job_digest(&job, all[i].digest);
    }
}

static void attention_is_refused_in_f64(void)
{
    struct array *const x = array_constant(OPS_F64, SHAPE(1, 1, 4), DENSE, 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor q = array_on(x, t);
        CHECK_ERROR(ops_attention(&t->ctx, array_on(x, t), q, q, q, NULL, OPS_REPRODUCIBLE),
                    OPS_ERR_UNSUPPORTED, "f64");
        CHECK_ALL(x, t, 7);
    }
}

int main(void)
{
    RUN_ON_TARGETS(attention_equals_the_manual);
    RUN_ON_TARGETS(a_query_depends_only_on_what_it_sees);
    RUN_ON_TARGETS(a_token_has_the_same_bits_in_a_prompt_and_in_decoding);
    RUN_ON_TARGETS(attention_has_the_committed_digests);
    RUN_ON_TARGETS(attention_is_refused_in_f64);
    return finish_tests();
}
