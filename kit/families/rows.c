/* The operators on rows: how they are called, how far off they may be, and what they are timed on. */
#include "kit/families/rows.h"

#include "kit/judge.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static ops_reduction reduction_of(const struct work *work)
{
    return work->reduction ? work->reduction : OPS_REDUCE_SUM;
}

static ops_status call_reduce(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_reduce(ctx, o->out, reduction_of(work), o->expr, o->in, o->count, work->flags);
}

static ops_status call_softmax(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_softmax(ctx, o->out, o->in[0], work->flags);
}

static ops_status call_log_softmax(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_log_softmax(ctx, o->out, o->in[0], work->flags);
}

static ops_status call_rms_norm(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_rms_norm(ctx, o->out, o->in[0], o->in[GAMMA], work->epsilon, work->flags);
}

static ops_status call_layer_norm(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_layer_norm(ctx, o->out, o->in[0], o->in[GAMMA], o->in[BETA], work->epsilon, work->flags);
}

static ops_status call_top_k(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_top_k(ctx, o->in[TOP_VALUES], o->out, o->in[0]);
}

static ops_status call_rope(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_rope(ctx, o->out, o->in[0], o->in[COSINES], o->in[SINES], o->in[POSITIONS], work->flags);
}

/* ---- The bounds ---- */

static double unit_of(const struct job *job)
{
    return unit_roundoff(computing_type(job->out->view.dtype));
}

/* The roundings that a sum may be off by, of the sum of its terms' sizes. In any order there are fewer than
 * its terms. On random terms they mostly cancel, so a long sum is held to far less. */
static double sum_roundings(double terms)
{
    return fmin(terms, 16 * sqrt(terms));
}

/* What an expression of a few well-conditioned functions may be off by, of 1 + |term|. */
enum { TERM_ROUNDINGS = 32 };

/* The same reduction of another expression. */
static double *reduce_instead(const struct job *job, ops_reduction reduction, const char *before,
                              const char *after)
{
    char text[256];
    snprintf(text, sizeof text, "%s(%s)%s", before, job->work.expression ? job->work.expression : "x0",
             after);
    struct job other = *job;
    other.work.reduction = reduction;
    other.work.expression = text;
    return ask_oracle(other.work, job_operands(&other, array_exact));
}

static const double *reduce_slack(const struct job *job, const double *wanted)
{
    const ops_reduction reduction = reduction_of(&job->work);
    const bool adds = reduction == OPS_REDUCE_SUM || reduction == OPS_REDUCE_MEAN,
               rounds = !job->work.lossless;
    const double of_terms = rounds && job->work.expression ? TERM_ROUNDINGS : 0;
    const double *const sizes = adds && rounds ? reduce_instead(job, reduction, "abs", "") : NULL;
    const double *const terms = sizes ? reduce_instead(job, OPS_REDUCE_SUM, "1 + 0 * ", "") : NULL;
    double *const slack = filled(job->out->count, 0);
    for (int64_t i = 0; i < job->out->count; i++) {
        const double roundings =
            sizes ? sum_roundings(terms[i]) * sizes[i] +
                        of_terms * (sizes[i] + (reduction == OPS_REDUCE_SUM ? terms[i] : 1))
                  : of_terms * (1 + fabs(wanted[i]));
        slack[i] = unit_of(job) * (roundings + (reduction == OPS_REDUCE_MEAN ? 3 * fabs(wanted[i]) : 0));
    }
    return slack;
}

/* Rounding x - max is an error in the logarithm, in proportion to it. In the sum that averages to under
 * log(length). A weight under 2^-125 may vanish. */
static const double *softmax_slack(const struct job *job, const double *wanted)
{
    const double length = (double)array_size(job->out, 0),
                 of_sum = sum_roundings(length) + 16 + 4 * log(fmax(length, 1));
    double *const slack = filled(job->out->count, 0);
    for (int64_t i = 0; i < job->out->count; i++)
        if (job->work.op == &row_ops[LOG_SOFTMAX])
            slack[i] = unit_of(job) * of_sum + 4 * unit_of(job) * fabs(wanted[i]);
        else if (wanted[i] > 0)
            slack[i] = unit_of(job) * (of_sum - 4 * log(wanted[i])) * wanted[i] + 0x1p-125;
    return slack;
}

static double term_at(const struct array *term, const struct array *out, int64_t index, double absent)
{
    return term ? term->values[broadcast_index(term, out, index)] : absent;
}

/* Centring may be off in proportion to the row's spread about its first element, and never to its mean. */
static void bound_norm(const struct job *job, int64_t start, double *slack)
{
    const int64_t length = array_size(job->out, 0);
    const bool centres = job->work.op == &row_ops[LAYER_NORM];
    const double *const x = job->in[0]->values + start, origin = centres ? x[0] : 0, n = (double)length;
    double mean = 0, squares = 0;
    for (int64_t i = 0; centres && i < length; i++)
        mean += (x[i] - origin) / n;
    for (int64_t i = 0; i < length; i++)
        squares += (x[i] - origin - mean) * (x[i] - origin - mean) / n;
    const double deviation = sqrt(squares + job->work.epsilon),
                 spread = centres ? sqrt(squares + mean * mean) / deviation : 0;
    for (int64_t i = 0; i < length; i++) {
        const double z = fabs(x[i] - origin - mean) / deviation;
        const double gamma = term_at(job->in[GAMMA], job->out, start + i, 1),
                     beta = term_at(job->in[BETA], job->out, start + i, 0);
        slack[start + i] =
            unit_of(job) *
            (fabs(gamma) * ((sum_roundings(n) + 12) * (z + spread) + 2 * z * spread) + 2 * fabs(beta));
    }
}

static const double *norm_slack(const struct job *job, const double *wanted)
{
    (void)wanted;
    double *const slack = filled(job->out->count, 0);
    for (int64_t start = 0; start < job->out->count; start += array_size(job->out, 0))
        bound_norm(job, start, slack);
    return slack;
}

/* Three roundings of the two terms' sizes. With no sines the oracle gives the first term alone. */
static const double *rope_slack(const struct job *job, const double *wanted)
{
    struct operands o = job_operands(job, array_exact);
    o.in[SINES].data = filled(job->in[SINES]->count, 0);
    double *const slack = ask_oracle(job->work, o);
    for (int64_t i = 0; i < job->out->count; i++)
        slack[i] = 3 * unit_of(job) * (fabs(slack[i]) + fabs(wanted[i] - slack[i]));
    return slack;
}

struct ranked {
    double value;
    int64_t index;
};

static int by_rank(const void *first, const void *second)
{
    const struct ranked *const a = first, *const b = second;
    const int by_nan = !isnan(a->value) - !isnan(b->value),
              by_value = (a->value < b->value) - (a->value > b->value);
    return by_nan ? by_nan : by_value ? by_value : (a->index > b->index) - (a->index < b->index);
}

/* By sorting, as the oracle takes k passes over a row. */
static const double *top_indices(const struct job *job)
{
    const struct array *const x = job->in[0];
    const int64_t k = array_size(job->out, 0), length = array_size(x, 0);
    struct ranked *const row = temporary((size_t)length * sizeof *row);
    double *const indices = filled(job->out->count, 0);
    for (int64_t number = 0; number * k < job->out->count; number++) {
        for (int64_t i = 0; i < length; i++)
            row[i] = (struct ranked){x->values[number * length + i], i};
        qsort(row, (size_t)length, sizeof *row, by_rank);
        for (int64_t i = 0; i < k; i++)
            indices[number * k + i] = (double)row[i].index;
    }
    return indices;
}

/* ---- Timing ---- */

static int64_t length_of(const struct work *work)
{
    return work->shape.size[work->shape.rank - 1];
}

static void lay_out_reduce(const struct work *work, struct operands *o)
{
    struct shape shape = work->shape;
    shape.size[shape.rank - 1] = 1;
    o->out = ops_dense(NULL, work->out_type, shape.rank, shape.size);
}

static void lay_out_terms(const struct work *work, struct operands *o)
{
    for (int i = GAMMA; i < o->count; i++)
        o->in[i] = ops_vector(NULL, work->type, length_of(work));
}

/* The shape is rows, length and k. */
static void lay_out_top_k(const struct work *work, struct operands *o)
{
    const int64_t *const size = work->shape.size;
    o->out = ops_matrix(NULL, OPS_I32, size[0], size[2]);
    o->in[0] = ops_matrix(NULL, work->type, size[0], size[1]);
    o->in[TOP_VALUES] = ops_matrix(NULL, work->type, size[0], size[2]);
}

/* The shape is tokens, heads and size. */
static void lay_out_rope(const struct work *work, struct operands *o)
{
    const int64_t tokens = work->shape.size[0];
    o->in[COSINES] = o->in[SINES] = ops_matrix(NULL, computing_type(work->type), tokens, length_of(work) / 2);
    o->in[POSITIONS] = ops_matrix(NULL, OPS_I32, tokens, 1);
}

enum { TILE_ROWS = 7 };

static struct shape tile(const struct work *work)
{
    struct shape shape = work->shape;
    for (int axis = 0; axis < shape.rank - 1; axis++)
        shape.size[axis] = tile_size(shape.size[axis], axis < 2 ? TILE_ROWS : 1);
    return shape;
}

static struct shape top_k_tile(const struct work *work)
{
    return SHAPE(tile_size(work->shape.size[0], TILE_ROWS), work->shape.size[1], work->shape.size[2]);
}

/* Logits spread over some units. Only a sum can be lossless. */
static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    if (is_index_type(dtype))
        return array_of_integers(dtype, shape, DENSE, shuffled(shape.size[0]));
    const bool sums_exactly = work->op == &row_ops[REDUCE] && work->lossless;
    struct array *const input = array_new(dtype, shape, DENSE, sums_exactly ? INTEGERS : REALS);
    array_scale(input, index == 0 && !sums_exactly ? 3 : 0);
    return input;
}

static const struct rules reduce_rules = {reduce_slack, lay_out_reduce, tile, timed_input, NULL, NULL, NULL};
static const struct rules softmax_rules = {softmax_slack, lay_out_terms, tile, timed_input, NULL, NULL, NULL};
static const struct rules norm_rules = {norm_slack, lay_out_terms, tile, timed_input, NULL, NULL, NULL};
static const struct rules top_k_rules = {NULL, lay_out_top_k, top_k_tile, timed_input,
                                         NULL, top_indices,   NULL};
static const struct rules rope_rules = {rope_slack, lay_out_rope, tile, timed_input, NULL, NULL, NULL};

#define ANY_SHAPE 1, OPS_MAX_RANK, "any shape", NULL, 0
const struct op row_ops[] = {
    [REDUCE] = {"reduce", &reduce_rules, call_reduce, 0, TAKES_MODES, ANY_SHAPE},
    [SOFTMAX] = {"softmax", &softmax_rules, call_softmax, 1, TAKES_MODES, ANY_SHAPE},
    [LOG_SOFTMAX] = {"log_softmax", &softmax_rules, call_log_softmax, 1, TAKES_MODES, ANY_SHAPE},
    [RMS_NORM] = {"rms_norm", &norm_rules, call_rms_norm, 2, TAKES_MODES, ANY_SHAPE},
    [LAYER_NORM] = {"layer_norm", &norm_rules, call_layer_norm, 3, TAKES_MODES, ANY_SHAPE},
    [TOP_K] = {"top_k", &top_k_rules, call_top_k, 2, 0, 3, 3, "rows, length and k, as in 1x128256x40", NULL,
               0},
    [ROPE] = {"rope", &rope_rules, call_rope, 4, TAKES_MODES | TAKES_INTERLEAVED, 3, 3,
              "tokens, heads and size, as in 512x32x128", NULL, 1U << POSITIONS},
    {0},
};
