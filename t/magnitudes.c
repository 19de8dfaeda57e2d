/* Products that an early rounding would spoil: sums that cancel, and operands at the ends of their types. */
#include "support/product_case.h"

#include <math.h>

static const ops_dtype floats[] = {OPS_F32, OPS_F16, OPS_BF16};
static const ops_dtype weights[] = {OPS_F32,  OPS_F16,  OPS_BF16, OPS_I8,  OPS_Q8_0,
                                    OPS_Q4_0, OPS_Q5_1, OPS_Q4_K, OPS_Q6_K};

/* One row, a few, a tile and many; a k that is split; sides that are no whole chunks. */
static const int64_t shapes[][3] = {{1, 136, 512}, {4, 72, 256},  {16, 72, 128}, {20, 16, 1024},
                                    {72, 72, 64},  {136, 72, 32}, {70, 77, 32},  {3, 41, 160}};

static struct product_case case_for(ops_dtype a, ops_dtype b, int shape)
{
    struct product_case c =
        plain_case(a, shapes[shape][0], shapes[shape][1], round_up(shapes[shape][2], dtype_group(b)));
    c.b.dtype = b;
    c.flags = dtype_group(b) > 1 || random_in(0, 2) > 0 ? OPS_TRANS_B : 0;
    c.packed = random_in(0, 3) == 0;
    c.constant = random_in(0, 1);
    c.fill = INTEGERS;
    return c;
}

static unsigned any_mode(void)
{
    return (const unsigned[]){0, 0, OPS_FAST_MATH, OPS_FAST_MATH, OPS_REPRODUCIBLE}[random_in(0, 4)];
}

static void check_cancellation(struct product_case c, int addend)
{
    c.cancels = true;
    c.a_exponent = -8; /* so that f16 holds the addend */
    c.call = addend == 0 ? GEMM : addend == 3 ? LINEAR_MAP : LINEAR;
    c.bias = addend == 1 ? BIAS_FULL : BIAS_BY_COLUMN;
    c.alpha = c.call == GEMM && random_in(0, 1) ? 0.5 : 1;
    c.beta = random_in(0, 1) ? 1 : -2;
    check_product(&c);
}

static void each_kind_of_addend_cancels_exactly(void)
{
    for (int type = 0; type < COUNT(floats); type++)
        for (int shape = 0; shape < COUNT(shapes); shape++)
            for (int addend = 0; addend < 4; addend++)
                check_cancellation(case_for(floats[type], floats[type], shape), addend);
}

static void sums_cancel_on_any_types_and_in_any_mode(void)
{
    for (int i = 0; i < 8 * COUNT(floats) * COUNT(weights); i++) {
        struct product_case c =
            case_for(floats[i % 3], weights[i / 3 % COUNT(weights)], (int)random_in(0, COUNT(shapes) - 1));
        c.out = (struct storage){RANDOM_OF(floats), random_in(0, 3) ? DENSE : TRANSPOSED};
        c.batch = !c.packed && random_in(0, 7) == 0 ? SHAPE(2) : c.batch;
        c.flags |= any_mode();
        check_cancellation(c, (int)random_in(0, 3));
    }
}

/* The powers of two that take a fill to an end of its type. For blocks they apply to the scales. */
static int highest_exponent(ops_dtype dtype)
{
    return dtype == OPS_F64 ? 1000 : dtype == OPS_F32 || dtype == OPS_BF16 ? 118 : dtype == OPS_F16 ? 8 : 15;
}

static int lowest_exponent(ops_dtype dtype)
{
    return dtype == OPS_F64 ? -900 : dtype == OPS_F32 || dtype == OPS_BF16 ? -90 : -24;
}

/* Takes a and b each to an end, as far as their sums stay within the type that is computed in. */
static void check_ends(struct product_case c, bool large_a, bool large_b)
{
    const int limit = c.a.dtype == OPS_F64 ? 900 : 100;
    c.a_exponent = large_a ? highest_exponent(c.a.dtype) : lowest_exponent(c.a.dtype);
    c.b_exponent = c.b.dtype == OPS_I8 ? 0
                   : large_b           ? highest_exponent(c.b.dtype)
                                       : lowest_exponent(c.b.dtype);
    const int sum = c.a_exponent + c.b_exponent, excess = sum > limit    ? sum - limit
                                                          : sum < -limit ? sum + limit
                                                                         : 0;
    *(c.a.dtype == OPS_F16 ? &c.b_exponent : &c.a_exponent) -= excess;

    /* alpha brings the sums back into the range of any output. */
    c.call = random_in(0, 1) ? GEMM : LINEAR;
    c.alpha = c.call == GEMM ? ldexp(1, excess - sum - 8) : 1;
    c.beta = (double)random_in(0, 1);
    if (c.a.dtype != OPS_F64)
        c.out.dtype = c.call == GEMM ? RANDOM_OF(floats) : random_in(0, 1) ? OPS_F32 : OPS_BF16;
    /* On subnormal f16 the bound has an exception, for tensor cores. Whole multiples need no bound. */
    const bool subnormal =
        (c.a.dtype == OPS_F16 && c.a_exponent < 0) || (c.b.dtype == OPS_F16 && c.b_exponent < 0);
    c.fill = random_in(0, 2) || subnormal ? INTEGERS : REALS;
    check_product(&c);
}

static void very_large_and_very_small_operands_keep_their_values(void)
{
    for (int i = 0; i < 16 * COUNT(floats) * COUNT(weights); i++) {
        const int variant = i / (COUNT(floats) * COUNT(weights));
        /* Half have the rows to reach the vendor's library by default. */
        struct product_case c = case_for(floats[i % 3], weights[i / 3 % COUNT(weights)],
                                         (int)(variant & 4 ? random_in(4, 6) : random_in(0, 3)));
        c.flags |= variant & 8 ? OPS_FAST_MATH : random_in(0, 3) ? 0 : OPS_REPRODUCIBLE;
        check_ends(c, variant & 1, variant & 2);
    }
    for (int i = 0; i < 2 * COUNT(shapes); i++)
        check_ends(case_for(OPS_F64, OPS_F64, i / 2), i & 1, random_in(0, 1));
}

/* The codes times the activations would overflow, were they summed before the scale of 2^-13. */
static void a_small_scale_keeps_huge_activations_finite(void)
{
    enum { N = 32, K = 64 };
    for (int i = 0; i < 8; i++) {
        const int64_t m = i & 1 ? 12 : 1;
        struct array *const x = array_constant(i & 2 ? OPS_BF16 : OPS_F32, SHAPE(m, K), DENSE, 0x1p126);
        struct array *const w =
            array_constant(i & 4 ? OPS_Q4_0 : OPS_Q8_0, SHAPE(N, K), DENSE, i & 4 ? 0x1p-10 : 127 * 0x1p-13);
        struct array *const out = array_new(OPS_F32, SHAPE(m, N), DENSE, NANS);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(x, t), array_on(w, t), ops_none(),
                                OPS_TRANS_B));
            CHECK_ALL(out, t, 0x1p126 * K * w->values[0]);
        }
    }
}

/* The figures are those of ops_quantised(7). */
static void blocks_hold_the_range_that_their_f16_scale_allows(void)
{
    static const struct {
        ops_dtype dtype;
        double largest, smallest;
    } ranges[] = {{OPS_Q8_0, 8.32e6, 3.8e-6}, {OPS_Q4_0, 524000, 2.4e-7}};
    for (int i = 0; i < COUNT(ranges); i++) {
        const double edges[] = {ranges[i].largest, ranges[i].largest * 1.001, ranges[i].smallest,
                                ranges[i].smallest * 0.99};
        double values[COUNT(edges) * 32];
        for (int j = 0; j < COUNT(values); j++)
            values[j] = edges[j / 32];
        struct array *const in = array_of(OPS_F32, SHAPE(COUNT(values)), values);
        struct array *const out = array_new(ranges[i].dtype, SHAPE(COUNT(values)), DENSE, NANS);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t)));
            const double *const got = array_result(out, t);
            CHECK(fabs(got[0] / edges[0] - 1) < 1e-3 && !isfinite(got[32]) && got[64] > 0 && got[96] == 0);
        }
    }
}

int main(void)
{
    RUN_ON_TARGETS(each_kind_of_addend_cancels_exactly);
    RUN_ON_TARGETS(sums_cancel_on_any_types_and_in_any_mode);
    RUN_ON_TARGETS(very_large_and_very_small_operands_keep_their_values);
    RUN_ON_TARGETS(a_small_scale_keeps_huge_activations_finite);
    RUN_ON_TARGETS(blocks_hold_the_range_that_their_f16_scale_allows);
    return finish_tests();
}
