/* A lane's 256 neighbouring weights of one column, in registers. Every place in them is a constant, so that a
 * decoder comes down to its shifts and masks. */
#pragma once

#include "cuda/product/kernels/activations.cuh"
#include "cuda/product/kernels/formats.cuh"

struct HeldBlock {
    const uint32_t *words;
    unsigned start;
};

DEVICE_FN uint32_t word_at(HeldBlock block, unsigned offset)
{
    const unsigned at = block.start + offset;
    return at % 4 == 0 ? block.words[at / 4]
                       : __funnelshift_r(block.words[at / 4], block.words[at / 4 + 1], 16);
}

DEVICE_FN uint32_t half_at(HeldBlock block, unsigned offset)
{
    const unsigned at = block.start + offset;
    return block.words[at / 4] >> at % 4 * 8 & 0xFFFF;
}

DEVICE_FN float f16_at(HeldBlock block, unsigned offset)
{
    const unsigned at = block.start + offset;
    const __half2 both = *(const __half2 *)&block.words[at / 4];
    return at % 4 == 0 ? __low2float(both) : __high2float(both);
}

template <class Format> class Unit
{
    static constexpr int WORDS = (UNIT_GROUPS / Format::GROUPS * Format::BYTES + 3) / 4;
    static_assert(Format::BYTES <= Format::GROUPS * MOST_GROUP_BYTES, "segments are copied whole");
    uint32_t word[WORDS];

    /* The products of a span are summed exactly, in the low bits of a float. */
    DEVICE_FN static float dot(const quad (&weights)[GROUP_QUADS], const QuantisedGroup &x)
    {
        float total = -0.0F;
        UNROLL
        for (int first = 0; first < GROUP_QUADS; first += Format::SPAN / 4) {
            const float sum = Format::SPAN == GROUP ? x.sum : x.half_sum[first / (GROUP_QUADS / 2)];
            int bits = __float_as_int(ROUNDER);
            UNROLL
            for (int i = first; i < first + Format::SPAN / 4; i++)
                bits = __dp4a((int)weights[i].codes, (int)x.quads[i], bits);
            const float offset = Format::ZERO == 0 ? ROUNDER : fmaf(Format::ZERO, sum, ROUNDER);
            total = fmaf(weights[first].scale, __int_as_float(bits) - offset, total);
            if (Format::HAS_MINIMUM)
                total = fmaf(weights[first].minimum, sum, total);
        }
        return total;
    }

  public:
    static constexpr int BYTES = UNIT_GROUPS / Format::GROUPS * Format::BYTES;

    /* These two take a place in shared memory. */
    DEVICE_FN void load_chunks(uint32_t start)
    {
        UNROLL
        for (int i = 0; i < BYTES / CHUNK; i++) {
            const uint4 chunk = ((const uint4 *)shared_at(start))[i];
            memcpy(word + 4 * i, &chunk, CHUNK);
        }
    }

    DEVICE_FN void load_shifted(uint32_t start)
    {
        const uint32_t *const from = (const uint32_t *)shared_at(start / 4 * 4);
        UNROLL
        for (int i = 0; i < WORDS; i++)
            word[i] = __funnelshift_r(from[i], from[i + 1], 8 * start);
    }

    /* row(i) is this unit of a's row i. Past the first so many groups, both factors may hold anything. */
    template <int ROWS, class Row> DEVICE_FN void multiply(float (&sum)[ROWS], Row row, int groups) const
    {
        UNROLL
        for (int group = 0; group < UNIT_GROUPS; group++) {
            const int block = group / Format::GROUPS;
            quad weights[GROUP_QUADS];
            UNROLL
            for (int i = 0; i < GROUP_QUADS; i++)
                weights[i] = Format::decode(HeldBlock{word, (unsigned)block * Format::BYTES},
                                            group % Format::GROUPS, 4 * i);
            UNROLL
            for (int i = 0; i < ROWS; i++) {
                const QuantisedGroup x = row(i).group[group];
                const float next = fmaf(dot(weights, x), x.scale, sum[i]);
                sum[i] = block * Format::GROUPS < groups ? next : sum[i];
            }
        }
    }
};
