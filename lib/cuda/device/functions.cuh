/* The expression functions: the definitions in lib/math, over a vocabulary that is one lane wide. */
#pragma once

#include "cuda/device/machine.cuh"

#include <math.h>
#include <type_traits>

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

    VECTOR_FN vec math_rsqrt(vec x)
    {
        return 1 / sqrt(x);
    }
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
};

/* Replaces some of those by what the GPU does faster, as accurately but not to the same bits. */
struct Quick : Fitted {
#if __CUDA_ARCH__ >= 800
    /* One instruction each, instead of four. They differ from the shared ones only in putting -0 below 0. */
    VECTOR_FN vec math_min(vec a, vec b)
    {
        asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    }

    VECTOR_FN vec math_max(vec a, vec b)
    {
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    }

    VECTOR_FN vec math_relu(vec x)
    {
        return math_max(x, 0);
    }

    VECTOR_FN vec math_clamp(vec x, vec low, vec high)
    {
        return math_min(math_max(x, low), high);
    }
#endif

    /* The special-function unit does this in a third of the instructions, which is what lets
     * a gated 16-bit map keep up with memory. It too gives 0 where the result would be subnormal. */
    VECTOR_FN vec math_sigmoid(vec x)
    {
        vec result;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + expf(-x)));
        return result;
    }

    VECTOR_FN vec math_swish(vec x, vec beta)
    {
        return math_gated(x, math_sigmoid(math_gated(x, beta)));
    }

    VECTOR_FN vec math_gelu_tanh(vec x)
    {
        return math_gated(x, math_sigmoid(x * fmaf(x * x, 0.0713548163F, 1.59576912F)));
    }

    VECTOR_FN vec math_exp(vec x)
    {
        return expf(x);
    }

    VECTOR_FN vec math_rsqrt(vec x)
    {
        return rsqrtf(x);
    }

    VECTOR_FN vec math_tanh(vec x)
    {
        return tanhf(x);
    }

    VECTOR_FN vec math_silu(vec x)
    {
        return math_gated(x, math_sigmoid(x));
    }
};

/* The functions that a kernel has. Those of EXACT give the CPU's bits; EVERY adds libm's to them. */
enum Repertoire { QUICK, EXACT, EVERY };

template <Repertoire HAS> using Functions = std::conditional_t<HAS == QUICK, Quick, Fitted>;

/* One copy in each kernel that has it: it is larger than the rest of most of them. */
static __device__ __noinline__ double call_libm(int opcode, double x, double y)
{
    return libm_function(opcode, x, y);
}
