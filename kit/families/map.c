/* The element-wise operators: how they are called, judged and timed, and a short course through them. */
#include "kit/check.h"
#include "kit/work.h"

#include <math.h>

static ops_status call_map(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    return ops_map(ctx, o->out, o->expr, o->in, o->count, work->flags);
}

static ops_status call_add(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_add(ctx, o->out, o->in[0], o->in[1]);
}

static ops_status call_copy(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_copy(ctx, o->out, o->in[0]);
}

static ops_status call_scale(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_batch_k_scale(ctx, o->out, o->in[0], o->in[1]);
}

static ops_status call_scale_plus(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_batch_k_scale_plus(ctx, o->out, o->in[0], o->in[1], o->in[2]);
}

static ops_status call_minus_scale(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_batch_k_minus_scale(ctx, o->out, o->in[0], o->in[1], o->in[2]);
}

static bool is_exact(const struct work *work)
{
    return work->lossless && !work->expression;
}

/* Four for each of up to four functions, on arguments where they are well conditioned. */
enum { ULPS = 16 };

static const double *slack(const struct job *job, const double *wanted)
{
    if (is_exact(&job->work))
        return NULL;
    double *const slack =
        filled(job->out->count, ULPS * 2 * unit_roundoff(computing_type(job->work.out_type)));
    for (int64_t i = 0; i < job->out->count; i++)
        slack[i] *= job->timed ? fmax(1, fabs(wanted[i])) : 1 + fabs(wanted[i]);
    return slack;
}

/* Only the batch_k operators need an axis of channels. */
static void lay_out(const struct work *work, struct operands *o)
{
    for (int i = 1; work->op->least_rank > 1 && i < o->count; i++)
        o->in[i] = ops_vector(NULL, work->type, work->shape.size[1]);
}

/* The inner axes stay whole for as long as they can, so that no branch predictor learns the values. */
static struct shape tile(const struct work *work)
{
    enum { ELEMENTS = 16384, SHORTEST_PERIOD = 3 };
    struct shape shape = work->shape;
    int64_t room = ELEMENTS;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        shape.size[axis] = tile_size(shape.size[axis], room > SHORTEST_PERIOD ? room : SHORTEST_PERIOD);
        room /= shape.size[axis];
    }
    return shape;
}

/* From -2 to 2, which has the bends of the activation functions. */
static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    (void)index;
    struct array *const input = array_new(dtype, shape, DENSE, is_exact(work) ? INTEGERS : REALS);
    array_scale(input, is_exact(work) ? 0 : 1);
    return input;
}

static const struct rules rules = {slack, lay_out, tile, timed_input, NULL, NULL, NULL};

enum { MAP, ADD, COPY, SCALE, SCALE_PLUS, MINUS_SCALE };
#define ANY_SHAPE 1, OPS_MAX_RANK, "any shape", NULL, 0
#define CHANNELS 2, OPS_MAX_RANK, "at least a batch and channels, as in 32x64", NULL, 0
static const struct op ops[] = {
    [MAP] = {"map", &rules, call_map, 0, TAKES_EXPRESSION | TAKES_MODES, ANY_SHAPE},
    [ADD] = {"add", &rules, call_add, 2, 0, ANY_SHAPE},
    [COPY] = {"copy", &rules, call_copy, 1, 0, ANY_SHAPE},
    [SCALE] = {"batch_k_scale", &rules, call_scale, 2, 0, CHANNELS},
    [SCALE_PLUS] = {"batch_k_scale_plus", &rules, call_scale_plus, 3, 0, CHANNELS},
    [MINUS_SCALE] = {"batch_k_minus_scale", &rules, call_minus_scale, 3, 0, CHANNELS},
    {0},
};

static void check_map(int op, ops_dtype to, ops_dtype from, const char *formula)
{
    if (!sampled())
        return;
    const struct shape shapes[] = {SHAPE(3, 1000), SHAPE(3, 17, 7, 7), SHAPE(2, 3, 24, 32)};
    struct job job = {.work = {&ops[op], RANDOM_OF(shapes), .type = from, .out_type = to,
                               .expression = formula, .lossless = true}};
    const struct operands o = work_operands(&job.work);
    const bool dense = random_in(0, 1);
    describe_case("%s, %s to %s, rank %d, dense %d", formula ? formula : ops[op].name, dtype_name(from),
                  dtype_name(to), o.out.rank, dense);
    job.out = array_new(to, job.work.shape, dense ? DENSE : random_arrangement(), NANS);
    for (int i = 0; i < o.count; i++)
        job.in[i] = array_new(from, shape_of(&o.in[i]), dense ? DENSE : random_arrangement(),
                              formula ? REALS : INTEGERS);
    check_job(&job, NULL);
}

static void check_in_every_type(int op)
{
    FOR_EACH_TYPE(dtype, is_float)
        for (int i = 0; i < 3; i++)
            check_map(op, dtype, dtype, NULL);
}

static void batch_k_scale(void)
{
    check_in_every_type(SCALE);
}

static void batch_k_scale_plus(void)
{
    check_in_every_type(SCALE_PLUS);
}

static void batch_k_minus_scale(void)
{
    check_in_every_type(MINUS_SCALE);
}

static void add(void)
{
    check_in_every_type(ADD);
}

static void copy(void)
{
    FOR_EACH_TYPE(from, is_float)
        FOR_EACH_TYPE(to, is_float)
            check_map(COPY, to, from, NULL);
}

static void check_bytes(ops_dtype to, ops_dtype from)
{
    const struct shape shape = SHAPE(21, round_up(160, dtype_group(to) * dtype_group(from)));
    struct array *const in = array_new(from, shape, random_arrangement(), REALS);
    check_copied_bytes(array_new(to, shape, random_arrangement(), NANS), in);
}

static void copy_to_and_from_quantised_types(void)
{
    FOR_EACH_TYPE(dtype, is_quantised) {
        check_bytes(OPS_F32, dtype);
        if (is_quantisable(dtype))
            check_bytes(dtype, OPS_F32);
    }
}

/* Between them these call every function. */
static void map(void)
{
    static const char *const formulas[] = {
        "fma(x0, x1, x2) - clamp(x0, -0.5, 0.5) / (2 + x1)",
        "min(x0, x1) * max(x1, x2) + abs(x2) - square(x0) + floor(4 * x1) - ceil(4 * x2)",
        "sqrt(x0 + 2) * rsqrt(x1 + 2) + log(x2 + 2)",
        "exp(x0) * erf(x1) + tanh(4 * x2)",
        "silu(4 * x0) * sigmoid(4 * x1) + softplus(4 * x2)",
        "gelu(4 * x0) + gelu_tanh(4 * x1) + relu(x2)",
        "hardsigmoid(4 * x0) + hardswish(4 * x1) + leaky_relu(x2, 0.125)",
        "elu(4 * x0, 0.5) + swish(x1, 2)",
        "sin(x0) + cos(x1) * tan(x2) + pow(x0 + 2, x1)",
        "asin(x0) * acos(x1) + atan(x2) + sinh(x0) * cosh(x1)",
        "asinh(x0) + acosh(x1 + 3) + atanh(x2 / 2)"};
    for (int i = 0; i < COUNT(formulas); i++)
        FOR_EACH_TYPE(dtype, is_float)
            check_map(MAP, dtype, dtype, formulas[i]);
}

static const struct named_check checks[] = {
    NAMED_CHECK(batch_k_scale),
    NAMED_CHECK(batch_k_scale_plus),
    NAMED_CHECK(batch_k_minus_scale),
    NAMED_CHECK(map),
    NAMED_CHECK(add),
    NAMED_CHECK(copy),
    NAMED_CHECK(copy_to_and_from_quantised_types),
    {0},
};

const struct family_kit map_family = {ops, checks, NULL};
