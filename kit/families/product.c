/* The products: how they are called, how far off they may be, and what they are timed on. */
#include "kit/families/product.h"

#include "kit/judge.h"

#include <math.h>

/* A gemv's shape may leave m out. */
struct sizes {
    int64_t m, n, k;
};

static struct sizes sizes_of(const struct work *work)
{
    const int64_t *const end = work->shape.size + work->shape.rank;
    return (struct sizes){work->shape.rank > 2 ? end[-3] : 1, end[-2], end[-1]};
}

static ops_status call_linear(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_linear(ctx, o->out, o->in[0], o->in[WEIGHTS], o->in[BIAS], work->flags);
}

static ops_status call_linear_map(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_linear_map(ctx, o->out, o->in[0], o->in[WEIGHTS], o->in[BIAS], o->expr, &o->in[RESIDUAL],
                          o->count - RESIDUAL, work->flags);
}

static ops_status call_gemm(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_gemm(ctx, o->out, work->alpha, o->in[0], o->in[WEIGHTS], work->beta, work->flags);
}

/* The weights are its a, and so transposed where they would not be as b. */
static ops_status call_gemv(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    const unsigned flags = work->flags ^ (work->flags & OPS_TRANS_B ? OPS_TRANS_B : OPS_TRANS_A);
    return ops_gemv(ctx, o->out, work->alpha, o->in[WEIGHTS], o->in[0], work->beta, flags);
}

/* ---- The bounds ---- */

static ops_tensor array_squares(const struct array *array)
{
    const ops_tensor squares = array_magnitudes(array);
    for (int64_t i = 0; array && i < array->count; i++)
        ((double *)squares.data)[i] *= ((double *)squares.data)[i];
    return squares;
}

/* The product without its expression, with every term counted as positive. */
static double *sum_of_terms(struct work work, struct operands terms)
{
    work.op = work.op->x0_from ? work.op->x0_from : work.op;
    work.alpha = fabs(work.alpha);
    work.beta = fabs(work.beta);
    return ask_oracle(work, terms);
}

/* A quantised activation may be off by 1/254 of its run's largest: 2^-7 of the size that it gets here. */
static void allow_for_quantising(const struct job *job, double *magnitudes)
{
    const struct sizes sizes = sizes_of(&job->work);
    const int64_t step = job->work.flags & OPS_TRANS_A ? sizes.m : 1;
    for (int64_t i = 0; i < job->in[0]->count; i++) {
        const int64_t p = i / step % sizes.k, first = p - p % ACTIVATION_RUN;
        for (int64_t other = first; other < first + ACTIVATION_RUN && other < sizes.k; other++)
            magnitudes[i] = fmax(magnitudes[i], fabs(job->in[0]->values[i + (other - p) * step]) * 128 / 254);
    }
}

static bool may_narrow(const struct work *work)
{
    return work->flags & OPS_FAST_MATH && work->out_type != OPS_F64;
}

/* That of ops(7): (k + 4) u (|alpha| |a| |b| + |beta| |addend|), and what GELU_AND_RESIDUAL adds to it. */
static const double *promised_slack(const struct job *job, bool exact)
{
    const double steepest_gelu = 1.13, u = unit_roundoff(computing_type(job->work.out_type));
    const double rate = ((double)sizes_of(&job->work).k + 4) * u + (may_narrow(&job->work) ? 0x1p-7 : 0);
    const struct operands magnitudes = job_operands(job, array_magnitudes);
    if (may_quantise_activations(&job->work))
        allow_for_quantising(job, magnitudes.in[0].data);
    double *const slack = sum_of_terms(job->work, magnitudes);
    for (int64_t i = 0; i < job->out->count; i++) {
        const double sum = exact ? 0 : rate * slack[i];
        slack[i] = job->work.expression
                       ? steepest_gelu * sum + u * (9 * slack[i] + fabs(job->in[RESIDUAL]->values[i]))
                       : sum;
    }
    return slack;
}

/* On random operands errors are independent, and stay far inside the promise. This is tight enough to catch
 * TF32 in place of f32. For operands rounded to bf16, it is over ten standard deviations. */
static const double *likely_slack(const struct job *job, bool exact, const double *wanted)
{
    const int64_t count = job->out->count;
    const double u = unit_roundoff(computing_type(job->work.out_type));
    double *const slack =
        exact ? filled(count, 0) : sum_of_terms(job->work, job_operands(job, array_magnitudes));
    const double *const squares =
        !exact && may_narrow(&job->work) ? sum_of_terms(job->work, job_operands(job, array_squares)) : NULL;
    for (int64_t i = 0; i < count; i++)
        slack[i] = exact ? 15 * u * (1 + fabs(wanted[i])) /* the expression's own error */
                         : 32 * u * slack[i] + (squares ? 0x1p-5 * sqrt(squares[i]) : 0);
    return slack;
}

static const double *slack(const struct job *job, const double *wanted)
{
    enum { MOST_EXACT_TERMS = 65536 }; /* of timed operands, before a sum may need over 24 bits */
    const bool exact = job->work.lossless && job->in[WEIGHTS]->small_integers &&
                       (!job->timed || sizes_of(&job->work).k <= MOST_EXACT_TERMS);
    if (exact && !job->work.expression)
        return NULL;
    return job->timed ? likely_slack(job, exact, wanted) : promised_slack(job, exact);
}

/* ---- Timing ---- */

static void lay_out(const struct work *work, struct operands *o)
{
    const struct sizes s = sizes_of(work);
    const bool by_n = work->flags & OPS_TRANS_B, vectors = work->shape.rank == 2;
    o->out = vectors ? ops_vector(NULL, work->out_type, s.n) : ops_matrix(NULL, work->out_type, s.m, s.n);
    o->in[0] = vectors ? ops_vector(NULL, work->type, s.k) : ops_matrix(NULL, work->type, s.m, s.k);
    o->in[WEIGHTS] = ops_matrix(NULL, work->weight_type, by_n ? s.n : s.k, by_n ? s.k : s.n);
    o->in[BIAS] = ops_vector(NULL, work->out_type, s.n);
    for (int i = RESIDUAL; i < o->count; i++)
        o->in[i] = o->out;
}

static struct shape tile(const struct work *work)
{
    enum { ROWS = 17, COLUMNS = 61 };
    struct shape shape = work->shape;
    for (int axis = 0; axis < shape.rank - 1; axis++)
        shape.size[axis] = tile_size(shape.size[axis], axis == shape.rank - 2 ? COLUMNS : ROWS);
    return shape;
}

/* Lossless values are steps of 1/128, which every type holds. With 127 of them at the start of each run of
 * activations, quantising loses nothing either. Other weights are scaled to keep the sums near 1. */
static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    const int64_t k = sizes_of(work).k;
    struct array *const input = array_new(dtype, shape, DENSE, work->lossless ? INTEGERS : REALS);
    if (work->lossless && is_float(dtype)) {
        for (int64_t i = 0; i < input->count; i++)
            input->values[i] = index == 0 && i % k % ACTIVATION_RUN == 0 ? 127 : (double)random_in(-127, 127);
        array_assign(input, input->values);
    }
    if (work->lossless && (is_float(dtype) || has_blocks(dtype)))
        array_scale(input, -7);
    else if (index == WEIGHTS && is_float(dtype))
        array_scale(input, ilogb(4 / sqrt((double)k)));
    return input;
}

static double multiply_adds(const struct work *work)
{
    const struct sizes s = sizes_of(work);
    return (double)s.m * (double)s.n * (double)s.k;
}

static const struct rules rules = {slack, lay_out, tile, timed_input, multiply_adds, NULL, NULL};

enum { USUAL = TAKES_WEIGHTS | TAKES_MODES };
const struct op product_ops[] = {
    {"linear", &rules, call_linear, 3, USUAL, 3, 3, "MxNxK", NULL, 0},
    {"linear_map", &rules, call_linear_map, 2, USUAL | TAKES_EXPRESSION, 3, 3, "MxNxK", &product_ops[0], 0},
    {"gemm", &rules, call_gemm, 2, USUAL, 3, 3, "MxNxK", NULL, 0},
    {"gemv", &rules, call_gemv, 2, USUAL, 2, 2, "NxK", NULL, 0},
    {0},
};
