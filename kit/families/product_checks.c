/* A short course through the products. */
#include "kit/families/product.h"
#include "kit/families/product_case.h"

/* Each side of where one family of kernels hands over to the next. */
static const int64_t heights[] = {1, 3, 16, 33, 70};

/* Aligned sizes, which the fastest kernels need, alternate with ragged ones. */
static struct product_case layer(ops_dtype dtype, int height, bool aligned)
{
    const int64_t k = heights[height] > 16 ? 64 : 288; /* the oracle is slow */
    return plain_case(dtype, heights[height], aligned ? 80 : random_in(65, 79),
                      aligned ? k : k - random_in(1, 31));
}

static void check_layers(enum call call, bool packed)
{
    for (int i = 0; i < 2 * type_count(is_float) * COUNT(heights); i++) {
        struct product_case c = layer(type_at(is_float, i / 2), i / 2 / type_count(is_float), i % 2);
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
    for (int i = 0; i < 2 * type_count(is_quantised) * COUNT(heights); i++) {
        struct product_case c =
            layer(random_in(0, 1) ? OPS_F32 : OPS_F16, i / 2 / type_count(is_quantised), true);
        c.b.dtype = type_at(is_quantised, i / 2);
        c.k = round_up(c.k, dtype_group(c.b.dtype));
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
    ops_context portable;
    open_portable(&portable);
    FOR_EACH_TYPE(weights, is_weight_type)
        for (int i = 0; weights != OPS_F64 && i < COUNT(heights); i++) {
            struct product_case c = weights_case(weights, heights[i], 24, 544);
            c.flags |= OPS_REPRODUCIBLE;
            c.packed = random_in(0, 1);
            if (affordable(c.m * c.n * c.k) && sampled())
                check_bits(&portable, &c);
            check_product(&c);
        }
    ops_close(&portable);
}

static struct product_case scaled_on_any_view(enum call call, int number)
{
    struct product_case c = plain_case(type_at(is_float, number), call == GEMV ? 1 : random_in(1, 50),
                                       random_in(1, 100), random_in(0, 150));
    c.call = call;
    c.alpha = (double)random_in(-2, 2);
    c.beta = (double)random_in(-1, 1);
    c.fill = random_in(0, 1) ? INTEGERS : REALS;
    c.flags = random_in(0, 1) ? OPS_TRANS_B : 0;
    c.a.arrangement = random_arrangement();
    c.b.arrangement = random_arrangement();
    c.out.arrangement = random_arrangement();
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

static const struct named_check checks[] = {
    NAMED_CHECK(linear),
    NAMED_CHECK(linear_on_mixed_types_and_with_fast_math),
    NAMED_CHECK(linear_with_a_large_output),
    NAMED_CHECK(linear_on_quantised_weights),
    NAMED_CHECK(linear_map),
    NAMED_CHECK(pack),
    NAMED_CHECK(gemm),
    NAMED_CHECK(gemv),
    {0},
};

const struct family_kit product_family = {product_ops, checks, reproducible_results};
