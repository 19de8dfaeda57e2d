/* Every function of the expression language, and whole expressions, on every target. */
#include "support/array.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The bound in ops_expr_parse(3): 4 ULP, or an absolute error where the result vanishes. */
enum { ULPS = 4 };

static const struct function {
    const char *text;
    int inputs;
    double absolute; /* in units of roundoff */
} functions[] = {
    {"-x0", 1, 0},
    {"abs(x0)", 1, 0},
    {"square(x0)", 1, 0},
    {"sqrt(x0)", 1, 0},
    {"rsqrt(x0)", 1, 0},
    {"floor(x0)", 1, 0},
    {"ceil(x0)", 1, 0},
    {"exp(x0)", 1, 0},
    {"log(x0)", 1, 0},
    {"erf(x0)", 1, 0},
    {"tanh(x0)", 1, 0},
    {"sigmoid(x0)", 1, 1e-30},
    {"relu(x0)", 1, 0},
    {"silu(x0)", 1, 1e-28},
    {"gelu(x0)", 1, 1},
    {"gelu_tanh(x0)", 1, 1},
    {"softplus(x0)", 1, 1e-30},
    {"hardsigmoid(x0)", 1, 0},
    {"hardswish(x0)", 1, 0},
    {"sin(x0)", 1, 0},
    {"cos(x0)", 1, 0},
    {"tan(x0)", 1, 0},
    {"asin(x0)", 1, 0},
    {"acos(x0)", 1, 0},
    {"atan(x0)", 1, 0},
    {"sinh(x0)", 1, 0},
    {"cosh(x0)", 1, 0},
    {"asinh(x0)", 1, 0},
    {"acosh(x0)", 1, 0},
    {"atanh(x0)", 1, 0},
    {"x0 + x1", 2, 0},
    {"x0 - x1", 2, 0},
    {"x0 * x1", 2, 0},
    {"x0 / x1", 2, 0},
    {"min(x0, x1)", 2, 0},
    {"max(x0, x1)", 2, 0},
    {"pow(x0, x1)", 2, 0},
    {"leaky_relu(x0, x1)", 2, 0},
    {"elu(x0, 1.5)", 1, 0},
    {"swish(x0, 1.75)", 1, 1},
    {"swish(x0, -0.5)", 1, 1},
    {"swish(x0, 0)", 1, 0},
    {"clamp(x0, x1, x2)", 3, 0},
    {"fma(x0, x1, x2)", 3, 0},
};

static const double special[] = {0,     -0.0, 1,     -1,   0.5,   -3,   3,        10.5,     -10.5,
                                 20,    -20,  88,    89,   -88,   -104, 100,      1e-40,    -1e-40,
                                 1e-20, 1e30, -1e30, 3e38, -3e38, NAN,  INFINITY, -INFINITY};

enum { SPECIALS = COUNT(special), SAMPLES = SPECIALS * SPECIALS + 6001 };

/* All pairs of special values, then numbers that networks meet, then numbers of any size. */
static struct array *samples(ops_dtype dtype, int input)
{
    double *const values = filled(SAMPLES, 0);
    for (int i = 0; i < SAMPLES; i++) {
        const double unit = (double)(random_bits() >> 11) * 0x1p-52 - 1;
        values[i] = i < SPECIALS * SPECIALS ? special[(input == 0   ? i
                                                       : input == 1 ? i / SPECIALS
                                                                    : i / 3) %
                                                      SPECIALS]
                    : i % 3                 ? unit * (i % 2 ? 2 : 12)
                                            : ldexp(unit, (int)random_in(-140, 127));
    }
    return array_of(dtype, SHAPE(SAMPLES), values);
}

/* The relative error is measured from the power of two below the result, as an ULP is. */
static void check_expression(const ops_expr *expr, struct array *const *in, int count, double relative,
                             double absolute)
{
    struct array *const out = array_new(in[0]->view.dtype, SHAPE(in[0]->count), DENSE, NANS);
    double *const wanted = filled(out->count, 0), *const slack = filled(out->count, 0);
    ops_tensor inputs[8];
    for (int i = 0; i < count; i++)
        inputs[i] = array_exact(in[i]); /* NOLINT(clang-analyzer-core.CallAndMessage): in has count */
    must(ops_map(&oracle, ops_vector(wanted, OPS_F64, out->count), expr, inputs, count, 0));
    for (int64_t i = 0; i < out->count; i++)
        slack[i] = fmax(!isnormal(wanted[i]) ? 0 : ldexp(relative, ilogb(wanted[i])), absolute);
    FOR_EACH_TARGET(t) {
        for (int i = 0; i < count; i++)
            inputs[i] = array_on(in[i], t);
        if (CHECK_OK(ops_map(&t->ctx, array_on(out, t), expr, inputs, count, 0)))
            CHECK_RESULT(out, t, wanted, slack);
    }
    arrays_release();
}

static void every_function_meets_its_bound(void)
{
    static const ops_dtype dtypes[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};
    for (int type = 0; type < COUNT(dtypes); type++)
        for (const struct function *f = functions; f < functions + COUNT(functions); f++) {
            if (!sampled())
                continue;
            describe_case("%s in %s", f->text, dtype_name(dtypes[type]));
            const bool wide = dtypes[type] == OPS_F64;
            const double u = unit_roundoff(wide ? OPS_F64 : OPS_F32), subnormal = wide ? 0x1p-1074 : 0x1p-149;
            const ops_expr expr = expression(f->text);
            struct array *in[3];
            for (int i = 0; i < 3; i++)
                in[i] = samples(dtypes[type], i);
            /* In f64 the oracle is no more exact than what it judges, so both errors count. */
            check_expression(&expr, in, f->inputs, (wide ? 2 : 1) * ULPS * 2 * u,
                             fmax((wide ? 2 : 1) * f->absolute * u, ULPS * subnormal));
        }
}

/* The floats nearest to multiples of pi / 2, where reducing the argument cancels the most; and those of any
 * size. */
static struct array *hard_angles(void)
{
    enum { ANGLES = 12000 };
    double *const values = filled(ANGLES, 0);
    for (int i = 0; i < ANGLES; i++)
        values[i] = i % 3 == 0   ? (double)random_in(-100000, 100000) * acos(0)
                    : i % 3 == 1 ? ldexp(random_real(), (int)random_in(-2, 18))
                                 : ldexp(random_real(), (int)random_in(-149, i < ANGLES / 2 ? 17 : 128));
    return array_of(OPS_F32, SHAPE(ANGLES), values);
}

static void sines_cosines_and_small_powers_are_within_two_ulp(void)
{
    static const char *const texts[] = {"sin(x0)", "cos(x0)", "pow(x0, 2)", "pow(x0, 3)", "pow(x0, 4)"};
    for (int i = 0; i < 2 * COUNT(texts); i++) {
        describe_case("%s", texts[i / 2]);
        const ops_expr expr = expression(texts[i / 2]);
        struct array *const in = i % 2 ? samples(OPS_F32, 0) : hard_angles();
        /* The judge allows one rounding beyond the slack. */
        check_expression(&expr, &in, 1, 1.5 * 2 * unit_roundoff(OPS_F32), 1.5 * 0x1p-149);
    }
}

/* Unary chains, B(U0(x0), U1(x1)) and B1(B0(U0(x0), U1(x1)), U2(x2)), at x = (-3, 4, 9) and p = (2, -0.5, 3).
 */
static void combined_operations_give_the_values_worked_by_hand(void)
{
    static const struct {
        const char *text;
        double value;
    } forms[] = {
        {"relu(p1 * (p0 * x0))", 3},
        {"relu(p2 * (p0 * x0))", 0},
        {"p0 * abs(x0)", 6},
        {"sqrt(square(x0))", 3},
        {"floor(p1 * ceil(-x0))", -2},
        {"abs(x0) + sqrt(x1)", 5},
        {"p0 * x0 - p1 * x1", -4},
        {"square(x0) * -x1", -36},
        {"abs(x0) / sqrt(x1)", 1.5},
        {"min(-x0, square(x1))", 3},
        {"max(p0 * x0, p1 * x1)", -2},
        {"relu(x0 + x1)", 1},
        {"(abs(x0) + sqrt(x1)) * sqrt(x2)", 15},
        {"abs(x0) * sqrt(x1) + sqrt(x2)", 9},
        {"(p0 * x0 - p1 * x1) / (p2 * x2 - 19)", -0.5},
        {"max(square(x0) - relu(x1), -x2)", 5},
        {"min(-x0, square(x1)) - p2 * x2", -24},
    };
    struct array *const out = array_new(OPS_F32, SHAPE(37), DENSE, NANS), *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = array_constant(OPS_F32, SHAPE(37), DENSE, (double[]){-3, 4, 9}[i]);
    for (int form = 0; form < COUNT(forms); form++) {
        describe_case("%s", forms[form].text);
        ops_expr expr = expression(forms[form].text);
        for (int p = 0; p < 3; p++)
            must(ops_expr_set(&expr, p, (double[]){2, -0.5, 3}[p]));
        FOR_EACH_TARGET(t) {
            const ops_tensor inputs[] = {array_on(in[0], t), array_on(in[1], t), array_on(in[2], t)};
            if (CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, inputs, 3, 0)))
                CHECK_ALL(out, t, forms[form].value);
        }
    }
}

/* (1 + 2^-12)^2 - 1 has a last bit that survives only if the multiply and the add are fused. */
static void only_fma_is_fused_and_16_bit_types_round_only_at_the_store(void)
{
    const ops_expr fused = expression("fma(x0, x0, -1)"), separate = expression("x0 * x0 - 1");
    const ops_expr detour = expression("(x0 + 4096) - 4096");
    struct array *const x = array_constant(OPS_F32, SHAPE(37), DENSE, 1 + 0x1p-12);
    struct array *const half = array_constant(OPS_BF16, SHAPE(37), DENSE, 1.5);
    struct array *const out = array_new(OPS_F32, SHAPE(37), DENSE, NANS);
    FOR_EACH_TARGET(t) {
        const ops_tensor input = array_on(x, t), both = array_on(half, t);
        CHECK_OK(ops_map(&t->ctx, array_on(out, t), &fused, &input, 1, 0));
        CHECK_ALL(out, t, 0x1p-11 + 0x1p-24);
        CHECK_OK(ops_map(&t->ctx, array_on(out, t), &separate, &input, 1, 0));
        CHECK_ALL(out, t, t->config.device == OPS_DEVICE_REFERENCE ? 0x1p-11 + 0x1p-24 : 0x1p-11);
        CHECK_OK(ops_map(&t->ctx, both, &detour, &both, 1, 0));
        CHECK_ALL(half, t, 1.5);
    }
}

enum { ELEMENTS = 70 };

struct tree {
    char text[1100];
    double value[ELEMENTS];
    bool exact; /* every value on the way is an integer that f32 holds */
};

static double combine(int kind, double x, double y, double z)
{
    const double results[] = {-x,    fabs(x),    fmax(x, 0), x + y,     x - y,
                              x * y, fmin(x, y), fmax(x, y), x * y + z, fmin(fmax(x, y), z)};
    return results[kind];
}

/* Writes a tree of this many operations and computes it directly, so that the parser is judged as well. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void grow(struct tree *tree, int operations, int depth, struct array *const *in)
{
    static const char *const forms[][3] = {
        {"(-", "", ")"}, {"abs(", "", ")"},  {"relu(", "", ")"}, {"(", "+", ")"},    {"(", "-", ")"},
        {"(", "*", ")"}, {"min(", ",", ")"}, {"max(", ",", ")"}, {"fma(", ",", ")"}, {"clamp(", ",", ")"}};
    char *const end = strchr(tree->text, '\0');
    if (operations == 0 || depth == 16) {
        const int leaf = (int)random_in(0, 10);
        sprintf(end, leaf < 8 ? "x%d" : "%d", leaf % 8);
        for (int i = 0; i < ELEMENTS; i++)
            tree->value[i] = leaf < 8 ? in[leaf]->values[i] : leaf % 8;
        return;
    }
    const int kind = (int)random_in(0, COUNT(forms) - 1), arity = kind < 3 ? 1 : kind < 8 ? 2 : 3;
    double argument[3][ELEMENTS] = {{0}};
    operations--;
    for (int j = 0; j < arity; j++) {
        const int share = j + 1 == arity    ? operations
                          : random_in(0, 1) ? operations / (arity - j)
                                            : (int)random_in(0, operations);
        sprintf(strchr(end, '\0'), "%s", forms[kind][j > 0]);
        grow(tree, share, depth + 1, in);
        memcpy(argument[j], tree->value, sizeof tree->value);
        operations -= share;
    }
    sprintf(strchr(end, '\0'), "%s", forms[kind][2]);
    for (int i = 0; i < ELEMENTS; i++) {
        tree->value[i] = combine(kind, argument[0][i], argument[1][i], argument[2][i]);
        tree->exact &= fabs(tree->value[i]) < 0x1p24;
    }
}

static void random_expressions_equal_their_trees(void)
{
    for (int done = 0; done < 150; arrays_release()) {
        const ops_dtype dtype = done % 4 ? OPS_F32 : OPS_F64;
        struct array *const out = array_new(dtype, SHAPE(ELEMENTS), DENSE, NANS), *in[8];
        for (int i = 0; i < 8; i++)
            in[i] = array_new(dtype, SHAPE(ELEMENTS), DENSE, INTEGERS);
        struct tree tree = {.exact = true};
        grow(&tree, done % 2 ? 64 : (int)random_in(0, 64), 0, in);
        if (!tree.exact)
            continue;
        done++;
        if (!sampled())
            continue;
        describe_case("%s", tree.text);
        const ops_expr expr = expression(tree.text);
        FOR_EACH_TARGET(t) {
            ops_tensor inputs[8];
            for (int i = 0; i < 8; i++)
                inputs[i] = array_on(in[i], t);
            if (CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, inputs, 8, 0)))
                CHECK_RESULT(out, t, tree.value, NULL);
        }
    }
}

/* Three levels of fma over operations hold seven values at once, the most that 64 operations can. */
static void the_hungriest_expression_runs_alone_and_as_an_epilogue(void)
{
    const char *const two = "fma(x0+x1,x2-x3,x4*x5)", *const other = "fma(x6+x7,x0-x1,x2*x3)";
    char middle[128], text[512];
    snprintf(middle, sizeof middle, "fma(%s,%s,%s)", two, other, two);
    snprintf(text, sizeof text, "fma(%s,%s,-%s)", middle, middle, middle);
    const ops_expr expr = expression(text);
    struct array *const out = array_new(OPS_F32, SHAPE(9, 70), DENSE, NANS), *in[8];
    struct array *const a = array_constant(OPS_F32, SHAPE(9, 1), DENSE, 1);
    struct array *const b = array_constant(OPS_F32, SHAPE(1, 70), DENSE, 2);
    for (int i = 0; i < 8; i++)
        in[i] = array_constant(OPS_F32, SHAPE(9, 70), PADDED, i == 0 ? 2 : i);
    /* two = 3 * -1 + 20 = 17; other = 13 * 1 + 6 = 19; middle = 17 * 19 + 17 = 340 */
    FOR_EACH_TARGET(t) {
        ops_tensor inputs[8];
        for (int i = 0; i < 8; i++)
            inputs[i] = array_on(in[i], t);
        CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, inputs, 8, 0));
        CHECK_ALL(out, t, 340 * 340 - 340);
        CHECK_OK(ops_linear_map(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t), ops_none(), &expr,
                                inputs + 1, 7, 0));
        CHECK_ALL(out, t, 340 * 340 - 340);
    }
}

int main(void)
{
    RUN_ON_TARGETS(every_function_meets_its_bound);
    RUN_ON_TARGETS(sines_cosines_and_small_powers_are_within_two_ulp);
    RUN_ON_TARGETS(combined_operations_give_the_values_worked_by_hand);
    RUN_ON_TARGETS(only_fma_is_fused_and_16_bit_types_round_only_at_the_store);
    RUN_ON_TARGETS(random_expressions_equal_their_trees);
    RUN_ON_TARGETS(the_hungriest_expression_runs_alone_and_as_an_epilogue);
    return finish_tests();
}
