/* OPS_REPRODUCIBLE on rows: the orders of ops_reproducible(7) in plain C, and one set of digests. */
#include "kit/families/rows_case.h"
#include "support/digest.h"
#include "support/model.h"

#include <float.h>
#include <math.h>

static double sum_of(const double *terms, int64_t count, bool squares)
{
    int64_t runs = (count + 1023) / 1024;
    double *const totals = filled(runs + 1, 0);
    for (int64_t run = 0; run < runs; run++) {
        double lane[32] = {0};
        for (int64_t i = run * 1024; i < count && i < (run + 1) * 1024; i++)
            lane[i % 32] = fused(squares ? terms[i] : 1, terms[i], lane[i % 32]);
        totals[run] = fold(lane);
    }
    for (; runs > 1; runs = (runs + 1) / 2)
        for (int64_t i = 0; i < runs; i += 2)
            totals[i / 2] = i + 1 < runs ? plus(totals[i], totals[i + 1]) : totals[i];
    return totals[0];
}

static double reduction_of(const double *terms, int64_t count, ops_reduction how)
{
    if (how == OPS_REDUCE_SUM || how == OPS_REDUCE_MEAN)
        return rounded(sum_of(terms, count, false) / (how == OPS_REDUCE_MEAN ? (double)count : 1));
    double best = how == OPS_REDUCE_MAX ? -INFINITY : INFINITY;
    for (int64_t i = 0; i < count; i++)
        best = how == OPS_REDUCE_MAX ? fmax(best, terms[i]) : fmin(best, terms[i]);
    return best == 0 ? 0 : best;
}

/* Going through x in row-major order hands each output its terms in that of the reduced axes. */
static void reduce(const struct job *job, double *y)
{
    const struct array *const x = job->in[0], *const other = job->in[1];
    const int64_t each = x->count / job->out->count;
    double *const terms = filled(x->count, 0);
    int64_t *const counts = temporary((size_t)job->out->count * sizeof *counts);
    for (int64_t i = 0; i < x->count; i++) {
        const int64_t to = broadcast_index(job->out, x, i);
        terms[to * each + counts[to]++] =
            times(x->values[i], other ? other->values[broadcast_index(other, x, i)] : 1);
    }
    for (int64_t i = 0; i < job->out->count; i++)
        y[i] = reduction_of(terms + i * each, each, job->work.reduction);
}

static void softmax(const double *x, double *y, int64_t n, bool logarithm)
{
    double m = -FLT_MAX;
    for (int64_t i = 0; i < n; i++)
        m = fmax(m, x[i]);
    for (int64_t i = 0; i < n; i++)
        y[i] = decay(plus(x[i], -m));
    const double s = sum_of(y, n, false), factor = s == 0 ? 0 : rounded(1 / s),
                 shift = s == 0 ? 0 : model_log(s);
    for (int64_t i = 0; i < n; i++)
        y[i] = logarithm ? plus(plus(x[i], -m), -shift) : times(y[i], factor);
}

static void norm(const struct job *job, int64_t start, double *c, int64_t n)
{
    const double *const x = job->in[0]->values + start;
    const struct array *const gamma = job->in[GAMMA], *const beta = job->in[BETA];
    const bool centres = job->work.op == &row_ops[LAYER_NORM];
    for (int64_t i = 0; i < n; i++)
        c[i] = centres ? plus(x[i], -x[0]) : x[i];
    const double mean = rounded(sum_of(c, n, false) / (double)n);
    for (int64_t i = 0; centres && i < n; i++)
        c[i] = plus(c[i], -mean);
    const double variance = plus(rounded(sum_of(c, n, true) / (double)n), rounded(job->work.epsilon));
    const double r = rounded(1 / rounded(sqrt(variance)));
    for (int64_t i = 0; i < n; i++)
        c[i] = fused(times(c[i], r), gamma ? gamma->values[broadcast_index(gamma, job->out, start + i)] : 1,
                     beta ? beta->values[broadcast_index(beta, job->out, start + i)] : -0.0);
}

static void rope(const struct job *job, int64_t start, double *y, int64_t n)
{
    struct array rows = *job->out;
    rows.view.rank--;
    const int64_t pairs = array_size(job->in[COSINES], 0);
    const int64_t at =
        (int64_t)job->in[POSITIONS]->values[broadcast_index(job->in[POSITIONS], &rows, start / n)] * pairs;
    const double *const x = job->in[0]->values + start, *const cosine = job->in[COSINES]->values + at,
                        *const sine = job->in[SINES]->values + at;
    const bool interleaved = job->work.flags & OPS_INTERLEAVED;
    for (int64_t i = 0; i < pairs; i++) {
        const int64_t a = interleaved ? 2 * i : i, b = interleaved ? a + 1 : a + pairs;
        y[a] = fused(x[a], cosine[i], -times(x[b], sine[i]));
        y[b] = fused(x[b], cosine[i], times(x[a], sine[i]));
    }
    for (int64_t i = 2 * pairs; i < n; i++)
        y[i] = x[i];
}

static void check_rows_by_the_manual(const struct rows_case *c)
{
    if (!sampled())
        return;
    const struct job job = rows_job(c);
    const int64_t n = array_size(job.out, 0);
    double *const y = filled(job.out->count, 0);
    model_in(c->dtype);
    if (c->op == REDUCE)
        reduce(&job, y);
    for (int64_t start = 0; c->op != REDUCE && start < job.out->count; start += n)
        if (c->op == SOFTMAX || c->op == LOG_SOFTMAX)
            softmax(job.in[0]->values + start, y + start, n, c->op == LOG_SOFTMAX);
        else
            (c->op == ROPE ? rope : norm)(&job, start, y + start, n);
    check_against_model(&job, y);
}

/* Each side of the lanes and the runs, and every shape of the tree above a few runs. */
static const int64_t lengths[] = {1,    2,    7,    16,   31,    32,    33,   64,   100,
                                  128,  256,  257,  576,  1023,  1024,  1025, 2048, 2049,
                                  3100, 4096, 5000, 7168, 11008, 33000, 70001};

/* Most are in f32, since a narrower output hides the last bits. */
static struct rows_case reproducible_case(enum row_op op, struct shape shape)
{
    const bool needs_exp = op == SOFTMAX || op == LOG_SOFTMAX;
    struct rows_case c = {op, shape,
                          random_in(0, 1) ? OPS_F32 : random_type(needs_exp ? is_mixable : is_float),
                          .flags = OPS_REPRODUCIBLE};
    c.awkward = random_in(0, 2) == 0;
    c.in_place = op != REDUCE && random_in(0, 3) == 0;
    c.flags |= op == ROPE && random_in(0, 1) ? OPS_INTERLEAVED : 0;
    c.reduction = random_in(0, 5) ? random_in(0, 1) ? OPS_REDUCE_SUM : OPS_REDUCE_MEAN
                                  : (ops_reduction)random_in(OPS_REDUCE_MAX, OPS_REDUCE_MIN);
    c.expression = op == REDUCE && random_in(0, 2) == 0 ? "x0 * x1" : NULL;
    c.reduced = 1;
    return c;
}

static void check_every_length(enum row_op op)
{
    for (int i = 0; i < 2 * COUNT(lengths); i++) {
        const int64_t length = lengths[i / 2], most_rows = length < 200 ? 70 : 12000 / length + 1;
        const struct rows_case c = reproducible_case(op, SHAPE(random_in(1, most_rows), length));
        check_rows_by_the_manual(&c);
    }
}

static void sums_along_rows_equal_the_manual(void)
{
    check_every_length(REDUCE);
}

static void sums_across_rows_equal_the_manual(void)
{
    for (int i = 0; i < COUNT(lengths); i++) {
        struct rows_case c =
            reproducible_case(REDUCE, SHAPE(lengths[i], random_in(2, lengths[i] < 2100 ? 70 : 3)));
        c.reduced = 2;
        check_rows_by_the_manual(&c);
    }
}

static void sums_over_several_axes_equal_the_manual(void)
{
    for (unsigned i = 0; i < 32; i++) {
        struct shape shape = {4, {0}};
        for (int axis = 0; axis < shape.rank; axis++)
            shape.size[axis] = random_in(2, axis == 3 ? 50 : 13);
        struct rows_case c = reproducible_case(REDUCE, shape);
        c.reduced = i / 2;
        check_rows_by_the_manual(&c);
    }
}

static void softmax_equals_the_manual(void)
{
    check_every_length(SOFTMAX);
    check_every_length(LOG_SOFTMAX);
}

static void norms_equal_the_manual(void)
{
    check_every_length(RMS_NORM);
    check_every_length(LAYER_NORM);
}

static void rope_equals_the_manual(void)
{
    check_every_length(ROPE);
}

static void zeros_have_the_signs_of_the_manual(void)
{
    static const int64_t counts[] = {1, 32, 2048};
    for (int i = 0; i < COUNT(counts); i++) {
        const struct shape shape = SHAPE(counts[i]);
        describe_case("%lld times -0", (long long)counts[i]);
        for (int how = OPS_REDUCE_SUM; how <= OPS_REDUCE_MIN; how++)
            check_job_bits(
                &(struct job){{&row_ops[REDUCE], .flags = OPS_REPRODUCIBLE, .reduction = (ops_reduction)how},
                              array_new(OPS_F32, SHAPE(1), DENSE, NANS),
                              .in = {array_constant(OPS_F32, shape, DENSE, -0.0)}},
                LIST(0));
        check_job_bits(&(struct job){{&row_ops[RMS_NORM], .flags = OPS_REPRODUCIBLE, .epsilon = 1},
                                     array_new(OPS_F32, shape, DENSE, NANS),
                                     .in = {array_constant(OPS_F32, shape, DENSE, -0.0)}},
                       filled(counts[i], -0.0));
    }
}

static void rows_have_the_committed_digests(void)
{
    static const struct {
        enum row_op op;
        ops_dtype dtype;
        uint64_t digest;
    } all[] = {
        {REDUCE, OPS_F32, 0x987801A0AC39748B},      {REDUCE, OPS_F64, 0x87500C99C69B69DE},
        {SOFTMAX, OPS_F32, 0x16783F6605FB6EFB},     {SOFTMAX, OPS_BF16, 0x194987DDE54200AA},
        {LOG_SOFTMAX, OPS_F32, 0xF00F49508ABB4FC1}, {RMS_NORM, OPS_F32, 0x63732BFDD4CEEA0B},
        {RMS_NORM, OPS_F16, 0x4CB5D88772582004},    {LAYER_NORM, OPS_F32, 0x79A3DF8BE025B636},
        {LAYER_NORM, OPS_F64, 0x3148A6C9C0A196D5},  {ROPE, OPS_F32, 0x4C46BBE2C94BEE9A},
        {ROPE, OPS_BF16, 0x2BF1013713F84248},
    };
    enum { ROWS = 5, LENGTH = 3100 };
    for (int i = 0; i < COUNT(all); i++) {
        const enum row_op op = all[i].op;
        const ops_dtype dtype = all[i].dtype;
        describe_case("%s in %s", row_ops[op].name, dtype_name(dtype));
        struct job job = {.work = {&row_ops[op], .flags = OPS_REPRODUCIBLE, .epsilon = 1e-5}};
        job.out = array_new(dtype, SHAPE(ROWS, op == REDUCE ? 1 : LENGTH), DENSE, NANS);
        job.in[0] = fixed_values(dtype, SHAPE(ROWS, LENGTH), 1, 9, 3);
        for (int input = 1; input <= 2; input++)
            job.in[input] = fixed_values(dtype, op == ROPE ? SHAPE(3, LENGTH / 2 - 6) : SHAPE(LENGTH),
                                         (uint32_t)input + 1, 1, 0);
        job.in[POSITIONS] = array_of(OPS_I32, SHAPE(ROWS), LIST(2, 0, 1, 1, 2));
        check_job_digest(&job, all[i].digest);
    }
}

static void softmax_is_refused_in_f64(void)
{
    struct array *const x = array_constant(OPS_F64, SHAPE(4), DENSE, 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor row = array_on(x, t);
        CHECK_ERROR(ops_softmax(&t->ctx, row, row, OPS_REPRODUCIBLE), OPS_ERR_UNSUPPORTED, "f64");
        CHECK_ERROR(ops_log_softmax(&t->ctx, row, row, OPS_REPRODUCIBLE), OPS_ERR_UNSUPPORTED, "f64");
        CHECK_ALL(x, t, 7);
    }
}

int main(void)
{
    RUN_ON_TARGETS(sums_along_rows_equal_the_manual);
    RUN_ON_TARGETS(sums_across_rows_equal_the_manual);
    RUN_ON_TARGETS(sums_over_several_axes_equal_the_manual);
    RUN_ON_TARGETS(softmax_equals_the_manual);
    RUN_ON_TARGETS(norms_equal_the_manual);
    RUN_ON_TARGETS(rope_equals_the_manual);
    RUN_ON_TARGETS(zeros_have_the_signs_of_the_manual);
    RUN_ON_TARGETS(rows_have_the_committed_digests);
    RUN_ON_TARGETS(softmax_is_refused_in_f64);
    return finish_tests();
}
