/* The expression functions: the definitions in lib/math, over a vocabulary that is one lane wide. */
#pragma once

#include "cuda/kernels/machine.cuh"

#include <math.h>

#define VECTOR_FN static DEVICE_FN

#include "math/libm.h"

template <class real> struct Piecewise {
    using vec = real;
    using vmask = bool;

    /* clang-format off */
    VECTOR_FN vec v_set(real x) { return x; }
    VECTOR_FN vec v_fma(vec a, vec b, vec c) { return fma(a, b, c); }
    VECTOR_FN vec v_abs(vec x) { return fabs(x); }
    VECTOR_FN vec v_min(vec a, vec b) { return a < b ? a : b; }
    VECTOR_FN vec v_max(vec a, vec b) { return a > b ? a : b; }
    VECTOR_FN vmask v_less(vec a, vec b) { return a < b; }
    VECTOR_FN vmask v_equal(vec a, vec b) { return a == b; }
    VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return mask ? yes : no; }
    /* clang-format on */

#include "math/piecewise.h"
};

struct Fitted : Piecewise<float> {
    using vbits = uint32_t;

    /* clang-format off */
    VECTOR_FN vbits v_bits(vec x) { return __float_as_uint(x); }
    VECTOR_FN vec v_from_bits(vbits x) { return __uint_as_float(x); }
    /* clang-format on */

#pragma nv_diag_suppress 1675 /* GCC's unroll pragma; nvcc unrolls that loop unasked */
#include "math/f32.h"
#pragma nv_diag_default 1675

    /* The special-function unit does this in a third of the instructions of math_sigmoid, which is what lets
     * a gated 16-bit map keep up with memory. It too gives 0 where the result would be subnormal. */
    VECTOR_FN vec quick_sigmoid(vec x)
    {
        vec result;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + expf(-x)));
        return result;
    }

    VECTOR_FN vec quick_swish(vec x, vec beta)
    {
        return math_gated(x, quick_sigmoid(math_gated(x, beta)));
    }

    VECTOR_FN vec quick_gelu_tanh(vec x)
    {
        return math_gated(x, quick_sigmoid(x * fmaf(x * x, 0.0713548163F, 1.59576912F)));
    }

    VECTOR_FN vec quick_silu(vec x)
    {
        return math_gated(x, quick_sigmoid(x));
    }
};

/* One copy in each kernel that has it: it is larger than the rest of most of them. */
static __device__ __noinline__ double call_libm(int opcode, double x, double y)
{
    return libm_function(opcode, x, y);
}
