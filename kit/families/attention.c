/* Attention: how it is called, how far off it may be, and what it is timed on. */
#include "kit/families/attention.h"

#include "kit/judge.h"

#include <math.h>

static ops_status call_attention(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    const ops_attention_options options = {.scale = work->scale,
                                           .soft_cap = work->soft_cap,
                                           .window = work->window,
                                           .bias = o->in[SCORE_BIAS],
                                           .lengths = o->in[LENGTHS],
                                           .starts = o->in[STARTS],
                                           .sinks = o->in[SINKS]};
    return ops_attention(ctx, o->out, o->in[QUERIES], o->in[KEYS], o->in[VALUES], &options, work->flags);
}

/* ---- A job's operands ---- */

enum { SIZE_AXIS, ROW_AXIS, HEAD_AXIS, BATCH_AXIS }; /* from the end */

struct attention_sizes attention_sizes_of(const struct job *job)
{
    const struct array *const out = job->out, *const k = job->in[KEYS];
    return (struct attention_sizes){array_size(out, BATCH_AXIS), array_size(out, HEAD_AXIS),
                                    array_size(k, HEAD_AXIS),    array_size(out, ROW_AXIS),
                                    array_size(k, ROW_AXIS),     array_size(k, SIZE_AXIS),
                                    array_size(out, SIZE_AXIS)};
}

const double *head_row(const struct array *array, int64_t sequence, int64_t head, int64_t row)
{
    const int64_t heads = array_size(array, HEAD_AXIS), rows = array_size(array, ROW_AXIS);
    const int64_t number =
        (sequence % array_size(array, BATCH_AXIS) * heads + head % heads) * rows + row % rows;
    return array->values + number * array_size(array, SIZE_AXIS);
}

static int64_t length_of(const struct job *job, int64_t sequence)
{
    return job->in[LENGTHS] ? index_in(job->in[LENGTHS]->view, sequence)
                            : array_size(job->in[KEYS], ROW_AXIS);
}

static int64_t start_of(const struct job *job, int64_t sequence)
{
    return job->in[STARTS] ? index_in(job->in[STARTS]->view, sequence)
                           : length_of(job, sequence) - array_size(job->out, ROW_AXIS);
}

struct band attention_band(const struct job *job, int64_t sequence)
{
    return band_of(array_size(job->out, ROW_AXIS), length_of(job, sequence), start_of(job, sequence),
                   job->work.flags & OPS_CAUSAL, job->work.window);
}

/* ---- What is wanted ---- */

/* Of a large job the oracle does the last query and every so many before it. The step is odd, so that they
 * fall on all the rows of a kernel's tile. */
static int64_t judged_step(const struct job *job)
{
    enum { FEWEST_JUDGED = 8 };
    const struct attention_sizes s = attention_sizes_of(job);
    const int64_t step = job->large || job->timed ? attention_cost(s) / ORACLE_BUDGET : 1;
    return (step < s.queries / FEWEST_JUDGED ? step : s.queries / FEWEST_JUDGED) | 1;
}

static const double *wanted(const struct job *job)
{
    const struct operands whole = job_operands(job, array_exact);
    const int64_t step = judged_step(job);
    if (step == 1)
        return ask_oracle(job->work, whole);
    const struct attention_sizes s = attention_sizes_of(job);
    int64_t *const starts = temporary((size_t)s.batch * sizeof *starts);
    ops_tensor out = whole.out;
    out.data = filled(job->out->count, 0);
    struct work work = job->work;
    work.flags &= OPS_CAUSAL;
    for (int64_t query = s.queries - 1; query >= 0; query -= step) {
        struct operands one = whole;
        one.out = ops_slice(out, -2, query, 1);
        one.in[QUERIES] = ops_slice(whole.in[QUERIES], -2, query, 1);
        if (job->in[SCORE_BIAS] && array_size(job->in[SCORE_BIAS], ROW_AXIS) > 1)
            one.in[SCORE_BIAS] = ops_slice(whole.in[SCORE_BIAS], -2, query, 1);
        one.in[STARTS] = ops_vector(starts, OPS_I64, s.batch);
        for (int64_t sequence = 0; sequence < s.batch; sequence++)
            starts[sequence] = start_of(job, sequence) + query;
        must(call_attention(&oracle, &work, &one));
    }
    return out.data;
}

/* ---- The bound ---- */

struct bound {
    const struct job *job;
    struct attention_sizes sizes;
    double u;
    double of_sums;  /* the relative error of the weights and their sums */
    double absolute; /* what weights that underflow can lose */
    double *scores;  /* room for one query's */
};

struct query {
    int64_t sequence, head, number;
};

/* The score, and in `error` how far a backend's may be from it. */
static double score_of(const struct bound *b, const double *q, const double *k, double bias, double *error)
{
    const struct work *const work = &b->job->work;
    const double size = (double)b->sizes.size,
                 scale = work->scale != 0 ? work->scale : 1 / sqrt(fmax(size, 1));
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < b->sizes.size; i++) {
        sum += q[i] * k[i];
        magnitude += fabs(q[i] * k[i]);
    }
    const double cap = work->soft_cap,
                 score = (cap != 0 ? cap * tanh(sum * scale / cap) : sum * scale) + bias;
    *error = b->u * ((size + 8) * fabs(scale) * magnitude + 8 * (fabs(bias) + fabs(score) + cap));
    return score;
}

/* That of ops_attention(3): (e + 2 d) sum(w |v|), where d is the largest error of a score. */
static void bound_query(const struct bound *b, struct query query, double *slack)
{
    const struct job *const job = b->job;
    const struct array *const biases = job->in[SCORE_BIAS], *const sinks = job->in[SINKS];
    const struct band band = attention_band(job, query.sequence);
    const int64_t first = first_seen(band, query.number), end = end_of_seen(band, query.number);
    const int64_t shared = query.head / (b->sizes.heads / b->sizes.kv_heads);
    const double *const q = head_row(job->in[QUERIES], query.sequence, query.head, query.number);
    const double *const bias = biases ? head_row(biases, query.sequence, query.head, query.number) : NULL;
    const double sink = sinks ? sinks->values[query.head % sinks->count] : -INFINITY;
    double highest = sink, worst = 0;
    for (int64_t key = first; key < end; key++) {
        double error;
        b->scores[key] = score_of(b, q, head_row(job->in[KEYS], query.sequence, shared, key),
                                  bias ? bias[key % array_size(biases, SIZE_AXIS)] : 0, &error);
        highest = fmax(highest, b->scores[key]);
        worst = isfinite(error) ? fmax(worst, error) : worst;
    }
    if (highest == -INFINITY)
        return;
    worst += isfinite(sink) ? 8 * b->u * fabs(sink) : 0;
    double total = exp(sink - highest);
    for (int64_t key = first; key < end; key++) {
        const double weight = exp(b->scores[key] - highest), *const v = head_row(job->in[VALUES],
                                                                                 query.sequence, shared, key);
        total += weight;
        for (int64_t i = 0; i < b->sizes.value_size; i++)
            slack[i] += weight * fabs(v[i]);
    }
    for (int64_t i = 0; i < b->sizes.value_size; i++)
        slack[i] = (b->of_sums + 2 * worst) * slack[i] / total + (first < end ? b->absolute : 0);
}

static struct bound bound_for(const struct job *job, double largest_value)
{
    const int32_t dtype = job->in[VALUES]->view.dtype;
    const struct attention_sizes s = attention_sizes_of(job);
    const double u = unit_roundoff(computing_type(dtype)), keys = (double)s.keys;
    const bool fast = job->work.flags & OPS_FAST_MATH && dtype != OPS_F64;
    const bool all_16_bits = dtype_bytes(dtype) == 2 && job->in[QUERIES]->view.dtype == dtype &&
                             job->in[KEYS]->view.dtype == dtype;
    const bool narrows = fast || (all_16_bits && !(job->work.flags & OPS_REPRODUCIBLE));
    const double of_weights = fast ? 0x1p-8 : narrows ? unit_roundoff(dtype) : 0;
    const double least_weight = narrows && dtype == OPS_F16 ? 0x1p-25 : 0x1p-125;
    return (struct bound){
        job, s, u, (keys + 200) * u + of_weights, keys * least_weight * largest_value, filled(s.keys, 0)};
}

/* A query that the oracle passed over must still give a mean of values. */
static const double *slack(const struct job *job, const double *wanted)
{
    (void)wanted;
    double largest = 0;
    for (int64_t i = 0; i < job->in[VALUES]->count; i++)
        largest = fmax(largest, fabs(job->in[VALUES]->values[i]));
    const struct bound bound = bound_for(job, largest);
    const struct attention_sizes s = bound.sizes;
    const int64_t step = judged_step(job);
    double *const slack = filled(job->out->count, 0);
    for (int64_t row = 0; row < s.batch * s.heads * s.queries; row++) {
        const struct query query = {row / s.queries / s.heads, row / s.queries % s.heads, row % s.queries};
        if ((s.queries - 1 - query.number) % step == 0)
            bound_query(&bound, query, slack + row * s.value_size);
        else
            for (int64_t i = 0; i < s.value_size; i++)
                slack[row * s.value_size + i] = largest * (1 + 0x1p-6);
    }
    return slack;
}

/* ---- Timing ---- */

enum { BATCH, HEADS, KV_HEADS, QUERY_COUNT, KEY_COUNT, SIZE, SIZES }; /* a work's shape */

static void lay_out(const struct work *work, struct operands *o)
{
    const int64_t *const s = work->shape.size;
    const int64_t of_queries[] = {s[BATCH], s[HEADS], s[QUERY_COUNT], s[SIZE]},
                  of_cache[] = {s[BATCH], s[KV_HEADS], s[KEY_COUNT], s[SIZE]};
    *o = (struct operands){.count = VALUES + 1};
    o->out = ops_dense(NULL, work->out_type, COUNT(of_queries), of_queries);
    o->in[QUERIES] = ops_dense(NULL, work->type, COUNT(of_queries), of_queries);
    o->in[KEYS] = o->in[VALUES] = ops_dense(NULL, work->weight_type, COUNT(of_cache), of_cache);
}

/* Whole groups of heads repeat. Queries do too, unless their places matter. */
static struct shape tile(const struct work *work)
{
    enum { MOST_QUERIES = 5 };
    struct shape shape = work->shape;
    int64_t *const s = shape.size;
    s[BATCH] = 1;
    if (s[HEADS] % s[KV_HEADS] == 0) {
        s[HEADS] /= s[KV_HEADS];
        s[KV_HEADS] = 1;
    }
    if (!(work->flags & OPS_CAUSAL) && work->window == 0)
        s[QUERY_COUNT] = tile_size(s[QUERY_COUNT], MOST_QUERIES);
    return shape;
}

/* The scores spread over a few units, as a model's do. */
static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    (void)work;
    struct array *const input = array_new(dtype, shape, DENSE, REALS);
    array_scale(input, index == QUERIES ? 3 : 0);
    return input;
}

/* On the keys that are seen. */
static double multiply_adds(const struct work *work)
{
    const int64_t *const s = work->shape.size;
    const struct band band = band_of(s[QUERY_COUNT], s[KEY_COUNT], s[KEY_COUNT] - s[QUERY_COUNT],
                                     work->flags & OPS_CAUSAL, work->window);
    double seen = 0;
    for (int64_t query = 0; query < s[QUERY_COUNT]; query++)
        seen += (double)(end_of_seen(band, query) - first_seen(band, query));
    return 2 * seen * (double)s[BATCH] * (double)s[HEADS] * (double)s[SIZE];
}

static const struct rules rules = {slack, lay_out, tile, timed_input, multiply_adds, wanted, NULL};

const struct op attention_ops[] = {
    {"attention", &rules, call_attention, ATTENTION_INPUTS, TAKES_CACHE | TAKES_MODES | TAKES_CAUSAL, SIZES,
     SIZES, "batch, heads, kv heads, queries, keys and size, as in 1x32x8x1x4096x128", NULL,
     1U << LENGTHS | 1U << STARTS},
    {0},
};
