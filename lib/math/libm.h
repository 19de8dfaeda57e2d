/* The transcendental expression functions in double, from the C library, on the CPU and the GPU.
 * The includer defines VECTOR_FN. */
#ifndef OPS_MATH_LIBM_H
#define OPS_MATH_LIBM_H

#include "dispatch/core/program.h"

#include <math.h>

VECTOR_FN double libm_sigmoid(double x)
{
    const double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

VECTOR_FN double libm_gated(double x, double gate)
{
    return gate == 0 ? 0 : x * gate;
}

VECTOR_FN double libm_function(int opcode, double x, double y)
{
    switch (opcode) {
    case OP_EXP: return exp(x);
    case OP_LOG: return log(x);
    case OP_ERF: return erf(x);
    case OP_TANH: return tanh(x);
    case OP_SIGMOID: return libm_sigmoid(x);
    case OP_SILU: return libm_gated(x, libm_sigmoid(x));
    case OP_GELU: return libm_gated(x, 0.5 * erfc(x * -0.70710678118654752));
    case OP_GELU_TANH: return libm_gated(x, libm_sigmoid(1.5957691216057308 * x * (1 + 0.044715 * x * x)));
    case OP_SOFTPLUS: return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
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
    case OP_ELU: return x < 0 ? y * expm1(x) : x;
    case OP_SWISH: return libm_gated(x, libm_sigmoid(libm_gated(x, y)));
    default: return isnan(x) || isnan(y) ? x + y : pow(x, y); /* C's pow(1, NaN) and pow(NaN, 0) are 1 */
    }
}

#endif
