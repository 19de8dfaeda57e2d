/* The expression language's grammar, limits and messages. */
#include "support/harness.h"

#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static double value_of(const ops_expr *expr)
{
    const double x0 = 10;
    const ops_tensor input = ops_vector(&x0, OPS_F64, 1);
    double value = NAN;
    CHECK_OK(ops_map(&oracle, ops_vector(&value, OPS_F64, 1), expr, &input, 1, 0));
    return value;
}

static void check_value(const char *text, double wanted)
{
    describe_case("%s", text);
    ops_expr expr;
    if (CHECK_OK(ops_expr_parse(&expr, text)))
        CHECK(value_of(&expr) == wanted);
}

static void check_refusal(const char *text, const char *message)
{
    describe_case("%s", text);
    ops_expr expr = expression("x0 + 1");
    CHECK_ERROR(ops_expr_parse(&expr, text), OPS_ERR_ARGUMENT, message);
    CHECK(value_of(&expr) == 11);
}

static void operators_bind_as_in_c(void)
{
    check_value("1 + 2 * 3", 7);
    check_value("(1 + 2) * 3", 9);
    check_value("x0 - 3 - 2", 5);
    check_value("x0 / 5 / 2", 1);
    check_value("x0 / 5 * 2", 4);
    check_value("-x0 + 1", -9);
    check_value("2 * -x0", -20);
    check_value("1 - -x0", 11);
    check_value("--x0", 10);
    check_value("+x0", 10);
    check_value("-(x0 - 1)", -9);
    check_value("1 / -0", -INFINITY);
    check_value(" \tmax (x0 ,\r\n 2 )\r\n", 10);
}

static void comparisons_bind_less_tightly_than_sums(void)
{
    check_value("x0 - 9 < 2", 1);
    check_value("2 > x0 - 9", 1);
    check_value("x0 - (9 < 2)", 10);
    check_value("2 * 5 <= x0", 1);
    check_value("x0>=-1", 1);
    check_value("x0<-1", 0);
    check_value("3 > 2 > 1", 0);
    check_value("2 == 2 == 1", 1);
    check_value("0 == 1 < 0", 1);
    check_value("1 < 2 != 3 >= 4", 1);
    check_value("where(x0 > 5, x0 != 10, 7) + 2", 2);
    check_value("round(x0 / 4)", 2);
}

static void numbers_take_every_decimal_form(void)
{
    check_value("0.1", 0.1);
    check_value(".5", 0.5);
    check_value("5.", 5);
    check_value("007", 7);
    check_value("1e3", 1000);
    check_value("1.25E-2", 1.25E-2);
    check_value("12.5e+1", 125);
    check_value("3.14159265358979323846264338327950288", 3.14159265358979323846);
    check_value("4.9e-324", 4.9e-324);
    check_value("1e99999999999999999999", INFINITY);
    check_value("1e-99999999999999999999", 0);
    check_value("-inf", -INFINITY);
}

static void numbers_ignore_the_locale(void)
{
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip_test("the locale de_DE.UTF-8 is not installed");
        return;
    }
    check_value("max(1.5,2.25)", 2.25);
    setlocale(LC_ALL, "C");
}

static void numbers_ignore_the_rounding_mode(void)
{
    fesetround(FE_DOWNWARD);
    const ops_expr tenth = expression("0.1");
    CHECK(fegetround() == FE_DOWNWARD);
    fesetround(FE_TONEAREST);
    CHECK(value_of(&tenth) == 0.1);
}

static void errors_give_the_column_and_leave_the_expression(void)
{
    check_refusal("", "ops_expr_parse: column 1: expected a value, but the text ends");
    check_refusal("x0 +", "column 5: expected a value");
    check_refusal("x0 x1", "column 4: expected an operator, but found 'x'");
    check_refusal("(x0", "column 4: expected an operator or ')'");
    check_refusal("x0)", "column 3: expected an operator");
    check_refusal("x8", "column 1: unknown name 'x8'");
    check_refusal("2 * p4", "column 5: unknown name 'p4'");
    check_refusal("ReLU(x0)", "functions are in lower case");
    check_refusal("relu x0", "column 6: expected '('");
    check_refusal("relu(x0, 1)", "column 8: relu takes 1 argument");
    check_refusal("clamp(x0, 1)", "column 12: clamp takes 3 arguments");
    check_refusal("relu()", "column 6: expected a value");
    check_refusal("0,5 * x0", "column 2: expected an operator, but found ','");
    check_refusal("0.5f", "column 4: expected an operator, but found 'f'");
    check_refusal("0x10", "column 2");
    check_refusal("1e", "column 3: expected the digits of an exponent");
    check_refusal(".", "column 1: expected a value");
    check_refusal("x0 = 1", "column 4: expected an operator, but found '='");
    check_refusal("x0 => 1", "column 4: expected an operator");
    check_refusal("x0 < = 1", "column 6: expected a value");
    check_refusal("x0 <> 1", "column 5: expected a value");
    check_refusal("!x0", "column 1: expected a value");
    check_refusal("x0 > 0 ? 1 : 2", "column 8: expected an operator, but found '?'");
    check_refusal("where(x0 > 0, 1)", "column 16: where takes 3 arguments");
    check_refusal("x0 ** 2", "column 5: expected a value");
    check_refusal("x0 \xE2\x88\x92 1",
                  "column 4: expected an operator, but found byte 0xe2; expressions are plain ASCII");
}

static const char *repeated(const char *before, int count, const char *middle, const char *after)
{
    static char text[4096];
    char *end = text;
    for (int i = 0; i < count; i++)
        end += sprintf(end, before, 2 * i, 2 * i + 1);
    end += sprintf(end, "%s", middle);
    for (int i = 0; i < count; i++)
        end += sprintf(end, "%s", after);
    return text;
}

static void each_limit_is_reached_and_not_passed(void)
{
    check_value(repeated("1+", 64, "x0", ""), 74);
    check_refusal(repeated("1+", 65, "x0", ""), "more than 64 operations");
    check_value(repeated("1==", 64, "x0", ""), 0);
    check_refusal(repeated("1<", 65, "x0", ""), "more than 64 operations");
    check_value(repeated("1==0<1+1*(", 16, "x0", ")"), 1);
    check_value(repeated("abs(", 16, "x0", ")"), 10);
    check_refusal(repeated("(", 17, "x0", ")"), "column 17: nested more than 16 deep");
    check_value(repeated("-", 1022, "x0", ""), 10);
    check_refusal(repeated(" ", 1023, "x0", ""), "column 1025: more than 1024 characters");
    check_value(repeated("0", 1023, "1", ""), 1);
    check_value(repeated("fma(%d,0,0*%d)+", 21, "x0", ""), 10);
    check_refusal(repeated("fma(%1$d.5,%1$d.25,%2$d)+", 28, "x0", ""), "more than 80 different numbers");
}

static void parameters_are_set_and_copied_with_the_expression(void)
{
    ops_expr expr = expression("p0 * x0 + p3");
    double value;
    const ops_tensor both = ops_vector(&value, OPS_F64, 1);
    CHECK_OK(ops_expr_set(&expr, 0, 2));
    CHECK_ERROR(ops_map(&oracle, both, &expr, &both, 1, 0), OPS_ERR_ARGUMENT, "expr reads p3");
    CHECK_OK(ops_expr_set(&expr, 3, 0.5));
    const ops_expr copy = expr;
    CHECK_OK(ops_expr_set(&expr, 0, -1));
    CHECK(value_of(&expr) == -9.5 && value_of(&copy) == 20.5);
    CHECK_ERROR(ops_expr_set(&expr, 4, 0), OPS_ERR_ARGUMENT, "parameter is 4");
    CHECK_ERROR(ops_expr_set(&expr, -1, 0), OPS_ERR_ARGUMENT, "parameter is -1");
}

static void a_damaged_expression_is_refused(void)
{
    ops_expr expr;
    float value = 1;
    const ops_tensor both = ops_vector(&value, OPS_F32, 1);
    for (int byte = 0; byte <= 0xFF; byte++) {
        memset(&expr, byte, sizeof expr);
        CHECK_ERROR(ops_expr_set(&expr, 0, 1), OPS_ERR_ARGUMENT, "not filled by ops_expr_parse");
    }
    for (size_t bit = 0; bit < 8 * sizeof expr; bit++) {
        expr = expression("x0 + 1");
        expr.opaque[bit / 64] ^= UINT64_C(1) << bit % 64;
        CHECK_ERROR(ops_map(&oracle, both, &expr, &both, 1, 0), OPS_ERR_ARGUMENT, "overwritten");
        expr.opaque[(bit / 64 + 1) % 128] ^= UINT64_C(1) << bit % 64;
        CHECK_ERROR(ops_map(&oracle, both, &expr, &both, 1, 0), OPS_ERR_ARGUMENT, "overwritten");
    }
    CHECK(value == 1);
}

int main(void)
{
    RUN(operators_bind_as_in_c);
    RUN(comparisons_bind_less_tightly_than_sums);
    RUN(numbers_take_every_decimal_form);
    RUN(numbers_ignore_the_locale);
    RUN(numbers_ignore_the_rounding_mode);
    RUN(errors_give_the_column_and_leave_the_expression);
    RUN(each_limit_is_reached_and_not_passed);
    RUN(parameters_are_set_and_copied_with_the_expression);
    RUN(a_damaged_expression_is_refused);
    return finish_tests();
}
