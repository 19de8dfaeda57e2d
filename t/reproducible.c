/* OPS_REPRODUCIBLE: the order of operations in ops_reproducible(7), and one set of digests for every machine.
 * The reference backend is outside the promise; here it only judges accuracy. */
#include "support/digest.h"
#include "support/product_case.h"

#include <math.h>

static const ops_dtype mixable[] = {OPS_F32, OPS_F16, OPS_BF16};

/* Every operation of the model: a * b + c with one rounding, in the type that is computed in. */
static double fused(bool wide, double a, double b, double c)
{
    return wide ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
}

static double by_the_manual(bool wide, const double *a, const double *b, int64_t k, double alpha, double beta,
                            double addend)
{
    double total = 0;
    for (int64_t start = 0; start < k; start += 256) {
        double run = 0;
        for (int64_t p = start; p < start + 256 && p < k; p++)
            run = fused(wide, a[p], b[p], run);
        total = fused(wide, 1, run, total);
    }
    const double scaled = fused(wide, alpha, total, -0.0);
    return beta == 0 ? scaled : fused(wide, beta, addend, scaled);
}

/* c = alpha a b' + beta c. The model has one row in view at a time, so equality also shows that no row
 * depends on m or on its place, nor on strides, packing, threads or workspace. */
static void check_against_the_manual(struct array *c, double alpha, struct array *a, struct array *b,
                                     double beta, bool packed)
{
    const int64_t m = a->view.shape[0], n = b->view.shape[0], k = a->view.shape[1];
    double *const values = filled(m * n, 0);
    for (int64_t i = 0; i < m * n; i++)
        values[i] = by_the_manual(c->view.dtype == OPS_F64, a->values + i / n * k, b->values + i % n * k, k,
                                  alpha, beta, c->values[i]);
    const double *const wanted = array_of(c->view.dtype, SHAPE(m, n), values)->values;
    describe_case("%lldx%lldx%lld, %s by %s to %s, packed %d", (long long)m, (long long)n, (long long)k,
                  dtype_name(a->view.dtype), dtype_name(b->view.dtype), dtype_name(c->view.dtype), packed);
    const unsigned flags = OPS_TRANS_B | OPS_REPRODUCIBLE;
    FOR_EACH_PROMISING_TARGET(t)
    {
        const ops_tensor weights = packed ? pack_on(array_on(b, t), flags, t) : array_on(b, t);
        if (CHECK_OK(ops_gemm(&t->ctx, array_on(c, t), alpha, array_on(a, t), weights, beta, flags)))
            check_same_bits(array_result(c, t), wanted, c->count);
    }
    arrays_release();
}

static struct array *random_matrix(ops_dtype dtype, int64_t rows, int64_t columns)
{
    return array_new(dtype, SHAPE(rows, columns), (enum arrangement)random_in(0, ARRANGEMENTS - 1), REALS);
}

static void products_equal_the_manual_in_plain_c(void)
{
    static const int64_t heights[] = {1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 33, 67};
    for (int i = 0; i < 2 * type_count(is_weight_type) * COUNT(heights); i++) {
        if (!sampled())
            continue;
        const ops_dtype weights = type_at(is_weight_type, i / 2);
        const ops_dtype same = weights < OPS_I8 ? weights : OPS_F32;
        const bool mixed = weights != OPS_F64 && random_in(0, 1);
        const int64_t m = heights[i / 2 / type_count(is_weight_type)], n = random_in(1, m > 8 ? 70 : 150),
                      group = dtype_group(weights);
        const int64_t k = (random_in(1, m > 2 ? 600 : 2400) + group - 1) / group * group;
        struct array *const a = random_matrix(mixed ? RANDOM_OF(mixable) : same, m, k);
        struct array *const b = random_matrix(weights, n, k);
        struct array *const c = random_matrix(mixed ? RANDOM_OF(mixable) : same, m, n);
        const double alpha = random_in(0, 1) ? 1 : -0.3, beta = (double[]){0, 1, 0.7}[random_in(0, 2)];
        check_against_the_manual(c, alpha, a, b, beta, i % 2);
    }
}

/* Each product underflows to -0, or to a subnormal that must not be flushed. */
static void underflow_equals_the_manual(void)
{
    for (int i = 0; i < 16; i++) {
        const int64_t m = i & 1 ? 20 : 1;
        const ops_dtype dtype = i & 2 ? OPS_BF16 : OPS_F32;
        struct array *const a = array_constant(dtype, SHAPE(m, 40), DENSE, i & 4 ? 0x1p-100 : 0x1p-130);
        struct array *const b = array_constant(dtype, SHAPE(24, 40), DENSE, i & 4 ? -0x1p-100 : 0.3);
        check_against_the_manual(array_new(OPS_F32, SHAPE(m, 24), DENSE, NANS), 1, a, b, 0, i & 8);
    }
}

static void the_same_results_meet_the_oracle_and_bypass_the_vendor(void)
{
    for (int i = 0; i < 8 * type_count(is_weight_type); i++) {
        const ops_dtype weights = type_at(is_weight_type, i / 8);
        const enum call call = (enum call)(i % 4);
        struct product_case c =
            plain_case(weights < OPS_I8 ? weights : OPS_F32, call == GEMV ? 1 : random_in(1, 40), 72,
                       round_up(544, dtype_group(weights)));
        c.b.dtype = weights;
        c.call = call == LINEAR_MAP && weights == OPS_F64 ? LINEAR : call;
        c.batch = call == GEMM ? SHAPE(2) : c.batch;
        c.packed = i & 4 && call != GEMM;
        c.flags |= OPS_REPRODUCIBLE;
        check_product(&c);
    }
}

static void layers_have_the_committed_digests(void)
{
    static const struct {
        ops_dtype activations, weights;
        const char *epilogue;
        uint64_t digest;
    } layers[] = {
        {OPS_F32, OPS_F32, "gelu(x0) + x1", 0xBB3F5B6B1AC8E1BC},
        {OPS_F64, OPS_F64, "hardswish(x0) / x1", 0xC4C430F67666D0EA},
        {OPS_F16, OPS_F16, "silu(x0) * x1", 0x51E9B341550B0271},
        {OPS_BF16, OPS_BF16, "tanh(x0) - x1", 0x851DE1DA015C5D35},
        {OPS_F32, OPS_BF16, "x0", 0xBF2EBB2032B2DBEE},
        {OPS_F32, OPS_I8, "x0 * x1 + 0.1", 0xE4925389CB59C7B7},
        {OPS_F16, OPS_Q8_0, "relu(x0 + x1)", 0x983237DC87CCDA3B},
        {OPS_F32, OPS_Q4_0, "softplus(x0)", 0x3DC21D9C5F8610A1},
    };
    enum { M = 9, N = 70, K = 800 };
    for (int i = 0; i < 2 * COUNT(layers) && affordable((int64_t)M * N * K); i++) {
        const ops_dtype dtype = layers[i / 2].activations, weights = layers[i / 2].weights;
        const ops_expr epilogue = expression(layers[i / 2].epilogue);
        const unsigned flags = OPS_TRANS_B | OPS_REPRODUCIBLE;
        struct array *const x = fixed_values(dtype, SHAPE(M, K), 1, 1, 0), *const bias = fixed_values(
                                                                               dtype, SHAPE(N), 2, 1, 0);
        struct array *const w = fixed_values(weights, SHAPE(N, K), 3, weights == OPS_I8 ? 128 : 0.25, -2);
        struct array *const extra = fixed_values(dtype, SHAPE(N), 4, 2, 0), *const out =
                                                                                array_new(dtype, SHAPE(M, N),
                                                                                          DENSE, NANS);
        describe_case("%s by %s, %s", dtype_name(dtype), dtype_name(weights),
                      i % 2 ? "packed, row by row" : "whole");
        FOR_EACH_PROMISING_TARGET(t)
        {
            const ops_tensor y = array_on(out, t), a = array_on(x, t), x1 = array_on(extra, t),
                             offset = array_on(bias, t);
            const ops_tensor b = i % 2 ? pack_on(array_on(w, t), flags, t) : array_on(w, t);
            for (int64_t row = 0, rows = i % 2 ? 1 : M; row < M; row += rows)
                CHECK_OK(ops_linear_map(&t->ctx, ops_slice(y, 0, row, rows), ops_slice(a, 0, row, rows), b,
                                        offset, &epilogue, &x1, 1, flags));
            check_digest(out, t, layers[i / 2].digest);
        }
        arrays_release();
    }
}

static void expressions_have_the_committed_digests(void)
{
    static const struct {
        const char *text;
        ops_dtype dtype;
        uint64_t digest;
    } maps[] = {
        {"exp(x0)", OPS_F32, 0x4F2567CD3C8E39BF},
        {"exp(9 * x0)", OPS_F32, 0xAB419943BC6DE035},
        {"log(x0)", OPS_F32, 0xE0053A8DDFBB2BA9},
        {"erf(x0)", OPS_F32, 0xB17BD4B1E9331F80},
        {"tanh(x0)", OPS_F32, 0x2AD4F57853E1657C},
        {"sigmoid(x0)", OPS_F32, 0xC9EF2E8DC862A96C},
        {"silu(x0)", OPS_F32, 0x738BEB36680FCE24},
        {"gelu(x0)", OPS_F32, 0x735B4903E06417AE},
        {"gelu_tanh(x0)", OPS_F32, 0xC46BFD7885B612DD},
        {"softplus(x0)", OPS_F32, 0xDD71B4818977AC70},
        {"elu(x0, x1)", OPS_F32, 0xABB23AF1C2EAFBF2},
        {"swish(x0, x1)", OPS_F32, 0x2AF928CF5BFB3706},
        {"hardswish(x0) - hardsigmoid(x1)", OPS_F32, 0xE2E1CE2F9F2CEAE9},
        {"leaky_relu(x0, x1)", OPS_F32, 0x8861EF826E681DE0},
        {"relu(x0)", OPS_F32, 0xF9095C3268A6AD73},
        {"min(x0, x1)", OPS_F32, 0x97219FB660744F49},
        {"max(x0, x1)", OPS_F32, 0x51A66DA569197823},
        {"clamp(x0, -abs(x1), abs(x2))", OPS_F32, 0xC1D4ECAA4AE3D5AF},
        {"floor(x0) * ceil(x1)", OPS_F32, 0xEEE559F2F54D1A3C},
        {"sqrt(x0) + rsqrt(x1)", OPS_F32, 0xD8203D19E2564854},
        {"x0 / x1", OPS_F32, 0x51D8D55A9AC63483},
        {"x0 * x1 + x2", OPS_F32, 0xE79D37D04D9BEEC9},
        {"fma(x0, x1, square(x2))", OPS_F32, 0x241D91935555F8C9},
        {"silu(x0) * x1 + x2", OPS_F32, 0x5BE37BE04A665C38},
        {"silu(x0) * x1 + x2", OPS_F16, 0x8DB15E2C99E86C15},
        {"gelu(x0) * 0.1 + x1", OPS_BF16, 0xA06A3911373527D8},
        {"hardswish(x0) * x1 + rsqrt(abs(x2)) / 3", OPS_F64, 0xB9E3BF67A2EED640},
    };
    static const double special[] = {0, -0.0, 0x1p-149, -0x1p-127, 1, -3, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < COUNT(maps); i++) {
        describe_case("%s in %s", maps[i].text, dtype_name(maps[i].dtype));
        const ops_expr expr = expression(maps[i].text);
        struct array *const out = array_new(maps[i].dtype, SHAPE(4099), DENSE, NANS), *in[3];
        for (int input = 0, period = 1; input < 3; input++, period *= COUNT(special)) {
            in[input] = fixed_values(maps[i].dtype, SHAPE(4099), (uint32_t)input + 5, 11, 31);
            for (int j = 0; j < COUNT(special) * COUNT(special) * COUNT(special); j++)
                in[input]->values[j] = special[j / period % COUNT(special)];
            array_assign(in[input], in[input]->values);
        }
        FOR_EACH_PROMISING_TARGET(t)
        {
            const ops_tensor inputs[] = {array_on(in[0], t), array_on(in[1], t), array_on(in[2], t)};
            if (CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, inputs, 3, OPS_REPRODUCIBLE)))
                check_digest(out, t, maps[i].digest);
        }
        arrays_release();
    }
}

/* They have no flag. Each result feeds the next, so one digest covers all five. */
static void the_fixed_operators_always_have_the_committed_digests(void)
{
    static const uint64_t digests[] = {0x34D8A8C834DED9A6, 0x1168F4CD0BD9F59C, 0x6B5AC01A2E4C47BB,
                                       0xBB8E5BDF0647876A};
    for (ops_dtype dtype = OPS_F32; dtype <= OPS_BF16; dtype++) {
        describe_case("%s", dtype_name(dtype));
        struct array *const x = fixed_values(dtype, SHAPE(3, 20, 49), 8, 4, 2), *const y = array_new(
                                                                                    dtype, SHAPE(3, 20, 49),
                                                                                    DENSE, NANS);
        struct array *const gamma = fixed_values(dtype, SHAPE(20), 9, 2, 0), *const beta = fixed_values(
                                                                                 dtype, SHAPE(20), 10, 2, 0);
        struct array *const out =
            array_new(dtype == OPS_F64 ? OPS_F32 : dtype, SHAPE(3, 20, 49), TRANSPOSED, NANS);
        FOR_EACH_PROMISING_TARGET(t)
        {
            const ops_tensor in = array_on(x, t), both = array_on(y, t), g = array_on(gamma, t),
                             b = array_on(beta, t);
            CHECK_OK(ops_batch_k_scale_plus(&t->ctx, both, in, g, b));
            CHECK_OK(ops_batch_k_minus_scale(&t->ctx, both, both, b, g));
            CHECK_OK(ops_batch_k_scale(&t->ctx, both, both, g));
            CHECK_OK(ops_add(&t->ctx, both, both, in));
            CHECK_OK(ops_copy(&t->ctx, array_on(out, t), both));
            check_digest(out, t, digests[dtype - OPS_F32]);
        }
    }
}

static void what_cannot_be_promised_is_refused(void)
{
    const ops_expr power = expression("pow(x0, 2)"), gelu = expression("gelu(x0)");
    struct array *const x = array_constant(OPS_F32, SHAPE(4), DENSE, 7), *const wide = array_constant(
                                                                             OPS_F64, SHAPE(4), DENSE, 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor f32 = array_on(x, t), f64 = array_on(wide, t);
        CHECK_ERROR(ops_map(&t->ctx, f32, &power, &f32, 1, OPS_REPRODUCIBLE), OPS_ERR_UNSUPPORTED, "pow");
        CHECK_ERROR(ops_map(&t->ctx, f64, &gelu, &f64, 1, OPS_REPRODUCIBLE), OPS_ERR_UNSUPPORTED,
                    "gelu, which in f64");
        CHECK_ERROR(ops_map(&t->ctx, f32, &gelu, &f32, 1, OPS_REPRODUCIBLE | OPS_FAST_MATH), OPS_ERR_ARGUMENT,
                    "both");
        CHECK_ALL(x, t, 7);
        CHECK_ALL(wide, t, 7);
    }
}

int main(void)
{
    RUN_ON_TARGETS(products_equal_the_manual_in_plain_c);
    RUN_ON_TARGETS(underflow_equals_the_manual);
    RUN_ON_TARGETS(the_same_results_meet_the_oracle_and_bypass_the_vendor);
    RUN_ON_TARGETS(layers_have_the_committed_digests);
    RUN_ON_TARGETS(expressions_have_the_committed_digests);
    RUN_ON_TARGETS(the_fixed_operators_always_have_the_committed_digests);
    RUN_ON_TARGETS(what_cannot_be_promised_is_refused);
    return finish_tests();
}
