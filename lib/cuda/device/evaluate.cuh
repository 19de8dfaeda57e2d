/* Runs a script on N elements at once. All threads take the same branches, so a step costs one jump. */
#pragma once

#include "cuda/device/functions.cuh"

#define EACH(value)             \
    UNROLL                      \
    for (int i = 0; i < N; i++) \
        x[i] = (value);         \
    return

/* Short of EVERY, the host keeps OP_SIN to OP_POW away. */
template <Repertoire HAS, class real, int N>
DEVICE_FN void apply(int opcode, real (&x)[N], const real (&y)[N], const real (&z)[N])
{
    using P = std::conditional_t<sizeof(real) == 4, Functions<HAS>, Piecewise<real>>;
    /* Most steps are one of these, and a test is quicker than a jump through a table. */
    if (opcode == OP_ADD) {
        EACH(x[i] + y[i]);
    }
    if (opcode == OP_MULTIPLY) {
        EACH(x[i] * y[i]);
    }
    if constexpr (sizeof(real) == 4) {
        switch (opcode) {
        case OP_EXP: EACH(P::math_exp(x[i]));
        case OP_LOG: EACH(P::math_log(x[i]));
        case OP_ERF: EACH(P::math_erf(x[i]));
        case OP_TANH: EACH(P::math_tanh(x[i]));
        case OP_SIGMOID: EACH(P::math_sigmoid(x[i]));
        case OP_SILU: EACH(P::math_silu(x[i]));
        case OP_GELU: EACH(P::math_gelu(x[i]));
        case OP_GELU_TANH: EACH(P::math_gelu_tanh(x[i]));
        case OP_SOFTPLUS: EACH(P::math_softplus(x[i]));
        case OP_ELU: EACH(P::math_elu(x[i], y[i]));
        case OP_SWISH: EACH(P::math_swish(x[i], y[i]));
        }
    }
    switch (opcode) {
    case OP_COPY: return;
    case OP_NEGATE: EACH(-x[i]);
    case OP_ABS: EACH(fabs(x[i]));
    case OP_SQUARE: EACH(x[i] * x[i]);
    case OP_SQRT: EACH(sqrt(x[i]));
    case OP_RSQRT: EACH(P::math_rsqrt(x[i]));
    case OP_FLOOR: EACH(floor(x[i]));
    case OP_CEIL: EACH(ceil(x[i]));
    case OP_ROUND: EACH(rint(x[i]));
    case OP_RELU: EACH(P::math_relu(x[i]));
    case OP_HARDSIGMOID: EACH(P::math_hardsigmoid(x[i]));
    case OP_HARDSWISH: EACH(P::math_hardswish(x[i]));
    case OP_SUBTRACT: EACH(x[i] - y[i]);
    case OP_SUBTRACT_FROM: EACH(y[i] - x[i]);
    case OP_DIVIDE: EACH(x[i] / y[i]);
    case OP_MIN: EACH(P::math_min(x[i], y[i]));
    case OP_MAX: EACH(P::math_max(x[i], y[i]));
    case OP_LESS: EACH(P::math_less(x[i], y[i]));
    case OP_LESS_EQUAL: EACH(P::math_less_equal(x[i], y[i]));
    case OP_EQUAL: EACH(P::math_equal(x[i], y[i]));
    case OP_NOT_EQUAL: EACH(P::math_not_equal(x[i], y[i]));
    case OP_LEAKY_RELU: EACH(P::math_leaky_relu(x[i], y[i]));
    case OP_CLAMP: EACH(P::math_clamp(x[i], y[i], z[i]));
    case OP_WHERE: EACH(P::math_where(x[i], y[i], z[i]));
    case OP_FMA: EACH(fma(x[i], y[i], z[i]));
    }
    if constexpr (HAS == EVERY) {
        EACH((real)call_libm(opcode, x[i], opcode >= OP_FIRST_BINARY ? y[i] : 0));
    }
}

#undef EACH

template <class real, int N, class Script, class Slots>
DEVICE_FN void fetch(const Script &code, const Slots &slots, int slot, const real (&accumulator)[N],
                     real (&to)[N])
{
    if (slot < CONSTANT_SLOT) {
        slots.fetch(slot, to);
    } else if (slot == ACCUMULATOR) {
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = accumulator[i];
    } else {
        real constant;
        if constexpr (sizeof(real) == 4)
            constant = code.constant.f32[slot - CONSTANT_SLOT];
        else
            constant = code.constant.f64[slot - CONSTANT_SLOT];
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = constant;
    }
}

/* x is the accumulator. Slots says where inputs and temporaries live: it has fetch(slot, to), save(slot,
 * from). */
template <Repertoire HAS, class real, int N, class Script, class Slots>
DEVICE_FN void evaluate(const Script &code, const Slots &slots, real (&x)[N])
{
#pragma unroll 1
    for (int at = 0; at < code.length; at++) {
        uint32_t word = *(const uint32_t *)&code.step[at];
        asm("" : "+r"(word)); /* one load, not one for each field */
        step now;
        memcpy(&now, &word, sizeof now);
        real y[N], z[N];
        if (now.opcode >= OP_FIRST_BINARY) {
            fetch(code, slots, now.second, x, y);
            if (now.opcode >= OP_FIRST_TERNARY && now.opcode != OP_SUBTRACT_FROM)
                fetch(code, slots, now.third, x, z);
        }
        if (now.first != ACCUMULATOR)
            fetch(code, slots, now.first, x, x);
        apply<HAS>(now.opcode, x, y, z);
        if (now.target != 0)
            slots.save(now.target, x);
    }
}

/* Temporaries in local memory, which most scripts never touch. */
template <class real, int N> struct Temporaries {
    real value[SCRIPT_TEMPORARIES][N];

    DEVICE_FN void fetch(int index, real (&to)[N]) const
    {
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = value[index][i];
    }

    DEVICE_FN void save(int index, const real (&from)[N])
    {
        UNROLL
        for (int i = 0; i < N; i++)
            value[index][i] = from[i];
    }
};
