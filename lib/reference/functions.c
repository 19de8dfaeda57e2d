/* Expressions in double, each function as the manual defines it. */
#include "os/for_size.h"

#include "reference/oracle.h"

#include <math.h>

static double lower(double a, double b)
{
    return isnan(a) || isnan(b) ? NAN : fmin(a, b);
}

static double higher(double a, double b)
{
    return isnan(a) || isnan(b) ? NAN : fmax(a, b);
}

static double logistic(double x)
{
    return x >= 0 ? 1 / (1 + exp(-x)) : exp(x) / (1 + exp(x));
}

static double hard_logistic(double x)
{
    return lower(higher((x + 3) / 6, 0), 1);
}

/* x times a factor that vanishes faster than x grows. */
static double times(double x, double factor)
{
    return isinf(x) && factor == 0 ? 0 : x * factor;
}

static double apply(enum opcode opcode, double x, double y, double z)
{
    const double pi = 3.14159265358979323846;
    switch (opcode) {
    case OP_COPY: return x;
    case OP_NEGATE: return -x;
    case OP_ABS: return fabs(x);
    case OP_SQUARE: return x * x;
    case OP_SQRT: return sqrt(x);
    case OP_RSQRT: return 1 / sqrt(x);
    case OP_FLOOR: return floor(x);
    case OP_CEIL: return ceil(x);
    case OP_ROUND: return nearbyint(x);
    case OP_RELU: return higher(x, 0);
    case OP_HARDSIGMOID: return hard_logistic(x);
    case OP_HARDSWISH: return times(x, hard_logistic(x));
    case OP_EXP: return exp(x);
    case OP_LOG: return log(x);
    case OP_ERF: return erf(x);
    case OP_TANH: return tanh(x);
    case OP_SIGMOID: return logistic(x);
    case OP_SILU: return times(x, logistic(x));
    case OP_GELU: return times(x, erfc(-x / sqrt(2)) / 2);
    case OP_GELU_TANH: return times(x, logistic(2 * sqrt(2 / pi) * (x + 0.044715 * x * x * x)));
    case OP_SOFTPLUS: return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
    case OP_SIN: return sin(x);
    case OP_COS: return cos(x);
    case OP_TAN: return tan(x);
    case OP_ASIN: return asin(x);
    case OP_ACOS: return acos(x);
    case OP_ATAN: return atan(x);
    case OP_SINH: return sinh(x);
    case OP_COSH: return cosh(x);
    case OP_ASINH: return asinh(x);
    case OP_ACOSH: return acosh(x);
    case OP_ATANH: return atanh(x);
    case OP_POW: return isnan(x) || isnan(y) ? NAN : pow(x, y);
    case OP_ADD: return x + y;
    case OP_SUBTRACT: return x - y;
    case OP_MULTIPLY: return x * y;
    case OP_DIVIDE: return x / y;
    case OP_MIN: return lower(x, y);
    case OP_MAX: return higher(x, y);
    case OP_LESS: return x < y;
    case OP_LESS_EQUAL: return x <= y;
    case OP_EQUAL: return x == y;
    case OP_NOT_EQUAL: return x != y;
    case OP_LEAKY_RELU: return x < 0 ? times(x, y) : x;
    case OP_ELU: return x < 0 ? y * expm1(x) : x;
    case OP_SWISH: return times(x, logistic(times(x, y)));
    case OP_CLAMP: return lower(higher(x, y), z);
    case OP_WHERE: return x != 0 ? y : z;
    case OP_FMA: return fma(x, y, z);
    }
    return NAN;
}

/* How many of its arguments an operation compares. Those are first rounded as the call's type would hold
 * them, or an f32 of 0.1 would not equal 0.1. */
static int compared_arguments(int opcode)
{
    return opcode >= OP_LESS && opcode <= OP_NOT_EQUAL ? 2 : opcode == OP_WHERE;
}

double opsi_oracle_evaluate(const struct program *program, const double input[MAX_INPUTS], bool is_f64)
{
    double temporary[MAX_TEMPORARIES] = {0}, result = input[0];
    for (int step = 0; step < program->length; step++) {
        const struct instruction *const instruction = &program->code[step];
        double argument[3];
        for (int i = 0; i < 3; i++) {
            const int slot = instruction->source[i];
            argument[i] = slot < FIRST_TEMPORARY  ? input[slot]
                          : slot < FIRST_CONSTANT ? temporary[slot - FIRST_TEMPORARY]
                                                  : program->constant[slot - FIRST_CONSTANT];
            if (!is_f64 && i < compared_arguments(instruction->opcode))
                argument[i] = (float)argument[i];
        }
        result = apply(instruction->opcode, argument[0], argument[1], argument[2]);
        temporary[instruction->target - FIRST_TEMPORARY] = result;
    }
    return result;
}
