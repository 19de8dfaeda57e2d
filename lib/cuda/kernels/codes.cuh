/* Quantised elements, one at a time. Only the kernels that copy, and those that take anything, have these. */
#pragma once

#include "cuda/kernels/storage.cuh"

#include "formats/formats.h"

enum { BLOCK_WEIGHTS = SHORTEST_BLOCK, BLOCK_SCALE_BYTES = 2 };

template <int DTYPE> constexpr int SCALE_BYTES = DTYPE == OPS_I8 ? 0 : BLOCK_SCALE_BYTES;
template <int DTYPE> constexpr int CODE_BYTES = DTYPE == OPS_Q4_0 ? BLOCK_WEIGHTS / 2 : BLOCK_WEIGHTS;

/* OPS_I8 passes for blocks whose scale is 1 and takes no room. */
template <int DTYPE> DEVICE_FN float block_scale(const char *block)
{
    return DTYPE == OPS_I8 ? 1 : __half2float(*(const __half *)block);
}

/* stride is from one element to the next, or from one block to the next. */
DEVICE_FN float weight_at(const char *line, int64_t stride, int dtype, int64_t k)
{
    if (dtype == OPS_I8)
        return *(const int8_t *)(line + k * stride);
    const char *block = line + k / BLOCK_WEIGHTS * stride;
    return quad_weight(decode_quad(dtype, (const uint8_t *)block, k % BLOCK_WEIGHTS & -4), k & 3);
}

/* As load_raw and store, with OPS_I8. widen takes a type that it does not know for f32. */
template <class real> DEVICE_FN Raw<real> load_any(const char *from, int dtype)
{
    return dtype == OPS_I8 ? __float_as_uint(*(const int8_t *)from) : load_raw<real>(from, dtype);
}

template <class real> DEVICE_FN void store_any(char *to, int dtype, real x)
{
    if (dtype == OPS_I8)
        *(int8_t *)to = isnan(x) ? 0 : (int8_t)fmin(fmax(rint(x), (real)INT8_MIN), (real)INT8_MAX);
    else
        store(to, dtype, x);
}
