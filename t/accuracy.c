/* The worst error of each f32 function that is not exact, over a sample of all bit patterns.
 *
 * `t/accuracy.t all [EXPRESSION]` takes every one of the 2^32, and prints the table of ops_reproducible(7).
 */
#include "support/harness.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ULPS = 4, CHUNK = 1 << 12 };

static double gated(double x, double gate)
{
    return gate == 0 ? 0 : x * gate;
}
static double rsqrt(double x)
{
    return 1 / sqrt(x);
}
static double sigmoid(double x)
{
    return x < -700 ? 0 : x > 700 ? 1 : 1 / (1 + exp(-x));
}
static double silu(double x)
{
    return gated(x, sigmoid(x));
}
static double swish(double x)
{
    return gated(x, sigmoid(1.75 * x));
}
static double gelu(double x)
{
    return gated(x, erfc(-x / sqrt(2)) / 2);
}
static double gelu_tanh(double x)
{
    return gated(x, sigmoid(2 * sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x)));
}
static double softplus(double x)
{
    return x > 700 ? x : log1p(exp(x));
}
static double elu(double x)
{
    return x < 0 ? 1.5 * expm1(x) : x;
}
static double hardsigmoid(double x)
{
    return x < -3 ? 0 : x > 3 ? 1 : (x + 3) / 6;
}
static double hardswish(double x)
{
    return gated(x, hardsigmoid(x));
}

/* Below `tail` the result vanishes, and the bound is `absolute`. */
static const struct function {
    const char *text;
    double (*exact)(double);
    double tail, absolute;
} functions[] = {
    {"rsqrt(x0)", rsqrt, -INFINITY, 0},
    {"exp(x0)", exp, -INFINITY, 0},
    {"log(x0)", log, -INFINITY, 0},
    {"erf(x0)", erf, -INFINITY, 0},
    {"tanh(x0)", tanh, -INFINITY, 0},
    {"sigmoid(x0)", sigmoid, -87, 2e-38},
    {"silu(x0)", silu, -87, 2e-36},
    {"swish(x0, 1.75)", swish, -1, 0x1p-24},
    {"gelu(x0)", gelu, -1, 0x1p-24},
    {"gelu_tanh(x0)", gelu_tanh, -1, 0x1p-24},
    {"softplus(x0)", softplus, -87, 2e-38},
    {"elu(x0, 1.5)", elu, -INFINITY, 0},
    {"hardsigmoid(x0)", hardsigmoid, -INFINITY, 0},
    {"hardswish(x0)", hardswish, -INFINITY, 0},
};

struct worst {
    double ulps, absolute;
    float at;
};

static uint32_t stride = 65521; /* a prime, so that the low bits vary too */
static const char *only = "";

/* The spacing of floats at the exact result. */
static double ulp_at(double exact)
{
    uint64_t bits;
    memcpy(&bits, &exact, sizeof bits);
    bits &= UINT64_C(0x7FF) << 52;
    memcpy(&exact, &bits, sizeof bits);
    return (exact < FLT_MIN ? FLT_MIN : exact) * FLT_EPSILON;
}

static void judge(struct worst *worst, const struct function *function, float x, float got)
{
    const double exact = function->exact(x);
    if (isnan(exact) ? isnan(got) : isinf(got) && (float)exact == got)
        return;
    const double error = isfinite(exact) && isfinite(got) ? fabs(got - exact) : INFINITY;
    const double ulp = isfinite(exact) ? ulp_at(exact) : 1;
    if (x < function->tail) {
        worst->absolute = error > worst->absolute ? error : worst->absolute;
    } else if (error > worst->ulps * ulp) {
        worst->ulps = error / ulp;
        worst->at = x;
    }
}

static struct worst sweep(const ops_context *ctx, const struct function *function)
{
    static float x[CHUNK], y[CHUNK];
    const ops_expr expr = expression(function->text);
    const ops_tensor in = ops_vector(x, OPS_F32, CHUNK), out = ops_vector(y, OPS_F32, CHUNK);
    struct worst worst = {0};
    for (uint64_t next = 0; next <= UINT32_MAX;) {
        for (int i = 0; i < CHUNK; i++, next += stride)
            memcpy(&x[i], &(uint32_t){(uint32_t)next}, sizeof(float));
        must(ops_map(ctx, out, &expr, &in, 1, OPS_REPRODUCIBLE));
        for (int i = 0; i < CHUNK; i++)
            judge(&worst, function, x[i], y[i]);
    }
    return worst;
}

/* One kernel set stands for all, since t/reproducible.c shows that they give the same bits. */
static void no_input_is_further_off_than_the_manual_says(void)
{
    ops_context ctx;
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .threads = 1}));
    for (const struct function *f = functions; f < functions + COUNT(functions); f++) {
        if (strncmp(f->text, only, strlen(only)) != 0)
            continue;
        describe_case("%s", f->text);
        const struct worst worst = sweep(&ctx, f);
        printf("# %-16s %.2f ULP at %.9g", f->text, worst.ulps, worst.at);
        if (f->absolute > 0)
            printf("; %.2g below %g", worst.absolute, f->tail);
        printf("\n");
        fflush(stdout);
        CHECK(worst.ulps <= ULPS && worst.absolute <= f->absolute);
    }
    ops_close(&ctx);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "all") == 0)
        stride = 1;
    if (argc > 2)
        only = argv[2];
    RUN(no_input_is_further_off_than_the_manual_says);
    return finish_tests();
}
