/* Brings LINES lines of a factor to shared memory, DEPTH of k at a time, with a team of THREADS.
 *
 * A panel is a stack of contiguous segments, in the orientation that the factor came in. Each segment is
 * padded by a chunk, so that neighbouring segments start in different banks. DTYPE is the panel's type; with
 * DECODES, that is f32 and the factor may be quantised. */
#pragma once

#include "cuda/device/codes.cuh"
#include "cuda/product/arguments.h"

template <int DTYPE, int LINES, int DEPTH, bool IS_ACROSS> struct PanelLayout {
    static constexpr bool ACROSS = IS_ACROSS;
    static constexpr int SEGMENT = ACROSS ? LINES : DEPTH, PITCH = SEGMENT * SIZE<DTYPE> + CHUNK;

    DEVICE_FN static int offset(int line, int k)
    {
        return ACROSS ? k * PITCH + line * SIZE<DTYPE> : line * PITCH + k * SIZE<DTYPE>;
    }
};

template <int DTYPE, int LINES, int DEPTH, int THREADS, bool DECODES = false> class Panel
{
    static constexpr int BYTES = SIZE<DTYPE>;
    static constexpr int COPIES = (LINES * DEPTH * BYTES / CHUNK + THREADS - 1) / THREADS; /* per thread */
    const factor &source;
    const int lines;
    const bool across;

    /* This thread's first chunk of the first panel, and the steps to its others and to later panels. */
    const char *from;
    int64_t from_step, k_step;
    uint32_t to, to_step;
    int copies; /* negative if the factor does not come in whole chunks */

    DEVICE_FN int segment_length() const
    {
        return across ? LINES : DEPTH;
    }

    DEVICE_FN int pitch() const
    {
        return segment_length() * BYTES + CHUNK;
    }

    DEVICE_FN int64_t segment_stride() const
    {
        return source.view.stride[across ? ALONG_K : NEXT_LINE];
    }

    /* Where this thread starts when the team takes pieces of the given size in turn. */
    DEVICE_FN int first_segment(int bytes) const
    {
        return threadIdx.x % THREADS * bytes / (unsigned)(segment_length() * BYTES);
    }

    DEVICE_FN int first_byte(int bytes) const
    {
        return threadIdx.x % THREADS * bytes % (unsigned)(segment_length() * BYTES);
    }

    /* The last panel, or every one whose lines end inside a chunk. */
    DEVICE_FN void copy_ragged(uint32_t stage, const char *chunk, int depth) const
    {
        /* Not clamped to a chunk: for sm_90, ptxas 13.0 gets max(0, min(bytes, 16)) == 16 wrong. */
        const int bytes = (across ? lines : depth) * BYTES - first_byte(CHUNK);
#pragma unroll 1
        for (int segment = first_segment(CHUNK); segment < (across ? DEPTH : lines);
             segment += THREADS * CHUNK / BYTES / segment_length()) {
            const int present = across && segment >= depth ? 0 : bytes;
            if (present >= CHUNK)
                copy_chunk(shared_pointer(stage + to), chunk);
            else
                copy_part(shared_pointer(stage + to), chunk, present);
            stage += to_step;
            chunk += from_step;
        }
    }

    DEVICE_FN const char *corner_of(const char *chunk) const
    {
        return chunk - first_segment(CHUNK) * segment_stride() - first_byte(CHUNK);
    }

    DEVICE_FN char *panel_in(uint32_t stage) const
    {
        return shared_pointer(stage + to - first_segment(CHUNK) * pitch() - first_byte(CHUNK));
    }

    /* The way that every block format has. Blocks lie along k, so the panel does. */
    template <class Format> DEVICE_FN void decode(uint32_t stage, int64_t k, int depth) const
    {
        constexpr int QUADS = DEPTH / 4; /* in a line, of which a thread always has the same */
        static_assert(THREADS % QUADS == 0, "the team takes whole lines");
        const int at = threadIdx.x % QUADS * 4;
        const uint64_t weight = k + min(at, depth - 4);
        const char *const block = corner_of(from) + weight / Format::LENGTH * Format::BYTES;
#pragma unroll 4
        for (int line = threadIdx.x % THREADS / QUADS; line < lines; line += THREADS / QUADS) {
            float x[4];
            weights_of(decode_quad(Format::DTYPE,
                                   (const uint8_t *)block + line * source.view.stride[NEXT_LINE],
                                   weight % Format::LENGTH),
                       x);
            *(float4 *)(panel_in(stage) + PanelLayout<DTYPE, LINES, DEPTH, false>::offset(line, at)) =
                at < depth ? float4{x[0], x[1], x[2], x[3]} : float4{};
        }
    }

    DEVICE_FN bool try_to_decode(uint32_t stage, int64_t k, int depth) const
    {
        if constexpr (DECODES)
            return with_block_type(source.view.dtype,
                                   [&](auto format) { decode<decltype(format)>(stage, k, depth); });
        else
            return false;
    }

    /* For any strides and alignment. A thread goes down the segments at one place in them, and then at the
     * next. Only an f32 panel can have a source of another type. */
    DEVICE_FN void copy_elements(uint32_t stage, const char *chunk, int depth) const
    {
        /* A warp on its own needs more in flight. Twice these would slow the path for chunks too. */
        constexpr int IN_FLIGHT = THREADS == WARP && BYTES == 2 && LINES >= WARP ? 16 : 8;
        const int dtype = DTYPE == OPS_F32 ? source.view.dtype : DTYPE;
        const int64_t element_stride = source.view.stride[across ? NEXT_LINE : ALONG_K];
        const int shift = __ffs(segment_length()) - 1, step = max(1, THREADS >> shift);
        const int segments = across ? DEPTH : lines;
#pragma unroll 1
        for (int at = threadIdx.x % THREADS & (segment_length() - 1); at < segment_length(); at += THREADS) {
            const int present = at >= (across ? lines : depth) ? 0 : across ? depth : lines;
#pragma unroll 1
            for (int first = threadIdx.x % THREADS >> shift; first < segments; first += IN_FLIGHT * step) {
                const char *element = corner_of(chunk) + first * segment_stride() + at * element_stride;
                char *place = panel_in(stage) + first * pitch() + at * BYTES;
                Raw<Real<DTYPE>> raw[IN_FLIGHT];
                UNROLL
                for (int i = 0; i < IN_FLIGHT; i++, element += step * segment_stride())
                    raw[i] = first + i * step >= present ? 0
                             : DECODES                   ? load_any<Real<DTYPE>>(element, dtype)
                                                         : load_raw<Real<DTYPE>>(element, dtype);
                UNROLL
                for (int i = 0; i < IN_FLIGHT; i++, place += step * pitch()) {
                    if (first + i * step < segments && BYTES == 2)
                        *(uint16_t *)place = (uint16_t)raw[i];
                    else if (first + i * step < segments)
                        *(Real<DTYPE> *)place = widen(raw[i], dtype);
                }
            }
        }
    }

  public:
    template <bool ACROSS> using Layout = PanelLayout<DTYPE, LINES, DEPTH, ACROSS>;

    /* corner is the first line's first element, and place is where the panel lies in the first stage. */
    DEVICE_FN Panel(const factor &source, bool across, const char *corner, int lines, uint32_t place)
        : source(source), lines(lines), across(across)
    {
        const int segment = first_segment(CHUNK), at = first_byte(CHUNK),
                  at_once = THREADS * CHUNK / BYTES / segment_length();
        const bool whole = source.chunked && (!across || lines * BYTES % CHUNK == 0);
        const int mine =
            across ? (at < lines * BYTES ? COPIES : 0) : (lines - segment + at_once - 1) / at_once;
        from = corner + segment * segment_stride() + at;
        settle(from);
        from_step = pinned(at_once * segment_stride());
        k_step = pinned(source.view.stride[ALONG_K]);
        to = pinned(place + segment * pitch() + at);
        to_step = pinned(at_once * pitch());
        copies = pinned(whole ? mine : -1);
    }

    DEVICE_FN bool is_quick(int64_t k_left) const
    {
        return copies >= 0 && k_left >= DEPTH;
    }

    /* stage is in bytes from the first. Lines that the factor lacks hold anything: their sums are dropped. */
    DEVICE_FN void load_quickly(uint32_t stage, int64_t k) const
    {
        const char *chunk = from + k * k_step;
        UNROLL
        for (int i = 0; i < COPIES; i++, chunk += from_step) {
            if (i < copies)
                copy_chunk(shared_pointer(stage + to + i * to_step), chunk);
        }
    }

    /* Past the end of k there are zeros. */
    DEVICE_FN void load(uint32_t stage, int64_t k, int64_t k_left) const
    {
        if (is_quick(k_left))
            load_quickly(stage, k);
        else if (source.chunked)
            copy_ragged(stage, from + k * k_step, within(0, k_left, DEPTH));
        else if (!try_to_decode(stage, k, within(0, k_left, DEPTH)))
            copy_elements(stage, from + k * k_step, within(0, k_left, DEPTH));
    }
};
