/* Turns a recipe into a job, and checks what each target ran it on. */
#include "kit/families/product_case.h"

#include "kit/families/product.h"
#include "kit/judge.h"

#include <stdio.h>
#include <string.h>

/* First, so that the job leads back to its recipe. */
struct product_job {
    struct job job;
    const struct product_case *recipe;
};

struct product_case plain_case(ops_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    const struct storage storage = {dtype, DENSE};
    return (struct product_case){.m = m,
                                 .n = n,
                                 .k = k,
                                 .flags = OPS_TRANS_B,
                                 .a = storage,
                                 .b = storage,
                                 .out = storage,
                                 .fill = REALS,
                                 .bias = BIAS_BY_COLUMN,
                                 .alpha = 1};
}

struct product_case weights_case(ops_dtype weights, int64_t m, int64_t n, int64_t k)
{
    struct product_case c = plain_case(OPS_F32, m, n, round_up(k, dtype_group(weights)));
    c.b.dtype = weights;
    return c;
}

static struct shape with_axis(struct shape shape, int64_t size)
{
    shape.size[shape.rank++] = size;
    return shape;
}

static struct shape factor_shape(struct shape batch, unsigned shared, int64_t rows, int64_t columns,
                                 bool transposed)
{
    struct shape shape = {0};
    for (int axis = 0; axis < batch.rank; axis++)
        if (shape.rank > 0 || !(shared >> axis & 1)) /* leading axes of size 1 are left out */
            shape = with_axis(shape, shared >> axis & 1 ? 1 : batch.size[axis]);
    return with_axis(with_axis(shape, transposed ? columns : rows), transposed ? rows : columns);
}

static struct shape bias_shape(const struct product_case *c, struct shape out)
{
    switch (c->bias) {
    case BIAS_BY_COLUMN: return SHAPE(c->n);
    case BIAS_BY_ROW: return c->vector ? SHAPE(1) : SHAPE(c->m, 1);
    case BIAS_SCALAR: return (struct shape){0};
    default: return out;
    }
}

static void describe(const struct product_case *c, const char *path)
{
    describe_case(
        "call %d, m %lld n %lld k %lld, %d batch axes (shared %#x %#x), vector %d, flags %u, a %s/%d b %s/%d "
        "out %s/%d, fill %d times 2^%d and 2^%d, cancels %d, bias %d, alpha %g beta %g, in place %d, packed "
        "%d, on %s",
        c->call, (long long)c->m, (long long)c->n, (long long)c->k, c->batch.rank, c->a_shared, c->b_shared,
        c->vector, c->flags, dtype_name(c->a.dtype), c->a.arrangement, dtype_name(c->b.dtype),
        c->b.arrangement, dtype_name(c->out.dtype), c->out.arrangement, c->fill, c->a_exponent, c->b_exponent,
        c->cancels, c->bias, c->alpha, c->beta, c->in_place, c->packed, path);
}

static void check_path(const struct job *job, const struct target *target)
{
    const struct product_case *const c = ((const struct product_job *)job)->recipe;
    const ops_config *const config = &target->config;
    const char *const path = ops_last_path();
    const bool cuda = config->device == OPS_DEVICE_CUDA, half = dtype_bytes(c->b.dtype) == 2;
    describe(c, path);
    if (job->out->count == 0)
        return;
    char own[32];
    const bool is_exact = c->flags & OPS_REPRODUCIBLE || c->b.dtype == OPS_F64;
    const char *const set = is_exact && flushes_subnormals(target) ? "generic" : config->isa;
    snprintf(own, sizeof own, "%s/%s", cuda ? "cuda" : "cpu", set ? set : "");
    if (config->device == OPS_DEVICE_REFERENCE)
        CHECK(strcmp(path, "reference") == 0);
    else if (config->vendor == OPS_VENDOR_NEVER || c->flags & OPS_REPRODUCIBLE)
        CHECK(strncmp(path, own, strlen(own)) == 0);
    else if (config->vendor == OPS_VENDOR_ALWAYS && c->vendor_takes && (cuda || !half))
        CHECK(strcmp(path, cuda ? "cublas" : "openblas") == 0);
}

/* Whole numbers with 127 in each run along k, which neither int8 nor 16 bits round. For sums that
 * cancel, the rows differ in only a few places, so that one bias serves them all. */
static void fill_losslessly(const struct product_case *c, struct array *a)
{
    const int64_t step = c->flags & OPS_TRANS_A ? c->m : 1;
    for (int64_t i = 0; i < a->count; i++) {
        const int64_t p = i / step % c->k, in_first_row = p * step;
        if (p % ACTIVATION_RUN == 0)
            a->values[i] = 127;
        else if (c->cancels && i != in_first_row)
            a->values[i] = p == 1 ? a->values[i] : a->values[in_first_row];
        else if (!c->cancels || p != 1)
            a->values[i] = (double)random_in(-127, 127);
    }
    array_assign(a, a->values);
}

/* Makes the addend the nearest that its type has to minus the product, or to minus its first row. */
static void cancel(const struct product_case *c, const struct job *job, struct array *addend)
{
    struct work alone = job->work;
    alone.op = &product_ops[GEMM];
    alone.alpha = c->call == GEMM ? -c->alpha / c->beta : -1;
    alone.beta = 0;
    array_assign(addend, ask_oracle(alone, job_operands(job, array_exact)));
}

static struct work work_of(const struct product_case *c)
{
    return (struct work){.op = &product_ops[c->call],
                         .shape = SHAPE(c->m, c->n, c->k),
                         .type = c->a.dtype,
                         .weight_type = c->b.dtype,
                         .out_type = c->out.dtype,
                         .flags = c->flags,
                         .expression = c->call == LINEAR_MAP ? GELU_AND_RESIDUAL : NULL,
                         .alpha = c->alpha,
                         .beta = c->beta,
                         .lossless = c->fill == INTEGERS,
                         .packed = c->packed,
                         .constant = c->constant};
}

static struct job job_of(const struct product_case *c)
{
    const bool vector = c->vector || c->call == GEMV, scales = c->call == GEMM || c->call == GEMV;
    const struct shape shape = with_axis(vector ? c->batch : with_axis(c->batch, c->m), c->n);
    const struct shape a_shape = factor_shape(c->batch, c->a_shared, c->m, c->k, c->flags & OPS_TRANS_A);
    const struct shape b_shape = factor_shape(c->batch, c->b_shared, c->k, c->n, c->flags & OPS_TRANS_B);
    const bool reads_out = scales ? c->beta != 0 : c->in_place;
    const int exponent = c->a_exponent + c->b_exponent;
    const ops_dtype bias_type = c->cancels || exponent != 0 ? c->out.dtype : c->a.dtype;
    const ops_dtype residual_type = is_float(c->b.dtype) ? c->b.dtype : c->a.dtype;

    struct job job = {.work = work_of(c)};
    job.in[0] = array_new(c->a.dtype, vector ? SHAPE(c->k) : a_shape, c->a.arrangement, c->fill);
    job.in[WEIGHTS] = array_new(c->b.dtype, b_shape, c->b.arrangement, c->fill);
    job.out = array_new(c->out.dtype, shape, c->out.arrangement, reads_out ? c->fill : NANS);
    if (!scales && c->bias != NO_BIAS)
        job.in[BIAS] = array_new(bias_type, bias_shape(c, shape), c->a.arrangement, c->fill);
    if (c->call == LINEAR_MAP)
        job.in[RESIDUAL] = c->in_place ? job.out : array_new(residual_type, shape, c->b.arrangement, c->fill);

    if (c->fill == INTEGERS && (c->cancels || may_quantise_activations(&job.work) || c->a_exponent != 0))
        fill_losslessly(c, job.in[0]);
    array_scale(job.in[0], c->a_exponent);
    array_scale(job.in[WEIGHTS], c->b_exponent);
    if (c->cancels)
        cancel(c, &job, scales ? job.out : job.in[BIAS]);
    else if (job.in[BIAS])
        array_scale(job.in[BIAS], exponent);
    return job;
}

void check_product(const struct product_case *c)
{
    if (!is_built(c->b.dtype) || !affordable(c->m * c->n * c->k) || !sampled())
        return;
    describe(c, "the oracle");
    const struct product_job product = {job_of(c), c};
    check_job(&product.job, check_path);
}
