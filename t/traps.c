/* Inputs that have broken other libraries, on every target. */
#include "support/product_case.h"

#include <math.h>
#include <string.h>

static const ops_dtype dtypes[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};

#define VALUES(...) ((const double[]){__VA_ARGS__})

static struct array *blank(ops_dtype dtype, struct shape shape)
{
    return array_new(dtype, shape, DENSE, NANS);
}

static struct array *constant(ops_dtype dtype, struct shape shape, double value)
{
    return array_constant(dtype, shape, DENSE, value);
}

static void batch_k_formulas(void)
{
    for (int type = 0; type < COUNT(dtypes); type++) {
        struct array *const x = array_of(dtypes[type], SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
        struct array *const gamma = array_of(dtypes[type], SHAPE(3), VALUES(1, 2, 3));
        struct array *const beta = array_of(dtypes[type], SHAPE(3), VALUES(0, 1, 2));
        struct array *const y = blank(dtypes[type], SHAPE(2, 3));
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_batch_k_scale(&t->ctx, array_on(y, t), array_on(x, t), array_on(gamma, t)));
            CHECK_RESULT(y, t, VALUES(1, 4, 9, 4, 10, 18), NULL);
            CHECK_OK(ops_batch_k_scale_plus(&t->ctx, array_on(y, t), array_on(x, t), array_on(gamma, t),
                                            array_on(beta, t)));
            CHECK_RESULT(y, t, VALUES(1, 5, 11, 4, 11, 20), NULL);
            CHECK_OK(ops_batch_k_minus_scale(&t->ctx, array_on(y, t), array_on(x, t), array_on(gamma, t),
                                             array_on(beta, t)));
            CHECK_RESULT(y, t, VALUES(1, 2, 3, 4, 8, 12), NULL);
        }
    }
}

/* A case's output starts full of NaN when beta is 0. */
static void beta_zero_never_reads_the_output(void)
{
    for (int64_t size = 1; size <= 33; size++)
        for (int variant = 0; variant < 3; variant++) {
            struct product_case c = plain_case(dtypes[(size + variant) % 4], size, size, size);
            c.call = variant == 0 ? GEMM : GEMV;
            c.flags = variant == 2 ? OPS_TRANS_B : 0;
            check_product(&c);
        }
}

static void alpha_zero_never_reads_the_factors(void)
{
    struct array *const nans = blank(OPS_F32, SHAPE(33, 33)), *const c = constant(OPS_F32, SHAPE(33, 33), 3);
    struct array *const x = blank(OPS_F32, SHAPE(33)), *const y = blank(OPS_F32, SHAPE(33));
    FOR_EACH_TARGET(t) {
        const ops_tensor a = array_on(nans, t);
        CHECK_OK(ops_gemm(&t->ctx, array_on(c, t), 0, a, a, 2, 0));
        CHECK_ALL(c, t, 6);
        CHECK_OK(ops_gemv(&t->ctx, array_on(y, t), 0, a, array_on(x, t), 0, 0));
        CHECK_ALL(y, t, 0);
    }
}

static void k_zero_is_an_empty_sum(void)
{
    struct array *const c = constant(OPS_F32, SHAPE(2, 2), 1), *const y = constant(OPS_F32, SHAPE(5), 7);
    struct array *const bias = array_of(OPS_F32, SHAPE(2), VALUES(3, 4));
    const ops_tensor a = ops_matrix(NULL, OPS_F32, 2, 0), b = ops_matrix(NULL, OPS_F32, 0, 2);
    FOR_EACH_TARGET(t) {
        CHECK_OK(ops_gemm(&t->ctx, array_on(c, t), INFINITY, a, b, 2, 0));
        CHECK_ALL(c, t, 2);
        CHECK_OK(ops_gemv(&t->ctx, array_on(y, t), 1, ops_matrix(NULL, OPS_F32, 5, 0),
                          ops_vector(NULL, OPS_F32, 0), 0, 0));
        CHECK_ALL(y, t, 0);
        CHECK_OK(ops_linear(&t->ctx, array_on(c, t), a, b, array_on(bias, t), 0));
        CHECK_RESULT(c, t, VALUES(3, 4, 3, 4), NULL);
    }
}

static void scaling_by_zero_keeps_nan(void)
{
    struct array *const x = array_of(OPS_F32, SHAPE(1, 3), VALUES(NAN, INFINITY, -INFINITY));
    struct array *const gamma = constant(OPS_F32, SHAPE(3), 0), *const y = constant(OPS_F32, SHAPE(1, 3), 1);
    FOR_EACH_TARGET(t) {
        CHECK_OK(ops_batch_k_scale(&t->ctx, array_on(y, t), array_on(x, t), array_on(gamma, t)));
        CHECK_ALL(y, t, NAN);
    }
}

/* Padding a tile with zeros must not turn an infinity into NaN, and one row's NaN must stay in that row. */
static void infinity_and_nan_stay_in_their_own_sums(void)
{
    for (int i = 0; i < 32; i++) {
        const int64_t m = i & 4 ? 21 : 3, n = 19, k = 67;
        const unsigned flags = i & 8 ? OPS_TRANS_B : 0;
        describe_case("number %d", i);
        double *const values = filled(m * k, 1), *const wanted = filled(m * n, (double)k);
        values[k - 1] = INFINITY;
        values[2 * k] = NAN;
        for (int64_t j = 0; j < n; j++) {
            wanted[j] = INFINITY;
            wanted[2 * n + j] = NAN;
        }
        struct array *const a = array_of(dtypes[i % 4], SHAPE(m, k), values), *const out = blank(
                                                                                  dtypes[i % 4], SHAPE(m, n));
        struct array *const b = constant(dtypes[i % 4], flags ? SHAPE(n, k) : SHAPE(k, n), 1);
        FOR_EACH_TARGET(t) {
            const ops_tensor weights = i & 16 ? pack_on(array_on(b, t), flags, t) : array_on(b, t);
            CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(a, t), weights, ops_none(), flags));
            CHECK_RESULT(out, t, wanted, NULL);
        }
        arrays_release();
    }
}

static void a_zero_stride_repeats_an_input(void)
{
    struct array *const ones = constant(OPS_F32, SHAPE(2, 4), 1), *const one = constant(OPS_F32, SHAPE(1), 1);
    struct array *const out = blank(OPS_F32, SHAPE(2, 1)), *const large = blank(OPS_F32, SHAPE(40, 40));
    FOR_EACH_TARGET(t) {
        ops_tensor b = {array_on(one, t).data, OPS_F32, 2, 0, 0, {4, 1}, {0, 0}};
        CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(ones, t), b, ops_none(), 0));
        CHECK_ALL(out, t, 4);
        b.shape[0] = b.shape[1] = 40;
        CHECK_OK(ops_linear(&t->ctx, array_on(large, t), b, b, b, 0));
        CHECK_ALL(large, t, 41);
    }
}

static void an_output_that_is_also_a_factor_is_refused_untouched(void)
{
    struct array *const a = constant(OPS_F32, SHAPE(8, 8), 2), *const b = constant(OPS_F32, SHAPE(8, 8), 3);
    FOR_EACH_TARGET(t) {
        const ops_tensor both = array_on(a, t);
        CHECK_ERROR(ops_linear(&t->ctx, both, both, array_on(b, t), ops_none(), 0), OPS_ERR_ARGUMENT,
                    "out overlaps a");
        CHECK_ALL(a, t, 2);
    }
}

static void column_slices_of_one_matrix_may_be_input_and_output(void)
{
    struct array *const matrix = constant(OPS_F32, SHAPE(20, 48), 1), *const b =
                                                                          constant(OPS_F32, SHAPE(24, 24), 2);
    double *const wanted = filled(matrix->count, 1);
    for (int64_t i = 0; i < matrix->count; i++)
        wanted[i] = i % 48 < 24 ? 1 : 48;
    FOR_EACH_TARGET(t) {
        const ops_tensor whole = array_on(matrix, t);
        CHECK_OK(ops_linear(&t->ctx, ops_slice(whole, 1, 24, 24), ops_slice(whole, -1, 0, 24), array_on(b, t),
                            ops_none(), 0));
        CHECK_RESULT(matrix, t, wanted, NULL);
    }
}

static void the_bias_runs_along_columns_in_every_layout(void)
{
    for (unsigned layout = 0; layout < 16; layout++) {
        const int64_t n = 16, m = layout & 8 ? n : 24, k = 8;
        describe_case("layout %u", layout);
        double *const wanted = filled(m * n, 0);
        for (int64_t i = 0; i < m * n; i++)
            wanted[i] = (double)(i % n + 1);
        struct array *const a = constant(OPS_F32, layout & OPS_TRANS_A ? SHAPE(k, m) : SHAPE(m, k), 0);
        struct array *const b = constant(OPS_F32, layout & OPS_TRANS_B ? SHAPE(n, k) : SHAPE(k, n), 1);
        struct array *const bias = array_of(OPS_F32, SHAPE(n), wanted);
        struct array *const out = array_new(OPS_F32, SHAPE(m, n), layout & 4 ? TRANSPOSED : DENSE, NANS);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t), array_on(bias, t),
                                layout & 3));
            CHECK_RESULT(out, t, wanted, NULL);
        }
    }
}

static void each_operand_may_be_off_alignment(void)
{
    struct array *operand[4][2];
    for (int i = 0; i < 4; i++)
        for (int shifted = 0; shifted < 2; shifted++)
            operand[i][shifted] =
                array_constant(OPS_F16, i == 3 ? SHAPE(64) : SHAPE(64, 64), shifted ? SHIFTED : DENSE, i);
    for (int odd = 0; odd < 4; odd++) {
        describe_case("operand %d", odd);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_linear(&t->ctx, array_on(operand[0][odd == 0], t), array_on(operand[1][odd == 1], t),
                                array_on(operand[2][odd == 2], t), array_on(operand[3][odd == 3], t),
                                OPS_TRANS_B));
            CHECK_ALL(operand[0][odd == 0], t, 64 * 1 * 2 + 3);
        }
    }
}

static void f32_is_not_silently_narrowed(void)
{
    for (int64_t size = 1; size <= 256 && affordable(size * size * size); size += 255) {
        double *const identity = filled(size * size, 0);
        for (int64_t i = 0; i < size; i++)
            identity[i * size + i] = 1;
        struct array *const a = constant(OPS_F32, SHAPE(size, size), 1024.5), *const out = blank(
                                                                                  OPS_F32, SHAPE(size, size));
        struct array *const b = array_of(OPS_BF16, SHAPE(size, size), identity);
        struct array *const same = array_of(OPS_F32, SHAPE(size, size), identity);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_gemm(&t->ctx, array_on(out, t), 1, array_on(a, t), array_on(same, t), 0, 0));
            CHECK_ALL(out, t, 1024.5);
            CHECK_OK(ops_gemm(&t->ctx, array_on(out, t), 1, array_on(a, t), array_on(b, t), 0, 0));
            CHECK_ALL(out, t, 1024.5);
        }
    }
}

static void sums_are_not_held_in_16_bits(void)
{
    struct array *const ones = constant(OPS_F16, SHAPE(8, 4096), 1), *const x =
                                                                         constant(OPS_F16, SHAPE(4096), 1);
    struct array *const tall = constant(OPS_F16, SHAPE(4096, 8), 1), *const y = blank(OPS_F16, SHAPE(8));
    FOR_EACH_TARGET(t) {
        CHECK_OK(ops_gemv(&t->ctx, array_on(y, t), 1, array_on(ones, t), array_on(x, t), 0, 0));
        CHECK_ALL(y, t, 4096);
        CHECK_OK(ops_gemv(&t->ctx, array_on(y, t), 1, array_on(tall, t), array_on(x, t), 0, OPS_TRANS_A));
        CHECK_ALL(y, t, 4096);
    }
}

/* The large shape is where a GPU splits k; on the CPU a corner of it goes the same way as the whole. */
static void split_sums_cancel_exactly(void)
{
    enum { K = 14336 };
    double *const signs = filled(K, 1);
    for (int i = K / 2; i < K; i++)
        signs[i] = i + 1 < K ? -1 : 0;
    struct array *const row = array_of(OPS_BF16, SHAPE(K), signs);
    FOR_EACH_TARGET(t) {
        const bool gpu = t->config.device == OPS_DEVICE_CUDA;
        const int64_t m = gpu ? 64 : 14, n = gpu ? 4096 : 20;
        struct array *const a = constant(OPS_BF16, SHAPE(m, K), 1), *const out = blank(OPS_BF16, SHAPE(m, n));
        void *memory;
        must(ops_alloc(t->ctx.handle, &memory, (size_t)n * K * 2));
        const ops_tensor b = ops_matrix(memory, OPS_BF16, n, K);
        must(ops_copy(&t->ctx, b, array_on(row, t)));
        CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(a, t), b, ops_none(), OPS_TRANS_B));
        CHECK_ALL(out, t, 1);
        ops_free(t->ctx.handle, memory);
    }
}

/* Alone and fused, in a vector's body and in its tail. */
static void check_activation(const char *text, double input, double wanted, double slack)
{
    describe_case("%s at %g", text, input);
    const ops_expr expr = expression(text);
    for (int64_t m = 1; m <= 40; m += 39) {
        struct array *const x = constant(OPS_F32, SHAPE(m, 35), input), *const out =
                                                                            blank(OPS_F32, SHAPE(m, 35));
        struct array *const a = constant(OPS_F32, SHAPE(m, 1), input), *const b =
                                                                           constant(OPS_F32, SHAPE(1, 35), 1);
        FOR_EACH_TARGET(t) {
            const ops_tensor in = array_on(x, t);
            CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, &in, 1, 0));
            CHECK_RESULT(out, t, filled(out->count, wanted), filled(out->count, slack));
            CHECK_OK(ops_linear_map(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t), ops_none(),
                                    &expr, NULL, 0, 0));
            CHECK_RESULT(out, t, filled(out->count, wanted), filled(out->count, slack));
        }
    }
    arrays_release();
}

static void activations_keep_nan_and_take_their_limits(void)
{
    static const struct {
        const char *text;
        double low, high;
    } limits[] = {
        {"relu(x0)", 0, INFINITY},
        {"silu(x0)", 0, INFINITY},
        {"gelu(x0)", 0, INFINITY},
        {"gelu_tanh(x0)", 0, INFINITY},
        {"softplus(x0)", 0, INFINITY},
        {"hardswish(x0)", 0, INFINITY},
        {"swish(x0, 2)", 0, INFINITY},
        {"leaky_relu(x0, 0)", 0, INFINITY},
        {"elu(x0, 2)", -2, INFINITY},
        {"sigmoid(x0)", 0, 1},
        {"hardsigmoid(x0)", 0, 1},
        {"tanh(x0)", -1, 1},
        {"erf(x0)", -1, 1},
        {"clamp(x0, 0, 6)", 0, 6},
        {"min(1, x0)", -INFINITY, 1},
        {"max(x0, 1)", 1, INFINITY},
    };
    for (int i = 0; i < COUNT(limits); i++) {
        if (!sampled())
            continue;
        check_activation(limits[i].text, NAN, NAN, 0);
        check_activation(limits[i].text, -INFINITY, limits[i].low, 0);
        check_activation(limits[i].text, INFINITY, limits[i].high, 0);
    }
}

static void activations_do_not_overflow_inside(void)
{
    check_activation("gelu_tanh(x0)", 10.5, 10.5, 0);
    check_activation("sigmoid(x0)", 89, 1, 0);
    check_activation("softplus(x0)", 100, 100, 0);
}

static void the_two_gelus_differ(void)
{
    check_activation("gelu(x0)", -3, -0.0040497, 1e-7);
    check_activation("gelu_tanh(x0)", -3, -0.0036374, 1e-7);
}

static void bf16_is_rounded_not_cut(void)
{
    static const uint32_t bits[] = {0x7FFF8C22, 0x3E89CCD5};
    struct array *const in = blank(OPS_F32, SHAPE(2)), *const out = constant(OPS_BF16, SHAPE(2), 0);
    memcpy(in->memory, bits, sizeof bits);
    FOR_EACH_TARGET(t) {
        CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t)));
        CHECK_RESULT(out, t, VALUES(NAN, 0x1.14p-2), NULL); /* 0x3E8A */
    }
}

/* Dense arrays end at a guard page; in padded ones, NaN follows each row. */
static void tails_touch_nothing_beyond(void)
{
    const ops_expr expr = expression("x0 + x0");
    for (int64_t size = 1; size <= 65; size++)
        for (int variant = 0; variant < 2; variant++) {
            const ops_dtype dtype = dtypes[(size + variant) % 4];
            struct product_case c = plain_case(dtype, 2, 5, size);
            c.a.arrangement = c.b.arrangement = variant ? PADDED : DENSE;
            check_product(&c);
            struct array *const x = array_constant(dtype, SHAPE(2, size), c.a.arrangement, 3);
            FOR_EACH_TARGET(t) {
                const ops_tensor both = array_on(x, t);
                CHECK_OK(ops_map(&t->ctx, both, &expr, &both, 1, 0));
                CHECK_ALL(x, t, 6);
            }
        }
}

static void batches_pass_the_limit_of_a_grid(void)
{
    for (int64_t batch = 65535; batch <= 65537; batch++) {
        struct product_case c = plain_case(OPS_F32, 1, 1, 1);
        c.batch = SHAPE(batch);
        c.fill = INTEGERS;
        check_product(&c);
    }
}

static void a_failed_allocation_leaves_no_stale_error(void)
{
    struct array *const a = constant(OPS_F32, SHAPE(2, 2), 2), *const out = blank(OPS_F32, SHAPE(2, 2));
    FOR_EACH_TARGET(t) {
        void *memory = &memory;
        CHECK_ERROR(ops_alloc(t->ctx.handle, &memory, SIZE_MAX / 2), OPS_ERR_MEMORY, "ops_alloc: ");
        CHECK(memory == NULL);
        CHECK_OK(ops_gemm(&t->ctx, array_on(out, t), 1, array_on(a, t), array_on(a, t), 0, 0));
        CHECK_OK(ops_sync(&t->ctx));
        CHECK_ALL(out, t, 8);
    }
}

int main(void)
{
    RUN_ON_TARGETS(batch_k_formulas);
    RUN_ON_TARGETS(beta_zero_never_reads_the_output);
    RUN_ON_TARGETS(alpha_zero_never_reads_the_factors);
    RUN_ON_TARGETS(k_zero_is_an_empty_sum);
    RUN_ON_TARGETS(scaling_by_zero_keeps_nan);
    RUN_ON_TARGETS(infinity_and_nan_stay_in_their_own_sums);
    RUN_ON_TARGETS(a_zero_stride_repeats_an_input);
    RUN_ON_TARGETS(an_output_that_is_also_a_factor_is_refused_untouched);
    RUN_ON_TARGETS(column_slices_of_one_matrix_may_be_input_and_output);
    RUN_ON_TARGETS(the_bias_runs_along_columns_in_every_layout);
    RUN_ON_TARGETS(each_operand_may_be_off_alignment);
    RUN_ON_TARGETS(f32_is_not_silently_narrowed);
    RUN_ON_TARGETS(sums_are_not_held_in_16_bits);
    RUN_ON_TARGETS(split_sums_cancel_exactly);
    RUN_ON_TARGETS(activations_keep_nan_and_take_their_limits);
    RUN_ON_TARGETS(activations_do_not_overflow_inside);
    RUN_ON_TARGETS(the_two_gelus_differ);
    RUN_ON_TARGETS(bf16_is_rounded_not_cut);
    RUN_ON_TARGETS(tails_touch_nothing_beyond);
    RUN_ON_TARGETS(batches_pass_the_limit_of_a_grid);
    RUN_ON_TARGETS(a_failed_allocation_leaves_no_stale_error);
    return finish_tests();
}
