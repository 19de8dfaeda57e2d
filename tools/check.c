/* opstool check: a short course through every operator, on the test suite's harness and with its bounds. */
#include "config.h"

#include "opstool.h"
#include "support/product_case.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const ops_dtype floats[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};
static const ops_dtype quantised[] = {OPS_I8, OPS_Q8_0, OPS_Q4_0};

/* Each side of where one family of kernels hands over to the next. */
static const int64_t heights[] = {1, 3, 16, 33, 70};

static enum arrangement any_arrangement(void)
{
    return (enum arrangement)random_in(0, ARRANGEMENTS - 1);
}

/* Aligned sizes, which the fastest kernels need, alternate with ragged ones. */
static struct product_case layer(ops_dtype dtype, int height, bool aligned)
{
    const int64_t k = heights[height] > 16 ? 64 : 288; /* the oracle is slow */
    return plain_case(dtype, heights[height], aligned ? 80 : random_in(65, 79),
                      aligned ? k : k - random_in(1, 31));
}

static void check_layers(enum call call, bool packed)
{
    for (int i = 0; i < 2 * COUNT(floats) * COUNT(heights); i++) {
        struct product_case c = layer(floats[i / 2 % COUNT(floats)], i / 2 / COUNT(floats), i % 2);
        c.call = call;
        c.packed = packed;
        c.constant = random_in(0, 1);
        c.flags = random_in(0, 2) ? OPS_TRANS_B : 0;
        c.in_place = call == LINEAR_MAP && random_in(0, 1);
        c.vendor_takes = call == LINEAR && !packed && i % 2;
        check_product(&c);
    }
}

static void linear(void)
{
    check_layers(LINEAR, false);
}

static void linear_map(void)
{
    check_layers(LINEAR_MAP, false);
}

static void pack(void)
{
    check_layers(LINEAR, true);
}

static void linear_on_mixed_types_and_with_fast_math(void)
{
    for (int i = 0; i < 4 * COUNT(heights); i++) {
        struct product_case c = layer(OPS_F32, i / 4, random_in(0, 1));
        c.b.dtype = RANDOM_OF(((const ops_dtype[]){OPS_F16, OPS_BF16}));
        c.b.dtype = i % 4 == 0 ? OPS_F32 : c.b.dtype;
        c.flags |= i % 4 < 2 ? OPS_FAST_MATH : 0;
        check_product(&c);
    }
}

/* Enough tiles for every core, and for a GPU's widest kernel. */
static void linear_with_a_large_output(void)
{
    struct product_case c = plain_case(OPS_F16, 768, 768, 8);
    c.fill = INTEGERS;
    check_product(&c);
}

static void linear_on_quantised_weights(void)
{
    for (int i = 0; i < 2 * COUNT(quantised) * COUNT(heights); i++) {
        struct product_case c = layer(random_in(0, 1) ? OPS_F32 : OPS_F16, i / 2 / COUNT(quantised), true);
        c.b.dtype = quantised[i / 2 % COUNT(quantised)];
        c.out.dtype = OPS_F32;
        c.flags |= i % 2 ? OPS_FAST_MATH : 0;
        c.packed = random_in(0, 1);
        check_product(&c);
    }
}

/* The reference backend is outside the promise, so the portable kernels say what the bits are, row by row. */
static void check_bits(const ops_context *portable, const struct product_case *c)
{
    const unsigned flags = OPS_TRANS_B | OPS_REPRODUCIBLE;
    const ops_expr expr = expression("gelu(x0) + tanh(x0) * softplus(x0 / 8)");
    const struct target judge = {.ctx = *portable};
    struct array *const x = array_new(OPS_F32, SHAPE(c->m, c->k), DENSE, REALS);
    struct array *const weights = array_new(c->b.dtype, SHAPE(c->n, c->k), DENSE, REALS);
    struct array *const y = array_new(OPS_F32, SHAPE(c->m, c->n), DENSE, NANS);
    describe_case("the bits of %lld rows on %s", (long long)c->m, dtype_name(c->b.dtype));
    const ops_tensor rows = array_on(y, &judge);
    for (int64_t row = 0; row < c->m; row++)
        must(ops_linear_map(portable, ops_slice(rows, 0, row, 1), ops_slice(x->view, 0, row, 1),
                            weights->view, ops_none(), &expr, NULL, 0, flags));
    const double *const wanted = array_result(y, &judge);
    FOR_EACH_TARGET(t) {
        if (t->config.device == OPS_DEVICE_REFERENCE)
            continue;
        const ops_tensor b = c->packed ? pack_on(array_on(weights, t), flags, t) : array_on(weights, t);
        if (CHECK_OK(ops_linear_map(&t->ctx, array_on(y, t), array_on(x, t), b, ops_none(), &expr, NULL, 0,
                                    flags)))
            CHECK_RESULT(y, t, wanted, NULL);
    }
}

static void reproducible_results(void)
{
    static const ops_dtype weights[] = {OPS_F32, OPS_BF16, OPS_Q4_0};
    ops_context portable;
    must(ops_open(
        &portable,
        &(ops_config){.device = OPS_DEVICE_CPU, .isa = "generic", .threads = 1, .vendor = OPS_VENDOR_NEVER}));
    for (int i = 0; i < COUNT(weights) * COUNT(heights); i++) {
        struct product_case c = plain_case(OPS_F32, heights[i / COUNT(weights)], 24, 544);
        c.b.dtype = weights[i % COUNT(weights)];
        c.flags |= OPS_REPRODUCIBLE;
        c.packed = random_in(0, 1);
        check_bits(&portable, &c);
        check_product(&c);
    }
    ops_close(&portable);
}

static struct product_case scaled_on_any_view(enum call call, int number)
{
    struct product_case c = plain_case(floats[number % COUNT(floats)], call == GEMV ? 1 : random_in(1, 50),
                                       random_in(1, 100), random_in(0, 150));
    c.call = call;
    c.alpha = (double)random_in(-2, 2);
    c.beta = (double)random_in(-1, 1);
    c.fill = random_in(0, 1) ? INTEGERS : REALS;
    c.flags = random_in(0, 1) ? OPS_TRANS_B : 0;
    c.a.arrangement = any_arrangement();
    c.b.arrangement = any_arrangement();
    c.out.arrangement = any_arrangement();
    return c;
}

static void gemm(void)
{
    for (int i = 0; i < 24; i++) {
        struct product_case c = scaled_on_any_view(GEMM, i);
        c.flags |= random_in(0, 1) ? OPS_TRANS_A : 0;
        c.batch = random_in(0, 2) ? c.batch : SHAPE(3);
        c.b_shared = (unsigned)random_in(0, 1);
        check_product(&c);
    }
}

static void gemv(void)
{
    for (int i = 0; i < 24; i++) {
        const struct product_case c = scaled_on_any_view(GEMV, i);
        check_product(&c);
    }
}

/* An element-wise call, in the form that they all fit. */
typedef ops_status operation(const ops_context *ctx, ops_tensor out, const ops_tensor in[3]);
static ops_expr formula;

/* `ulps` of the result's size plus one are allowed. With none, the inputs are integers. */
static void check_operation(operation *call, ops_dtype to, ops_dtype from, bool by_channel, double ulps)
{
    const struct shape shapes[] = {SHAPE(3, 1000), SHAPE(3, 17, 7, 7), SHAPE(2, 3, 24, 32)};
    const struct shape shape = RANDOM_OF(shapes), others = by_channel ? SHAPE(shape.size[1]) : shape;
    const bool dense = random_in(0, 1);
    struct array *const out = array_new(to, shape, dense ? DENSE : any_arrangement(), NANS), *in[3];
    ops_tensor inputs[3];
    for (int i = 0; i < 3; i++) {
        in[i] = array_new(from, i == 0 ? shape : others, dense ? DENSE : any_arrangement(),
                          ulps > 0 ? REALS : INTEGERS);
        inputs[i] = array_exact(in[i]);
    }
    double *const wanted = filled(out->count, 0), *const slack = filled(out->count, 0);
    must(call(&oracle, ops_dense(wanted, OPS_F64, shape.rank, shape.size), inputs));
    for (int64_t i = 0; i < out->count; i++)
        slack[i] = ulps * 2 * unit_roundoff(to == OPS_F64 ? OPS_F64 : OPS_F32) * (1 + fabs(wanted[i]));
    FOR_EACH_TARGET(t) {
        for (int i = 0; i < 3; i++)
            inputs[i] = array_on(in[i], t);
        if (CHECK_OK(call(&t->ctx, array_on(out, t), inputs)))
            CHECK_RESULT(out, t, wanted, ulps > 0 ? slack : NULL);
    }
    arrays_release();
}

static void check_in_every_type(operation *call, bool by_channel)
{
    for (int i = 0; i < 3 * COUNT(floats); i++) {
        describe_case("number %d, %s", i, dtype_name(floats[i / 3]));
        check_operation(call, floats[i / 3], floats[i / 3], by_channel, 0);
    }
}

static ops_status call_scale(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_batch_k_scale(ctx, out, in[0], in[1]);
}

static ops_status call_scale_plus(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_batch_k_scale_plus(ctx, out, in[0], in[1], in[2]);
}

static ops_status call_minus_scale(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_batch_k_minus_scale(ctx, out, in[0], in[1], in[2]);
}

static ops_status call_map(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_map(ctx, out, &formula, in, 3, 0);
}

static ops_status call_add(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_add(ctx, out, in[0], in[1]);
}

static ops_status call_copy(const ops_context *ctx, ops_tensor out, const ops_tensor in[3])
{
    return ops_copy(ctx, out, in[0]);
}

static void batch_k_scale(void)
{
    check_in_every_type(call_scale, true);
}

static void batch_k_scale_plus(void)
{
    check_in_every_type(call_scale_plus, true);
}

static void batch_k_minus_scale(void)
{
    check_in_every_type(call_minus_scale, true);
}

static void add(void)
{
    check_in_every_type(call_add, false);
}

static void copy(void)
{
    for (int i = 0; i < COUNT(floats) * COUNT(floats); i++) {
        const ops_dtype to = floats[i % COUNT(floats)], from = floats[i / COUNT(floats)];
        describe_case("%s to %s", dtype_name(from), dtype_name(to));
        check_operation(call_copy, to, from, false, 0);
    }
}

static void copy_to_and_from_quantised_types(void)
{
    const struct target judge = {.ctx = oracle};
    for (int i = 0; i < 2 * COUNT(quantised); i++) {
        const ops_dtype to = i % 2 ? quantised[i / 2] : OPS_F32, from = i % 2 ? OPS_F32 : quantised[i / 2];
        struct array *const in = array_new(from, SHAPE(21, 160), any_arrangement(), REALS);
        struct array *const out = array_new(to, SHAPE(21, 160), any_arrangement(), NANS);
        describe_case("%s to %s", dtype_name(from), dtype_name(to));
        must(ops_copy(&oracle, array_on(out, &judge), array_on(in, &judge)));
        const void *const wanted = array_bytes(out, &judge);
        const size_t size = (size_t)(out->count / dtype_group(to)) * dtype_bytes(to);
        FOR_EACH_TARGET(t)
            if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
                CHECK(memcmp(array_bytes(out, t), wanted, size) == 0);
    }
}

/* Between them these call every function, on arguments where it is well conditioned. */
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
    enum { ULPS = 16 }; /* up to four for each of a formula's functions */
    for (int i = 0; i < COUNT(formulas) * COUNT(floats); i++) {
        const ops_dtype dtype = floats[i % COUNT(floats)];
        formula = expression(formulas[i / COUNT(floats)]);
        describe_case("%s in %s", formulas[i / COUNT(floats)], dtype_name(dtype));
        check_operation(call_map, dtype, dtype, false, ULPS);
    }
}

/* Whichever backends --only picks. */
static void cuda_and_cublas_are_there(void)
{
    ops_handle *handle;
    CHECK_OK(
        ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_ALWAYS}));
    ops_handle_destroy(handle);
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {{"only", required_argument, NULL, 'o'},
                                            {"require-cuda", no_argument, NULL, 'r'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        if (option == 's' && (!*optarg || optarg[strspn(optarg, "0123456789")]))
            quit(EXIT_USAGE, "--seed is '%s'; it takes a whole number", optarg);
        setenv(option == 'o'   ? "OPS_TEST_TARGET"
               : option == 's' ? "OPS_TEST_SEED"
                               : "OPS_TEST_REQUIRE_CUDA",
               option == 'r' ? "1" : optarg, 1);
    }
    if (optind < argc)
        quit(EXIT_USAGE, "check takes no argument, but was given '%s'; did you mean --only?", argv[optind]);
    unsetenv("OPS_TEST_SAMPLE");
    ops_handle *handle; /* a bad variable would otherwise pass for a missing backend */
    if (ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER}) !=
        OPS_OK)
        quit(EXIT_USAGE, "%s", ops_last_error());
    ops_handle_destroy(handle);
}

int check_command(int argc, char **argv)
{
    read_options(argc, argv);
    report_absences_by_test();
    const char *const required = getenv("OPS_TEST_REQUIRE_CUDA");
    if (required && strcmp(required, "1") == 0)
        RUN(cuda_and_cublas_are_there);
    RUN_ON_TARGETS(linear);
    if (!next_target(NULL)) {
        const char *const only = getenv("OPS_TEST_TARGET");
        const int status = finish_tests();
        quit(status == EXIT_SUCCESS ? EXIT_UNAVAILABLE : status,
             "no backend with '%s' in its name can run here; without --only, all are listed in brackets",
             only ? only : "");
    }
    RUN_ON_TARGETS(linear_on_mixed_types_and_with_fast_math);
    RUN_ON_TARGETS(linear_with_a_large_output);
    RUN_ON_TARGETS(linear_on_quantised_weights);
    RUN_ON_TARGETS(linear_map);
    RUN_ON_TARGETS(pack);
    RUN_ON_TARGETS(gemm);
    RUN_ON_TARGETS(gemv);
    RUN_ON_TARGETS(batch_k_scale);
    RUN_ON_TARGETS(batch_k_scale_plus);
    RUN_ON_TARGETS(batch_k_minus_scale);
    RUN_ON_TARGETS(map);
    RUN_ON_TARGETS(add);
    RUN_ON_TARGETS(copy);
    RUN_ON_TARGETS(copy_to_and_from_quantised_types);
    RUN_ON_TARGETS(reproducible_results);
    return finish_tests();
}
