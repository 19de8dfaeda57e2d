/* Quantised weights of any format in shared memory, as they lie in global memory: how a segment of a line
 * gets there, and how the decoders of lib/formats read it. */
#pragma once

#include "cuda/product/arguments.h"
#include "cuda/product/kernels/formats.cuh"

DEVICE_FN char *shared_at(uint32_t offset)
{
    extern __shared__ __align__(CHUNK) char shared[];
    return shared + offset;
}

/* ---- Copying ---- */

/* The same as shared_at(0), for the whole warp to make once. The assembler would ask for it at every copy. */
struct CopyTarget {
    const uint32_t start = pinned(shared_address(shared_at(0)));

    DEVICE_FN char *at(uint32_t offset) const
    {
        return shared_pointer(start + offset);
    }
};

static __device__ __noinline__ void copy_last_part(char *shared, const char *global, int bytes)
{
    copy_part(shared, global, bytes);
}

/* One line of the weights, which start on a chunk. */
struct Line {
    const segments &layout;
    const char *weights;
    int64_t start;

    /* How far into its slot a segment lies. */
    DEVICE_FN uint32_t lead(int segment) const
    {
        return ((uint32_t)start + segment * layout.segment) % CHUNK;
    }

    /* By so many neighbouring lanes. A segment has at most MOST_BYTES. */
    template <int LANES, int MOST_BYTES> DEVICE_FN void copy(char *slot, int segment) const
    {
        const uint32_t first = segment * layout.segment;
        const char *const from = weights + start + first - lead(segment);
        const int bytes = lead(segment) + min(layout.segment, layout.line - first);
        const int64_t readable = layout.end - from;
        const int in_chunks = within(0, readable & -CHUNK, bytes), own = threadIdx.x % LANES * CHUNK;
        const char *source = from + own;
        uint32_t target = shared_address(slot) + own;
        settle(source), settle(target); /* or each copy works out its addresses from scratch */
        UNROLL
        for (int at = 0; at < MOST_BYTES + CHUNK; at += LANES * CHUNK) {
            if (at < in_chunks - own)
                copy_chunk<256>(shared_pointer(target) + at, source + at);
        }
        if (in_chunks < bytes && own == 0)
            copy_last_part(slot + in_chunks, from + in_chunks, bytes - in_chunks);
    }
};

/* ---- Reading ---- */

template <int ALIGNED_TO> struct SharedBlock {
    uint32_t start;
};

/* A block on an odd half word is read in whole words all the same, since neighbouring reads then share them.
 */
template <int ALIGNED_TO> DEVICE_FN uint32_t word_at(SharedBlock<ALIGNED_TO> block, unsigned offset)
{
    if constexpr (ALIGNED_TO >= 4) {
        return *(const uint32_t *)(shared_at(block.start / ALIGNED_TO * ALIGNED_TO) + offset);
    } else {
        const uint32_t first = block.start + offset % 4;
        const auto word = [&](unsigned at) {
            return *(const uint32_t *)shared_at(first / 4 * 4 + at / 4 * 4);
        };
        return __funnelshift_r(word(offset), word(offset + 4), 8 * first);
    }
}

template <int ALIGNED_TO> DEVICE_FN uint32_t half_at(SharedBlock<ALIGNED_TO> block, unsigned offset)
{
    if constexpr (ALIGNED_TO >= 4)
        return word_at(block, offset / 4 * 4) >> offset % 4 * 8 & 0xFFFF;
    else
        return *(const uint16_t *)(shared_at(block.start) + offset);
}

template <int ALIGNED_TO> DEVICE_FN float f16_at(SharedBlock<ALIGNED_TO> block, unsigned offset)
{
    return __half2float(__ushort_as_half(half_at(block, offset)));
}

/* Takes the place of a segment, and counts groups from there. */
template <class Format> DEVICE_FN quad decode_in_segment(uint32_t start, unsigned group, unsigned at)
{
    constexpr int ALIGNED_TO = (Format::BYTES | CHUNK) & -(Format::BYTES | CHUNK);
    return Format::decode(SharedBlock<ALIGNED_TO>{start + group / Format::GROUPS * Format::BYTES},
                          group % Format::GROUPS, at);
}
