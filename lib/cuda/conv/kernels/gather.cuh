/* Brings the elements of windows and filters to a block's panels in shared memory.
 *
 * line_at(i) is a panel's i-th line. Those past the last hold anything: their sums are dropped. A load takes
 * DEPTH of k, with zeros from the end on. */
#pragma once

#include "cuda/conv/kernels/window.cuh"
#include "cuda/product/kernels/panel.cuh"

/* Where elements must be taken one by one, neighbouring threads have neighbouring lines, and walk k together.
 * Each puts whole chunks together. */
template <int DTYPE, int LINES, int DEPTH, int COUNT = LINES *DEPTH *SIZE<DTYPE> / CHUNK / BLOCK_THREADS>
struct LooseChunks {
    using Layout = PanelLayout<DTYPE, LINES, DEPTH, false>;
    using real = Real<DTYPE>;
    static constexpr int ELEMENTS = CHUNK / SIZE<DTYPE>, EACH = COUNT;
    Raw<real> raw[EACH][ELEMENTS];

    DEVICE_FN static int line()
    {
        return threadIdx.x % LINES;
    }

    DEVICE_FN static int k_of(int chunk)
    {
        return (threadIdx.x / LINES + chunk * (BLOCK_THREADS / LINES)) * ELEMENTS;
    }

    DEVICE_FN void put(uint32_t panel, int dtype) const
    {
        UNROLL
        for (int i = 0; i < EACH; i++) {
            std::conditional_t<SIZE<DTYPE> == 2, uint16_t, real> elements[ELEMENTS];
            UNROLL
            for (int e = 0; e < ELEMENTS; e++) {
                if constexpr (SIZE<DTYPE> == 2)
                    elements[e] = (uint16_t)raw[i][e];
                else
                    elements[e] = widen(raw[i][e], dtype);
            }
            uint4 chunk;
            memcpy(&chunk, elements, sizeof chunk);
            *(uint4 *)shared_pointer(panel + Layout::offset(line(), k_of(i))) = chunk;
        }
    }
};

/* Any windows, or any filters. */
template <int DTYPE, int LINES, int DEPTH, bool OF_WINDOWS> class Gather
{
    using Loose = LooseChunks<DTYPE, LINES, DEPTH>;
    using real = Real<DTYPE>;
    static constexpr int ELEMENTS = Loose::ELEMENTS, EACH = Loose::EACH;
    static constexpr int LINE_CHUNKS = DEPTH / ELEMENTS, LINE_STEP = BLOCK_THREADS / LINE_CHUNKS;
    const conv_arguments &p;
    const walk &in = OF_WINDOWS ? p.in_x : p.in_filters;
    Line line[EACH];
    int lines_left; /* from this thread's first */

    DEVICE_FN bool is_there(const Tap &tap, const Line &of) const
    {
        return !OF_WINDOWS || tap.is_inside(p, of);
    }

    /* Chunks go to neighbouring threads, as they lie in memory. Only a filter can end inside one. The tests
     * are joined by &, because with two warps to a scheduler, a branch for each chunk costs more than the
     * multiplying. */
    template <bool ARE_WHOLE> DEVICE_FN void copy_chunks(uint32_t panel, uint32_t k, uint32_t end) const
    {
        const int at = threadIdx.x % LINE_CHUNKS * ELEMENTS;
        k += at;
        const Tap tap = Tap::at(in, k);
        const uint64_t offset = OF_WINDOWS ? tap.offset(in) : (uint64_t)k * SIZE<DTYPE>;
        const auto to = [&](int i) {
            return panel + Loose::Layout::offset(threadIdx.x / LINE_CHUNKS + i * LINE_STEP, at);
        };
        const auto from = [&](int i) { return (const char *)(line[i].start + offset); };
        if (ARE_WHOLE || k >= end || k + ELEMENTS <= end) {
            UNROLL
            for (int i = 0; i < EACH; i++)
                copy_chunk_or_zeros(to(i), from(i),
                                    (k < end) & (i * LINE_STEP < lines_left) & is_there(tap, line[i]));
        } else {
            UNROLL
            for (int i = 0; i < EACH; i++)
                copy_part(shared_pointer(to(i)), from(i), (end - k) * SIZE<DTYPE>);
        }
    }

    /* Only a panel of f32 can have a source of another type. */
    DEVICE_FN int source_type() const
    {
        return DTYPE != OPS_F32 ? DTYPE : OF_WINDOWS ? p.x.dtype : p.filters.dtype;
    }

    /* N channels of one tap. */
    template <int N> DEVICE_FN void load_channels(Raw<real> *to, uint32_t k, uint32_t end) const
    {
        const Tap tap = Tap::at(in, k);
        const bool is_wanted = k < end && lines_left > 0 && is_there(tap, line[0]);
        const char *from = (const char *)(line[0].start + tap.offset(in));
        UNROLL
        for (int e = 0; e < N; e++, from += in.channel_step)
            to[e] = !is_wanted   ? 0
                    : OF_WINDOWS ? load_raw<real>(from, source_type())
                                 : load_any<real>(from, source_type());
    }

    DEVICE_FN void copy_by_taps(uint32_t panel, uint32_t k, uint32_t end) const
    {
        Loose chunks;
        UNROLL
        for (int i = 0; i < EACH; i++)
            load_channels<ELEMENTS>(chunks.raw[i], k + Loose::k_of(i), end);
        chunks.put(panel, source_type());
    }

    /* A chunk at a time, which keeps the code short. */
    DEVICE_FN void copy_elements(uint32_t panel, uint32_t k, uint32_t end) const
    {
        constexpr int ROUND = BLOCK_THREADS / LINES * ELEMENTS;
#pragma unroll 1
        for (int done = 0; done < DEPTH; done += ROUND) {
            LooseChunks<DTYPE, LINES, DEPTH, 1> chunk;
            UNROLL
            for (int e = 0; e < ELEMENTS; e++)
                load_channels<1>(&chunk.raw[0][e], k + done + Loose::k_of(0) + e, end);
            chunk.put(panel + done * SIZE<DTYPE>, source_type());
        }
    }

  public:
    static constexpr bool MAY_BE_CHUNKED = true;

    template <class LineAt> DEVICE_FN Gather(const conv_arguments &p, int lines, LineAt line_at) : p(p)
    {
        const int first = in.chunked ? threadIdx.x / LINE_CHUNKS : Loose::line();
        lines_left = lines - first;
        UNROLL
        for (int i = 0; i < EACH; i++)
            line[i] = line_at(min(first + i * LINE_STEP, lines - 1));
    }

    template <bool IN_WHOLE_CHUNKS> DEVICE_FN void load(uint32_t panel, uint32_t k, uint32_t end) const
    {
        if (IN_WHOLE_CHUNKS || in.chunked)
            copy_chunks<IN_WHOLE_CHUNKS || OF_WINDOWS>(panel, k, end);
        else if (in.in_taps)
            copy_by_taps(panel, k, end);
        else
            copy_elements(panel, k, end);
    }
};

template <int DTYPE, int LINES, int DEPTH> using Windows = Gather<DTYPE, LINES, DEPTH, true>;
template <int DTYPE, int LINES, int DEPTH> using Filters = Gather<DTYPE, LINES, DEPTH, false>;

/* The windows of a stem, whose few channels make no chunks. Its k is short, so a table says where each lies.
 * A window has a bit for each of its rows and columns that is inside the image, and a tap needs two of them.
 */
template <int DTYPE, int LINES, int DEPTH> class StemWindows
{
    using Loose = LooseChunks<DTYPE, LINES, DEPTH>;
    static constexpr int FIRST_COLUMN_BIT = STEM_SIDE + 1;
    struct Entry {
        int32_t offset;
        uint32_t needs;
    };
    const Entry *table;
    const char *start;
    uint32_t inside = 0;

  public:
    static constexpr bool MAY_BE_CHUNKED = false;

    /* The whole block must call this. */
    template <class LineAt> DEVICE_FN StemWindows(const conv_arguments &p, int lines, LineAt line_at)
    {
        __shared__ __align__(CHUNK) Entry entries[STEM_DEPTH];
        const Tap tap = Tap::at(p.in_x, threadIdx.x);
        entries[threadIdx.x] = {(int32_t)tap.offset(p.in_x),
                                threadIdx.x < p.k ? 1U << tap.row | 1U << (FIRST_COLUMN_BIT + tap.column)
                                                  : ~0U};
        table = entries;
        const Line window = line_at(min(Loose::line(), lines - 1));
        start = (const char *)window.start;
        settle(start);
#pragma unroll 1
        for (int t = 0; t < (int)max(p.down.size, p.across.size); t++)
            inside |= is_inside(p.down, window.y, t) << t | is_inside(p.across, window.x, t)
                                                                << (FIRST_COLUMN_BIT + t);
        __syncthreads();
    }

    /* One block takes all of k. */
    template <bool> DEVICE_FN void load(uint32_t panel, uint32_t k, uint32_t end) const
    {
        Loose chunks = {};
        UNROLL
        for (int i = 0; i < Loose::EACH && k + Loose::k_of(i) < end; i++) {
            UNROLL
            for (int e = 0; e < Loose::ELEMENTS; e++) {
                const Entry entry = table[k + Loose::k_of(i) + e];
                if ((entry.needs & ~inside) == 0)
                    chunks.raw[i][e] = load_raw<float>(start + entry.offset, DTYPE);
            }
        }
        chunks.put(panel, DTYPE);
    }
};
