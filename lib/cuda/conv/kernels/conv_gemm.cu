/* Dense and grouped convolutions, as products whose rows of a are gathered from x on their way to shared
 * memory.
 *
 * At a batch of one, most layers have too few outputs to fill a GPU. So the smaller a tile, the deeper: its
 * warps share out k. The blocks of a cluster may do so too, and each then finishes some of the tile's rows.
 */
#include "cuda/conv/kernels/ending.cuh"
#include "cuda/conv/kernels/gather.cuh"
#include "cuda/device/catalog.h"
#include "cuda/device/mailbox.cuh"
#include "cuda/product/kernels/engines.cuh"

template <template <int, int, int, int> class EngineOf, template <int, int, int> class WindowsOf, int DTYPE,
          int ROWS, int COLUMNS, int DEPTH, Repertoire HAS>
class ConvTile
{
    static constexpr bool ORDERED = HAS != QUICK;
    static constexpr int WARP_WIDTH = 32, WARPS_ALONG = COLUMNS / WARP_WIDTH;
    static constexpr int WARPS_DEEP = WARPS_DEEP_FOR(DEPTH * SIZE<DTYPE>), WARP_DEPTH = DEPTH / WARPS_DEEP;
    static constexpr int STAGES = STAGES_FOR(DEPTH * SIZE<DTYPE>, __CUDA_ARCH__ >= 800);
    static constexpr int WARPS_DOWN = BLOCK_THREADS / WARP / WARPS_ALONG / WARPS_DEEP;
    /* The threads finish so many rows at a time. */
    static constexpr int ROW_QUADS = COLUMNS / QUAD, ROUND = BLOCK_THREADS / ROW_QUADS;
    static constexpr int ROUNDS = (ROWS + ROUND - 1) / ROUND, PITCH = COLUMNS + CONV_SUMS_PADDING;
    using real = Real<DTYPE>;
    using Sums = Pack<sizeof(real) == 8 ? OPS_F64 : OPS_F32, QUAD>;
    using Engine = EngineOf<DTYPE, DTYPE, ROWS / WARPS_DOWN, WARP_WIDTH>;
    using Layout = PanelLayout<DTYPE, ROWS, DEPTH, false>;
    using Windows = WindowsOf<DTYPE, ROWS, DEPTH>;
    static constexpr int FILTERS_START = ROWS * Layout::PITCH, STAGE_BYTES = (ROWS + COLUMNS) * Layout::PITCH;
    static_assert(!ORDERED || (WARPS_DEEP == 1 && ORDERED_RUN % DEPTH == 0), "a warp sums whole runs");

    const conv_arguments &p;
    char *const shared;
    Mailbox (&mailboxes)[1];
    uint32_t batch = blockIdx.x;
    const uint32_t first_row = take_remainder(batch, p.row_tiles) * ROWS;
    const uint32_t first_column = take_remainder(batch, p.column_tiles) * COLUMNS;
    const int rows = within(first_row, p.m, ROWS), columns = within(first_column, p.n, COLUMNS);
    const uint32_t k_start = blockIdx.y * p.part, k_end = min(p.k, k_start + p.part);
    const int warp_row = warp_index() % WARPS_DOWN * (ROWS / WARPS_DOWN);
    const int warp_column = warp_index() / WARPS_DOWN % WARPS_ALONG * WARP_WIDTH;
    const int warp_layer = warp_index() / (WARPS_DOWN * WARPS_ALONG), warp_k = warp_layer * WARP_DEPTH;

    uint32_t group;
    const Windows windows = find_windows();
    const Filters<DTYPE, COLUMNS, DEPTH> filters = find_filters();
    const uint32_t ring = pinned(shared_address(shared));
    const uint32_t windows_read = pinned(ring + offset_of(Engine::a_start(false), warp_row));
    const uint32_t filters_read =
        pinned(ring + FILTERS_START + offset_of(Engine::b_start(false), warp_column));
    Engine engine, ended_runs;

    DEVICE_FN uint32_t offset_of(Position lanes, int line) const
    {
        return Layout::offset(line + lanes.line, warp_k + lanes.k);
    }

    DEVICE_FN Windows find_windows()
    {
        return {p, rows, [&](int i) { return window_of(p, batch * p.m + first_row + i, group); }};
    }

    DEVICE_FN const char *filter_at(int column) const
    {
        return p.filters.data + group * p.filters.stride[CHANNEL_GROUP] +
               (first_column + column) * p.filters.stride[COLUMN];
    }

    DEVICE_FN Filters<DTYPE, COLUMNS, DEPTH> find_filters() const
    {
        return {p, columns, [&](int i) { return Line{(uint64_t)filter_at(i)}; }};
    }

    /* ---- The ring of stages ---- */

    /* Those that the ring has no room for yet are asked into L2, by one of the tiles that will read them. */
    DEVICE_FN void load_first_filters() const
    {
        uint32_t k = k_start;
#pragma unroll 1
        for (int stage = 0; stage < STAGES && k < k_end; stage++, k += DEPTH)
            filters.template load<false>(ring + stage * STAGE_BYTES + FILTERS_START, k, k_end);
        const uint32_t bytes = k < k_end ? (k_end - k) * SIZE<DTYPE> / CHUNK * CHUNK : 0;
        if (first_row != 0 || !p.in_filters.chunked || bytes == 0)
            return;
#pragma unroll 1
        for (int column = warp_index(); column < columns; column += BLOCK_THREADS / WARP)
            prefetch(filter_at(column) + (int64_t)k * SIZE<DTYPE>, bytes);
    }

    /* A warp on tensor cores has multiplied zeros sooner than it could have skipped them. */
    DEVICE_FN void multiply(uint32_t stage, uint32_t k)
    {
        if (std::is_same_v<Engine, TensorEngine<DTYPE, DTYPE, ROWS / WARPS_DOWN, WARP_WIDTH>> ||
            k + warp_k < k_end)
            engine.template accumulate<WARP_DEPTH, Layout, Layout>(shared_pointer(windows_read + stage),
                                                                   shared_pointer(filters_read + stage));
        if constexpr (ORDERED) {
            if ((k + DEPTH) % ORDERED_RUN == 0 || k + DEPTH >= k_end)
                ended_runs.absorb(engine);
        }
    }

    /* One barrier says both that a stage is free, and that the next is full. */
    template <bool IN_WHOLE_CHUNKS, class Task> DEVICE_FN void run_ring(Task while_it_fills)
    {
        constexpr int UNROLLED = IN_WHOLE_CHUNKS ? STAGES : 1;
#pragma unroll UNROLLED
        for (int stage = 0; stage < STAGES; stage++) {
            if (k_start + stage * DEPTH < k_end)
                windows.template load<IN_WHOLE_CHUNKS>(ring + stage * STAGE_BYTES, k_start + stage * DEPTH,
                                                       k_end);
            close_copy_group();
        }
        while_it_fills();
        await_copies<STAGES - 1>();
        __syncthreads();
#pragma unroll 1
        for (uint32_t k = k_start, stage = 0; k < k_end; k += DEPTH) {
            multiply(stage, k);
            await_copies<STAGES - 2>();
            __syncthreads();
            if (k + STAGES * DEPTH < k_end) {
                filters.template load<IN_WHOLE_CHUNKS>(ring + stage + FILTERS_START, k + STAGES * DEPTH,
                                                       k_end);
                windows.template load<IN_WHOLE_CHUNKS>(ring + stage, k + STAGES * DEPTH, k_end);
            }
            close_copy_group();
            stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
        }
    }

    /* ---- The sums, which lie in layers: one for each warp along k, or in the inbox for each block ---- */

    DEVICE_FN real *sum_at(char *layers, int row, int column) const
    {
        return (real *)layers + row * PITCH + column;
    }

    /* In order, from +0. */
    template <int MOST>
    DEVICE_FN static void add_layers(const real *first, int layers, int layer_rows, real (&x)[QUAD])
    {
        Sums sums[MOST];
        UNROLL
        for (int i = 0; i < MOST; i++)
            sums[i] = i < layers ? *(const Sums *)(first + i * layer_rows * PITCH) : Sums{};
        UNROLL
        for (int c = 0; c < QUAD; c++) {
            x[c] = 0;
            UNROLL
            for (const Sums &layer : sums)
                x[c] += layer[c];
        }
    }

    DEVICE_FN void send_sums() const
    {
        const int column = threadIdx.x % ROW_QUADS * QUAD;
        UNROLL
        for (int i = 0, row = threadIdx.x / ROW_QUADS; i < ROUNDS && row < rows; i++, row += ROUND) {
            real x[QUAD];
            add_layers<WARPS_DEEP>(sum_at(shared, row, column), WARPS_DEEP, ROWS, x);
            uint32_t owner = row;
            const int row_there = take_remainder(owner, p.share) + blockIdx.y * p.share.value;
            uint4 chunks[sizeof x / CHUNK];
            memcpy(chunks, x, sizeof x);
            UNROLL
            for (int j = 0; j < sizeof x / CHUNK; j++)
                mailboxes[0].send(owner, (uint4 *)sum_at(shared + p.inbox, row_there, column) + j, chunks[j]);
        }
    }

  public:
    DEVICE_FN ConvTile(const conv_arguments &p, char *shared, Mailbox (&mailboxes)[1])
        : p(p), shared(shared), mailboxes(mailboxes)
    {
    }

    DEVICE_FN void compute()
    {
        const bool is_clustered = gridDim.y > 1;
        const int share_start = blockIdx.y * p.share.value,
                  share = max(0, within(share_start, rows, p.share.value));
        const int row = p.pixels_first ? threadIdx.x % ROUND : threadIdx.x / ROW_QUADS;
        const int column = (p.pixels_first ? threadIdx.x / ROUND : threadIdx.x % ROW_QUADS) * QUAD;
        Ending<real, ROUNDS, ROUND, HAS, true> ending(p, batch, first_row + share_start + row,
                                                      first_column + column, share - row,
                                                      within(column, columns, QUAD));
        if (is_clustered)
            open_mailboxes(mailboxes, gridDim.y * share * COLUMNS * sizeof(real));
        ending.prepare();
        if (!p.early)
            await_earlier_kernels();
        load_first_filters();
        if (is_clustered)
            await_cluster();
        await_earlier_kernels();
        if (Windows::MAY_BE_CHUNKED && p.in_x.chunked && p.in_filters.chunked)
            run_ring<true>([&] { ending.load_inputs(); });
        else
            run_ring<false>([&] { ending.load_inputs(); });

        (ORDERED ? ended_runs : engine).hand_over(false, false, [&](int i, int j, real sum) {
            *sum_at(shared, warp_layer * ROWS + warp_row + i, warp_column + j) = sum;
        });
        __syncthreads();
        if (is_clustered) {
            send_sums();
            mailboxes[0].await();
        }
        ending.complete([&](int i, real(&x)[QUAD]) {
            if (is_clustered)
                add_layers<MOST_IN_CLUSTER>(sum_at(shared + p.inbox, row + i, column), gridDim.y,
                                            p.share.value, x);
            else
                add_layers<WARPS_DEEP>(sum_at(shared, row + i, column), WARPS_DEEP, ROWS, x);
        });
    }
};

#define DEFINE(windows, has, module, name, engine, a, b, rows, columns, depth)                      \
    KERNEL(BLOCK_THREADS, 2) name(const __grid_constant__ conv_arguments p)                         \
    {                                                                                               \
        extern __shared__ __align__(CHUNK) char shared[];                                           \
        __shared__ Mailbox mailboxes[1];                                                            \
        release_next_kernel();                                                                      \
        ConvTile<engine##Engine, windows, OPS_##a, rows, columns, depth, has>(p, shared, mailboxes) \
            .compute();                                                                             \
    }
#define DEFINE_GEMM(...) DEFINE(Windows, QUICK, __VA_ARGS__)
#define DEFINE_STEM(...) DEFINE(StemWindows, QUICK, __VA_ARGS__)
#define DEFINE_ORDERED(...) DEFINE(Windows, EVERY, __VA_ARGS__)

CONV_GEMM_KERNELS(DEFINE_GEMM)
CONV_STEM_KERNELS(DEFINE_STEM)
CONV_ORDERED_KERNELS(DEFINE_ORDERED)
