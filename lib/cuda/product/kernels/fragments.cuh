/* The ways in which a warp multiplies a group of quantised weights by 16-bit activations, on tensor cores.
 *
 * The weights are decoded straight into the instruction's 16-row side. The order of k within a sum is free,
 * so a lane's part of an instruction is one quad, and the four activations that go with it. */
#pragma once

#include "cuda/product/kernels/code_pairs.cuh"
#include "cuda/product/kernels/segments.cuh"

/* A lane has a quad from each half of the group, in every eighth column. */
constexpr int LANE_COLUMNS = WARP_COLUMNS / 8, WARP_TILES = WARP_COLUMNS / 16;

/* Where a lane's are in shared memory. */
struct Operands {
    int dtype;
    uint32_t first_column, column_step, activations;

    /* For rows 8 band to 8 band + 7. */
    DEVICE_FN uint2 x(int band, unsigned group, int half) const
    {
        const uint32_t own =
            activations + lane_index() / 4 * STAGE_PITCH + 2 * (group * GROUP + lane_index() % 4 * 4);
        return *(const uint2 *)(shared_at(own) + band * 8 * STAGE_PITCH + half * 2 * HALF_GROUP);
    }

    /* Calls visit(column, half, quad). Four lanes have the same four columns, so where scales take some
     * decoding, each does one column's for all. */
    template <class Format, class Visit> DEVICE_FN void each_quad(unsigned group, Visit visit) const
    {
        const unsigned own = threadIdx.x % 4;
        UNROLL
        for (int column = 0; column < LANE_COLUMNS; column++) {
            quad shared_out;
            UNROLL
            for (int half = 0; half < 2; half++) {
                quad decoded = decode_in_segment<Format>(first_column + column * column_step, group,
                                                         half * HALF_GROUP | own * 4);
                if (Format::GROUPS > 1 && half * HALF_GROUP % Format::SPAN == 0) {
                    shared_out =
                        decode_in_segment<Format>(first_column + own * column_step, group, half * HALF_GROUP);
                    shared_out.scale = __shfl_sync(~0U, shared_out.scale, column, 4);
                    if (Format::HAS_MINIMUM)
                        shared_out.minimum = __shfl_sync(~0U, shared_out.minimum, column, 4);
                }
                visit(column, half,
                      Format::GROUPS > 1 ? quad_of(decoded.codes, shared_out.scale, shared_out.minimum)
                                         : decoded);
            }
        }
    }
};

template <int HALF, int ROWS, bool SCALES_SUMS> struct Fragments {
    using Pairs = CodePairs<HALF, SCALES_SUMS>;
    float sum[ROWS / 8][WARP_TILES][4] = {};

    template <class Format> DEVICE_FN static uint2 widened(uint32_t codes)
    {
        if constexpr (Format::IS_SIGNED)
            return {Pairs::of_signed(codes, 0), Pairs::of_signed(codes, 1)};
        else
            return {Pairs::of(codes, 0, Format::ZERO), Pairs::of(codes, 1, Format::ZERO)};
    }

    DEVICE_FN static void multiply(float (&to)[4], uint2 top, uint2 bottom, uint2 x)
    {
        multiply_matrices<HALF>(to, {top.x, bottom.x, top.y, bottom.y}, x.x, x.y);
    }
};

/* Makes the weights in 16 bits. That rounds twice, which is no more than rounding both factors would. */
template <int HALF, int ROWS> struct RoundingWarp : Fragments<HALF, ROWS, false> {
    using Base = Fragments<HALF, ROWS, false>;

    DEVICE_FN static uint32_t twice(float x)
    {
        return Pack<HALF, 2>::of((const float[]){x, x}).word[0];
    }

    DEVICE_FN void accumulate(const Operands &operands, unsigned group)
    {
        uint2 weights[LANE_COLUMNS][2];
        with_format(operands.dtype, [&](auto format) {
            using Format = decltype(format);
            operands.each_quad<Format>(group, [&](int column, int half, const quad &quad) {
                const uint2 codes = Base::template widened<Format>(quad.codes);
                const uint32_t scale = twice(quad.scale),
                               minimum = Format::HAS_MINIMUM ? twice(quad.minimum) : 0;
                weights[column][half] = {multiply_add_pairs<HALF>(codes.x, scale, minimum),
                                         multiply_add_pairs<HALF>(codes.y, scale, minimum)};
            });
        });
        UNROLL
        for (int i = 0; i < 2 * ROWS / 8; i++) {
            const int half = i / (ROWS / 8), band = i % (ROWS / 8);
            const uint2 x = operands.x(band, group, half);
            UNROLL
            for (int tile = 0; tile < WARP_TILES; tile++)
                Base::multiply(this->sum[band][tile], weights[2 * tile][half], weights[2 * tile + 1][half],
                               x);
        }
    }
};

/* Rounds no operand. Codes are exact in 16 bits; the products of a span are summed as they are, and then
 * scaled in f32. A minimum multiplies the sum of the activations, which a row of ones gives. */
template <int HALF, int ROWS> class ExactWarp : public Fragments<HALF, ROWS, true>
{
    using Base = Fragments<HALF, ROWS, true>;
    static constexpr uint32_t ONES = Base::Pairs::ONES;

    struct Weights {
        uint2 codes[LANE_COLUMNS][2];
        float scale[LANE_COLUMNS][2], minimum[LANE_COLUMNS][2];
    };

    template <int SPAN, bool HAS_MINIMUM>
    DEVICE_FN void multiply(const Weights &w, const Operands &operands, unsigned group)
    {
        constexpr int HALVES = SPAN / HALF_GROUP;
        UNROLL
        for (int i = 0; i < 2 * ROWS / 8; i += HALVES) {
            const int band = i / 2, first = i % 2;
            float unscaled[WARP_TILES][4] = {}, of_ones[4] = {};
            UNROLL
            for (int half = first; half < first + HALVES; half++) {
                const uint2 x = operands.x(band, group, half);
                UNROLL
                for (int tile = 0; tile < WARP_TILES; tile++)
                    Base::multiply(unscaled[tile], w.codes[2 * tile][half], w.codes[2 * tile + 1][half], x);
                if (HAS_MINIMUM)
                    Base::multiply(of_ones, {ONES, ONES}, {ONES, ONES}, x);
            }
            UNROLL
            for (int e = 0; e < WARP_TILES * 4; e++) {
                float &sum = this->sum[band][e / 4][e % 4];
                sum = fmaf(w.scale[e / 2][first], unscaled[e / 4][e % 4], sum);
                if (HAS_MINIMUM)
                    sum = fmaf(w.minimum[e / 2][first], of_ones[e % 2], sum);
            }
        }
    }

  public:
    DEVICE_FN void accumulate(const Operands &operands, unsigned group)
    {
        with_format(operands.dtype, [&](auto format) {
            using Format = decltype(format);
            Weights w;
            operands.each_quad<Format>(group, [&](int column, int half, const quad &quad) {
                w.codes[column][half] = Base::template widened<Format>(quad.codes);
                w.scale[column][half] = quad.scale, w.minimum[column][half] = quad.minimum;
            });
            multiply<Format::SPAN, Format::HAS_MINIMUM>(w, operands, group);
        });
    }
};
