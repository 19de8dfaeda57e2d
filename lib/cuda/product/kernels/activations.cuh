/* A row of activations in int8, in shared memory, with a scale for each group. */
#pragma once

#include "cuda/product/kernels/segments.cuh"

struct alignas(CHUNK) QuantisedGroup {
    uint32_t quads[GROUP_QUADS];
    float scale;
    float sum, half_sum[2]; /* of the codes, for the weights' zero or minimum */
};

struct QuantisedUnit {
    QuantisedGroup group[UNIT_GROUPS];
    uint4 padding; /* puts neighbours in other banks */
};
static_assert(sizeof(QuantisedUnit) == QUANTISED_UNIT_BYTES, "the host makes room");

constexpr int QUANTISED_PER_LANE = UNIT / WARP;

/* The whole warp calls this, four lanes to a group. A group that is not finite gets a scale of NaN. */
DEVICE_FN void quantise(QuantisedUnit &unit, const float (&x)[QUANTISED_PER_LANE])
{
    uint32_t bits = 0; /* in this form a NaN is the largest */
    UNROLL
    for (const float value : x)
        bits = max(bits, __float_as_uint(fabsf(value)));
    bits = max(bits, __shfl_xor_sync(~0U, bits, 1));
    const float largest = __uint_as_float(max(bits, __shfl_xor_sync(~0U, bits, 2)));
    const float lift = largest < 1 ? 0x1p32F : 0x1p-32F; /* keeps the inverse in range */
    const float inverse = largest == 0 ? 0 : __fdividef(INT8_MAX, largest * lift);
    const auto code = [&](int i) { return __float_as_uint(fmaf(x[i] * lift, inverse, ROUNDER)); };
    const auto quad = [&](int i) {
        return __byte_perm(__byte_perm(code(i), code(i + 1), 0x40),
                           __byte_perm(code(i + 2), code(i + 3), 0x40), 0x5410);
    };
    const uint2 own = {quad(0), quad(4)};
    const int sum = __dp4a((int)own.x, 0x01010101, __dp4a((int)own.y, 0x01010101, 0));
    const float half = sum + __shfl_xor_sync(~0U, sum, 1), other_half = __shfl_xor_sync(~0U, half, 2);

    QuantisedGroup &group = unit.group[lane_index() / 4];
    ((uint2 *)group.quads)[lane_index() % 4] = own;
    if (lane_index() % 4 == 0)
        *(float4 *)&group.scale = {isfinite(largest) ? largest * (1.0F / INT8_MAX) : NAN, half + other_half,
                                   half, other_half};
}
