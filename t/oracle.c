/* The oracle, against values worked out by hand and against the definitions written as plain loops. */
#include "support/array.h"

#include <math.h>
#include <string.h>

static const struct target host = {"reference", {.device = OPS_DEVICE_REFERENCE}, -1, {0}};

static void a_product_worked_by_hand(void)
{
    const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12}, bias[] = {100, 200};
    const ops_tensor a23 = ops_matrix(a, OPS_F32, 2, 3), b32 = ops_matrix(b, OPS_F32, 3, 2);
    float c[4] = {0};
    const ops_tensor c22 = ops_matrix(c, OPS_F32, 2, 2);
    CHECK_OK(ops_linear(&oracle, c22, a23, b32, ops_vector(bias, OPS_F32, 2), 0));
    CHECK(c[0] == 158 && c[1] == 264 && c[2] == 239 && c[3] == 354);
    CHECK_OK(ops_gemm(&oracle, c22, 2, a23, ops_matrix(b, OPS_F32, 2, 3), -1, OPS_TRANS_B));
    CHECK(c[0] == 100 - 158 && c[1] == 136 - 264 && c[2] == 244 - 239 && c[3] == 334 - 354);
    CHECK_OK(ops_gemm(&oracle, c22, 1, ops_matrix(a, OPS_F32, 3, 2), b32, 0, OPS_TRANS_A));
    CHECK(c[0] == 89 && c[1] == 98 && c[2] == 116 && c[3] == 128);
    CHECK_OK(ops_gemv(&oracle, ops_vector(c, OPS_F32, 2), 1, a23, ops_vector(b, OPS_F32, 3), 0, 0));
    CHECK(c[0] == 50 && c[1] == 122);
    CHECK_OK(
        ops_gemv(&oracle, ops_vector(c, OPS_F32, 3), 0.5, a23, ops_vector(b, OPS_F32, 2), 1, OPS_TRANS_A));
    CHECK(c[0] == 19.5 + 50 && c[1] == 27 + 122 && c[2] == 34.5 + 116);
}

static void sums_keep_what_their_type_would_lose(void)
{
    const float narrow[] = {0x1p30F, 1, -0x1p30F}, ones[] = {1, 1, 1};
    float y = 0;
    CHECK_OK(ops_gemv(&oracle, ops_vector(&y, OPS_F32, 1), 1, ops_matrix(narrow, OPS_F32, 1, 3),
                      ops_vector(ones, OPS_F32, 3), 0, 0));
    CHECK(y == 1);
    /* (1 + 2^-30)^2 + 2^70 - 2^70 - 1 */
    const double a[] = {1 + 0x1p-30, 0x1p70, -0x1p70, -1}, x[] = {1 + 0x1p-30, 1, 1, 1};
    const double b[] = {1 + 0x1p-30, -1};
    double wide = 0;
    CHECK_OK(ops_gemv(&oracle, ops_vector(&wide, OPS_F64, 1), 1, ops_matrix(a, OPS_F64, 1, 4),
                      ops_vector(x, OPS_F64, 4), 0, 0));
    CHECK(wide == 0x1p-29);
    CHECK_OK(ops_gemv(&oracle, ops_vector(&wide, OPS_F64, 1), 1, ops_matrix(b, OPS_F64, 1, 2),
                      ops_vector(x, OPS_F64, 2), 0, 0));
    CHECK(wide == 0x1p-29 + 0x1p-60);
}

static void sixteen_bit_codes_worked_by_hand(void)
{
    static const struct {
        double value;
        ops_dtype dtype;
        uint16_t code;
        bool exact;
    } codes[] = {
        {1, OPS_F16, 0x3C00, true},          {-2.5, OPS_F16, 0xC100, true},
        {65504, OPS_F16, 0x7BFF, true},      {0x1p-24, OPS_F16, 0x0001, true},
        {0x1p-14, OPS_F16, 0x0400, true},    {-0.0, OPS_F16, 0x8000, true},
        {-INFINITY, OPS_F16, 0xFC00, true},  {65519.9, OPS_F16, 0x7BFF, false},
        {65520, OPS_F16, 0x7C00, false},     {2049, OPS_F16, 0x6800, false},
        {2051, OPS_F16, 0x6802, false},      {0x1p-25, OPS_F16, 0x0000, false},
        {0x1.8p-24, OPS_F16, 0x0002, false}, {2049 + 0x1p-30, OPS_F16, 0x6801, false},
        {1, OPS_BF16, 0x3F80, true},         {-3.140625, OPS_BF16, 0xC049, true},
        {0x1p-133, OPS_BF16, 0x0001, true},  {257, OPS_BF16, 0x4380, false},
        {259, OPS_BF16, 0x4382, false},      {1e39, OPS_BF16, 0x7F80, false},
        {255.9, OPS_BF16, 0x4380, false},
    };
    for (int i = 0; i < COUNT(codes); i++) {
        describe_case("%a", codes[i].value);
        uint16_t code = 0;
        double back = 0;
        CHECK_OK(
            ops_copy(&oracle, ops_vector(&code, codes[i].dtype, 1), ops_vector(&codes[i].value, OPS_F64, 1)));
        CHECK_OK(ops_copy(&oracle, ops_vector(&back, OPS_F64, 1), ops_vector(&code, codes[i].dtype, 1)));
        CHECK(code == codes[i].code);
        CHECK((back == codes[i].value) == codes[i].exact);
    }
}

static void functions_have_their_tabulated_values(void)
{
    static const struct {
        const char *text;
        double value;
    } values[] = {
        {"abs(-2)", 2},
        {"square(-3)", 9},
        {"sqrt(2)", 1.41421356},
        {"rsqrt(4)", 0.5},
        {"floor(-1.5)", -2},
        {"ceil(-1.5)", -1},
        {"exp(1)", 2.71828183},
        {"log(10)", 2.30258509},
        {"erf(1)", 0.84270079},
        {"tanh(1)", 0.76159416},
        {"sigmoid(-1)", 0.26894142},
        {"relu(-1)", 0},
        {"silu(1)", 0.73105858},
        {"gelu(1)", 0.84134475},
        {"gelu_tanh(1)", 0.84119199},
        {"softplus(1)", 1.31326169},
        {"hardsigmoid(1.5)", 0.75},
        {"hardswish(-1.5)", -0.375},
        {"sin(1)", 0.84147098},
        {"cos(1)", 0.54030231},
        {"tan(1)", 1.55740772},
        {"asin(0.5)", 0.52359878},
        {"acos(0.5)", 1.04719755},
        {"atan(1)", 0.78539816},
        {"sinh(1)", 1.17520119},
        {"cosh(1)", 1.54308063},
        {"asinh(1)", 0.88137359},
        {"acosh(2)", 1.31695790},
        {"atanh(0.5)", 0.54930614},
        {"min(1, 2)", 1},
        {"max(1, 2)", 2},
        {"pow(2, 3)", 8},
        {"leaky_relu(-2, 0.25)", -0.5},
        {"elu(-1, 2)", -1.26424112},
        {"swish(0.5, 2)", 0.36552929},
        {"clamp(7, 0, 6)", 6},
        {"fma(2, 3, 4)", 10},
    };
    for (int i = 0; i < COUNT(values); i++) {
        describe_case("%s", values[i].text);
        const ops_expr expr = expression(values[i].text);
        double got = 0;
        CHECK_OK(ops_map(&oracle, ops_vector(&got, OPS_F64, 1), &expr, NULL, 0, 0));
        CHECK(fabs(got - values[i].value) < 1e-8);
    }
}

/* The element that broadcasts to an index of four axes. */
static double at(const struct array *array, int64_t p, int64_t q, int64_t row, int64_t column)
{
    const int64_t index[] = {p, q, row, column};
    int64_t flat = 0;
    for (int axis = 0; axis < 4; axis++)
        flat = flat * array->view.shape[axis] + (array->view.shape[axis] == 1 ? 0 : index[axis]);
    return array->values[flat];
}

static struct array *random_operand(struct shape shape, int broadcast_axes, enum fill fill)
{
    for (int axis = 0; axis < broadcast_axes; axis++)
        shape.size[axis] = random_in(0, 1) ? shape.size[axis] : 1;
    return array_new(OPS_F32, shape, random_in(0, 1) ? DENSE : SCRAMBLED, fill);
}

/* Every backend gets its problems from the same reduction, so that needs a judge that goes around it. */
static void batches_and_broadcasts_follow_the_definition(void)
{
    struct target target = host;
    target.ctx = oracle;
    const ops_expr expr = expression("x0 - 100 * x1"), difference = expression("x0 - 7 * x1");
    for (int trial = 0; trial < 1500; trial++, arrays_release()) {
        describe_case("number %d", trial);
        const int64_t m = random_in(1, 3), n = random_in(1, 3), k = random_in(1, 3);
        const struct shape shape = SHAPE(random_in(1, 3), random_in(1, 3), m, n);
        struct array *const out = random_operand(shape, 0, NANS);
        struct array *const a = random_operand(SHAPE(shape.size[0], shape.size[1], m, k), 2, INTEGERS);
        struct array *const b = random_operand(SHAPE(shape.size[0], shape.size[1], k, n), 2, INTEGERS);
        struct array *const bias = random_operand(shape, 4, INTEGERS), *const extra =
                                                                           random_operand(shape, 4, INTEGERS);
        double *const product = filled(out->count, 0), *const map = filled(out->count, 0);
        for (int64_t i = 0; i < out->count; i++) {
            const int64_t column = i % n, row = i / n % m, q = i / n / m % shape.size[1],
                          p = i / n / m / shape.size[1];
            map[i] = at(bias, p, q, row, column) - 7 * at(extra, p, q, row, column);
            product[i] = at(bias, p, q, row, column) - 100 * at(extra, p, q, row, column);
            for (int64_t depth = 0; depth < k; depth++)
                product[i] += at(a, p, q, row, depth) * at(b, p, q, depth, column);
        }
        const ops_tensor inputs[] = {bias->view, extra->view};
        CHECK_OK(ops_linear_map(&oracle, array_on(out, &target), a->view, b->view, bias->view, &expr,
                                &extra->view, 1, 0));
        CHECK_RESULT(out, &target, product, NULL);
        CHECK_OK(ops_map(&oracle, array_on(out, &target), &difference, inputs, 2, 0));
        CHECK_RESULT(out, &target, map, NULL);
    }
}

static void a_vector_times_a_batch_has_no_row_axis(void)
{
    const float x[] = {1, 2}, b[] = {1, 2, 3, 4, 5, 6, 7, 8}, bias[] = {100, 200};
    float y[4] = {0};
    CHECK_OK(ops_linear(&oracle, ops_matrix(y, OPS_F32, 2, 2), ops_vector(x, OPS_F32, 2),
                        ops_dense(b, OPS_F32, 3, (int64_t[]){2, 2, 2}), ops_matrix(bias, OPS_F32, 2, 1), 0));
    CHECK(y[0] == 107 && y[1] == 110 && y[2] == 219 && y[3] == 222);
}

static void view_helpers_give_the_expected_strides(void)
{
    float data[24];
    const ops_tensor t =
        ops_slice(ops_transpose(ops_dense(data, OPS_F32, 3, (int64_t[]){2, 3, 4}), 0, -1), -2, 1, 2);
    CHECK(t.data == data + 4 && t.rank == 3 && t.dtype == OPS_F32);
    CHECK(memcmp(t.shape, (int64_t[]){4, 2, 2}, 3 * sizeof(int64_t)) == 0);
    CHECK(memcmp(t.stride, (int64_t[]){1, 4, 12}, 3 * sizeof(int64_t)) == 0);
}

int main(void)
{
    RUN(a_product_worked_by_hand);
    RUN(sums_keep_what_their_type_would_lose);
    RUN(sixteen_bit_codes_worked_by_hand);
    RUN(functions_have_their_tabulated_values);
    RUN(batches_and_broadcasts_follow_the_definition);
    RUN(a_vector_times_a_batch_has_no_row_axis);
    RUN(view_helpers_give_the_expected_strides);
    return finish_tests();
}
