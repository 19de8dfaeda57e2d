/* Builds a case's operands, asks the oracle once, and holds every target to the bound in ops(7). */
#include "support/product_case.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The expression has a slope of at most 1.13 in x0. */
static const char epilogue[] = "gelu(x0) + x1";

struct operands {
    ops_tensor out, a, b, bias, residual;
};

struct product_case plain_case(ops_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    const struct form form = {dtype, DENSE};
    return (struct product_case){.m = m,
                                 .n = n,
                                 .k = k,
                                 .flags = OPS_TRANS_B,
                                 .a = form,
                                 .b = form,
                                 .out = form,
                                 .fill = REALS,
                                 .bias = BIAS_BY_COLUMN,
                                 .alpha = 1};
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

static ops_status call(const ops_context *ctx, const struct product_case *c, struct operands o)
{
    const ops_expr expr = expression(epilogue);
    /* The oracle works in f64, where gelu cannot be reproducible. */
    const unsigned flags = ctx == &oracle ? c->flags & ~(unsigned)OPS_REPRODUCIBLE : c->flags;
    const unsigned gemv_flags = flags & OPS_TRANS_B ? flags ^ OPS_TRANS_B : flags | OPS_TRANS_A;
    switch (c->call) {
    case LINEAR: return ops_linear(ctx, o.out, o.a, o.b, o.bias, flags);
    case LINEAR_MAP: return ops_linear_map(ctx, o.out, o.a, o.b, o.bias, &expr, &o.residual, 1, flags);
    case GEMM: return ops_gemm(ctx, o.out, c->alpha, o.a, o.b, c->beta, flags);
    default: return ops_gemv(ctx, o.out, c->alpha, o.b, o.a, c->beta, gemv_flags);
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

static void check_path(const struct product_case *c, const struct target *target)
{
    const ops_config *const config = &target->config;
    const char *const path = ops_last_path();
    const bool cuda = config->device == OPS_DEVICE_CUDA, half = dtype_bytes(c->b.dtype) == 2;
    char own[32];
    snprintf(own, sizeof own, "%s/%s", cuda ? "cuda" : "cpu", config->isa ? config->isa : "");
    if (config->device == OPS_DEVICE_REFERENCE)
        CHECK(strcmp(path, "reference") == 0);
    else if (config->vendor == OPS_VENDOR_NEVER || c->flags & OPS_REPRODUCIBLE)
        CHECK(strncmp(path, own, strlen(own)) == 0);
    else if (config->vendor == OPS_VENDOR_ALWAYS && c->vendor_takes && (cuda || !half))
        CHECK(strcmp(path, cuda ? "cublas" : "openblas") == 0);
}

static bool may_quantise_activations(const struct product_case *c)
{
    return c->flags & OPS_FAST_MATH && c->b.dtype >= OPS_I8;
}

/* An activation may then be off by 1/254 of its block's largest: 2^-7 of the size that it gets here. */
static ops_tensor activation_magnitudes(const struct product_case *c, const struct array *a)
{
    const ops_tensor magnitudes = array_magnitudes(a);
    const int64_t step = c->flags & OPS_TRANS_A ? c->m : 1;
    for (int64_t i = 0; may_quantise_activations(c) && i < a->count; i++) {
        double *const size = (double *)magnitudes.data + i;
        const int64_t p = i / step % c->k;
        for (int64_t other = p / 32 * 32; other < p / 32 * 32 + 32 && other < c->k; other++)
            *size = fmax(*size, fabs(a->values[i + (other - p) * step]) * 128 / 254);
    }
    return magnitudes;
}

/* (k + 4) u (|alpha| |a| |b| + |beta| |addend|), and what the epilogue adds to that. */
static const double *slack_of(const struct product_case *c, struct operands magnitudes,
                              const struct array *out)
{
    if (c->fill == INTEGERS && c->call != LINEAR_MAP)
        return NULL;
    struct product_case sizes = *c;
    sizes.call = c->call == LINEAR_MAP ? LINEAR : c->call;
    sizes.alpha = fabs(c->alpha);
    sizes.beta = fabs(c->beta);
    must(call(&oracle, &sizes, magnitudes));
    double *const slack = magnitudes.out.data;
    const double u = unit_roundoff(c->out.dtype == OPS_F64 ? OPS_F64 : OPS_F32);
    const double narrowing = c->flags & OPS_FAST_MATH && c->out.dtype != OPS_F64 ? 0x1p-7 : 0;
    for (int64_t i = 0; i < out->count; i++) {
        const double sum = c->fill == INTEGERS ? 0 : (((double)c->k + 4) * u + narrowing) * slack[i];
        slack[i] = c->call != LINEAR_MAP
                       ? sum
                       : 1.13 * sum + u * (9 * slack[i] + ((double *)magnitudes.residual.data)[i]);
    }
    return slack;
}

/* Whole numbers with 127 in each run of 32 along k, which neither int8 nor 16 bits round. For sums that
 * cancel, the rows differ in only a few places, so that one bias serves them all. */
static void fill_losslessly(const struct product_case *c, struct array *a)
{
    const int64_t step = c->flags & OPS_TRANS_A ? c->m : 1;
    for (int64_t i = 0; i < a->count; i++) {
        const int64_t p = i / step % c->k, in_first_row = p * step;
        if (p % 32 == 0)
            a->values[i] = 127;
        else if (c->cancels && i != in_first_row)
            a->values[i] = p == 1 ? a->values[i] : a->values[in_first_row];
        else if (!c->cancels || p != 1)
            a->values[i] = (double)random_in(-127, 127);
    }
    array_assign(a, a->values);
}

/* Makes the addend the nearest that its type has to minus the product, or to minus its first row. */
static void cancel(const struct product_case *c, struct array *addend, const struct array *a,
                   const struct array *b, const struct array *out)
{
    struct product_case alone = *c;
    alone.call = GEMM;
    alone.alpha = c->call == GEMM ? -c->alpha / c->beta : -1;
    alone.beta = 0;
    const ops_tensor sums = array_magnitudes(out);
    must(call(&oracle, &alone, (struct operands){.out = sums, .a = array_exact(a), .b = array_exact(b)}));
    array_assign(addend, sums.data);
}

void check_product(const struct product_case *c)
{
    if (!affordable(c->m * c->n * c->k) || !sampled())
        return;
    describe(c, "the oracle");
    const bool vector = c->vector || c->call == GEMV, scales = c->call == GEMM || c->call == GEMV;
    const struct shape shape = with_axis(vector ? c->batch : with_axis(c->batch, c->m), c->n);
    const bool reads_out = scales ? c->beta != 0 : c->in_place;
    const int exponent = c->a_exponent + c->b_exponent;
    struct array *const a = array_new(
        c->a.dtype,
        vector ? SHAPE(c->k) : factor_shape(c->batch, c->a_shared, c->m, c->k, c->flags & OPS_TRANS_A),
        c->a.arrangement, c->fill);
    struct array *const b =
        array_new(c->b.dtype, factor_shape(c->batch, c->b_shared, c->k, c->n, c->flags & OPS_TRANS_B),
                  c->b.arrangement, c->fill);
    struct array *const out = array_new(c->out.dtype, shape, c->out.arrangement, reads_out ? c->fill : NANS);
    const ops_dtype bias_type = c->cancels || exponent != 0 ? c->out.dtype : c->a.dtype;
    struct array *const bias = scales || c->bias == NO_BIAS
                                   ? NULL
                                   : array_new(bias_type, bias_shape(c, shape), c->a.arrangement, c->fill);
    struct array *const residual = c->call != LINEAR_MAP ? NULL
                                   : c->in_place         ? out
                                                 : array_new(c->b.dtype < OPS_I8 ? c->b.dtype : c->a.dtype,
                                                             shape, c->b.arrangement, c->fill);
    if (c->fill == INTEGERS && (c->cancels || may_quantise_activations(c) || c->a_exponent != 0))
        fill_losslessly(c, a);
    array_scale(a, c->a_exponent);
    array_scale(b, c->b_exponent);
    if (c->cancels)
        cancel(c, scales ? out : bias, a, b, out);
    else if (bias)
        array_scale(bias, exponent);

    double *const wanted = memcpy(filled(out->count, 0), out->values, (size_t)out->count * sizeof(double));
    must(call(&oracle, c,
              (struct operands){ops_dense(wanted, OPS_F64, shape.rank, shape.size), array_exact(a),
                                array_exact(b), array_exact(bias), array_exact(residual)}));
    const double *const slack =
        slack_of(c,
                 (struct operands){array_magnitudes(out), activation_magnitudes(c, a), array_magnitudes(b),
                                   array_magnitudes(bias), array_magnitudes(residual)},
                 out);

    FOR_EACH_TARGET(t) {
        struct operands placed = {array_on(out, t), array_on(a, t), array_on(b, t),
                                  bias ? array_on(bias, t) : ops_none(), ops_none()};
        if (residual)
            placed.residual = residual == out ? placed.out : array_on(residual, t);
        if (c->constant)
            placed.b.flags |= OPS_CONSTANT;
        if (c->packed)
            placed.b = pack_on(placed.b, c->flags, t);
        if (!CHECK_OK(call(&t->ctx, c, placed)))
            continue;
        describe(c, ops_last_path());
        if (out->count > 0)
            check_path(c, t);
        CHECK_RESULT(out, t, wanted, slack);
    }
    arrays_release();
}
