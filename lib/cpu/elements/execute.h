/* One instruction of a program, over an array of reals.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/storage.h"
#include "math/libm.h"
#include "math/piecewise.h"
#if REAL_BITS == 32
#include "math/f32.h"
#endif
#if REAL_BITS == 32 && !defined(SCALAR) && !defined(WITHOUT_DOUBLE)
#include "cpu/elements/circular.h"
#endif

/* An array, or with a mask of 0 a single vector that stands for all of one. */
struct source {
    const real *data;
    ptrdiff_t mask;
};

#define A v_load(a.data + (i & a.mask))
#define B v_load(b.data + (i & b.mask))
#define C v_load(c.data + (i & c.mask))
#define EACH(value)                              \
    for (ptrdiff_t i = 0; i < count; i += LANES) \
    v_store(to + i, (prefetch_beside(ahead, i), value))

VECTOR_FN void prefetch_beside(uintptr_t ahead, ptrdiff_t element)
{
    if (LANES > 1)
        __builtin_prefetch((const void *)(ahead + (uintptr_t)element * sizeof(real)));
}

#if REAL_BITS == 32
/* The bits of math_exp. A product that underflows takes a processor many times as long, as in a masked
 * softmax. */
VECTOR_FN vec exp_without_underflow(vec x)
{
    if (LANES > 1 && v_all(v_less(v_abs(x), v_set(87))))
        return exp_normal(x);
    const vmask vanishes = v_less(x, v_set(-104));
    return v_select(vanishes, v_set(0), math_exp(v_select(vanishes, v_set(0), x)));
}
#endif

VECTOR_FN vec multiplied_out(vec x, real power)
{
    const vec square = x * x;
    if (power == 2)
        return square;
    return power == 3 ? square * x : square * square;
}

/* Works in whole vectors. `to` may be one of the sources. As much is prefetched, from `ahead` on. */
static void execute(int opcode, real *to, const struct source source[3], ptrdiff_t count, uintptr_t ahead)
{
    const struct source a = source[0], b = source[1], c = source[2];
    switch (opcode) {
    case OP_COPY: EACH(A); break;
    case OP_NEGATE: EACH(-A); break;
    case OP_ABS: EACH(v_abs(A)); break;
    case OP_SQUARE: EACH(A * A); break;
    case OP_SQRT: EACH(v_sqrt(A)); break;
    case OP_RSQRT: EACH(v_set(1) / v_sqrt(A)); break;
    case OP_FLOOR: EACH(v_floor(A)); break;
    case OP_CEIL: EACH(v_ceil(A)); break;
    case OP_ROUND: EACH(v_round(A)); break;
    case OP_RELU: EACH(math_relu(A)); break;
    case OP_HARDSIGMOID: EACH(math_hardsigmoid(A)); break;
    case OP_HARDSWISH: EACH(math_hardswish(A)); break;
    case OP_ADD: EACH(A + B); break;
    case OP_SUBTRACT: EACH(A - B); break;
    case OP_MULTIPLY: EACH(A * B); break;
    case OP_DIVIDE: EACH(A / B); break;
    case OP_MIN: EACH(math_min(A, B)); break;
    case OP_MAX: EACH(math_max(A, B)); break;
    case OP_LESS: EACH(math_less(A, B)); break;
    case OP_LESS_EQUAL: EACH(math_less_equal(A, B)); break;
    case OP_EQUAL: EACH(math_equal(A, B)); break;
    case OP_NOT_EQUAL: EACH(math_not_equal(A, B)); break;
    case OP_LEAKY_RELU: EACH(math_leaky_relu(A, B)); break;
    case OP_CLAMP: EACH(math_clamp(A, B, C)); break;
    case OP_WHERE: EACH(math_where(A, B, C)); break;
    case OP_FMA: EACH(v_fma(A, B, C)); break;
#if REAL_BITS == 32
    case OP_EXP: EACH(exp_without_underflow(A)); break;
    case OP_LOG: EACH(math_log(A)); break;
    case OP_ERF: EACH(math_erf(A)); break;
    case OP_TANH: EACH(math_tanh(A)); break;
    case OP_SIGMOID: EACH(math_sigmoid(A)); break;
    case OP_SILU: EACH(math_silu(A)); break;
    case OP_GELU: EACH(math_gelu(A)); break;
    case OP_GELU_TANH: EACH(math_gelu_tanh(A)); break;
    case OP_SOFTPLUS: EACH(math_softplus(A)); break;
    case OP_ELU: EACH(math_elu(A, B)); break;
    case OP_SWISH: EACH(math_swish(A, B)); break;
#endif
#if REAL_BITS == 32 && !defined(SCALAR) && !defined(WITHOUT_DOUBLE)
    case OP_SIN:
    case OP_COS:
    case OP_TAN: EACH(circular(opcode, A)); break;
#endif
    default:
#ifndef WITHOUT_DOUBLE
        if (opcode == OP_POW && b.mask == 0 && is_small_power(*b.data)) {
            const real power = *b.data;
            EACH(multiplied_out(A, power));
            break;
        }
        for (ptrdiff_t i = 0; i < count; i++)
            to[i] = (real)libm_function(opcode, a.data[i & a.mask], b.data[i & b.mask]);
#endif
        break;
    }
}

#undef A
#undef B
#undef C
#undef EACH
