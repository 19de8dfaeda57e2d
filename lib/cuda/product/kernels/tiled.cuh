/* The product that takes anything. A block makes one tile, from panels of a and b that pass through a ring of
 * stages in shared memory.
 *
 * A team of DOWN by ALONG warps covers the tile. A wide tile is one team. In a skinny one each warp is a team
 * with a ring of its own, and the teams take turns along k without waiting for each other.
 *
 * A tile with the exact functions also sums in the order of OPS_REPRODUCIBLE: a turn is then a whole run, and
 * the runs are added up as they end.
 *
 *   EngineOf              how a warp multiplies panels: TensorEngine or ScalarEngine
 *   A, B                  the factors' types in shared memory
 *   ROWS, COLUMNS, DEPTH  the tile, and how much of k a panel holds
 *   DOWN, ALONG           a team's warps
 *   HAS                   the functions that its epilogue has */
#pragma once

#include "cuda/product/kernels/engines.cuh"
#include "cuda/product/kernels/epilogue.cuh"
#include "cuda/product/kernels/panel.cuh"

template <template <int, int, int, int> class EngineOf, int A, int B, int ROWS, int COLUMNS, int DEPTH,
          int DOWN, int ALONG, Repertoire HAS>
class Tile
{
    static constexpr int TEAM = DOWN * ALONG * WARP, TEAMS = BLOCK_THREADS / TEAM;
    static constexpr bool SKINNY = TEAMS > 1, ORDERED = HAS != QUICK;
    static constexpr bool DECODES = ORDERED && B == OPS_F32; /* b may be quantised */
    static constexpr int TURN = ORDERED ? ORDERED_RUN : DEPTH;
    static constexpr int ROW_STEP = BLOCK_THREADS / COLUMNS;
    static constexpr int N = SKINNY ? (ROWS + ROW_STEP - 1) / ROW_STEP : 4;
    using real = Real<A>;
    static constexpr int SUM_BYTES = ROWS * COLUMNS * sizeof(real);
    using Engine = EngineOf<A, B, ROWS / DOWN, COLUMNS / ALONG>;
    using PanelA = Panel<A, ROWS, DEPTH, TEAM>;
    using PanelB = Panel<B, COLUMNS, DEPTH, TEAM, DECODES>;
    using Results = Outputs<real, N, ROW_STEP>;

    const product_arguments &p;
    char *const shared;

    /* The tile */
    uint32_t batch = blockIdx.x;
    const column_tiles &tiles = p.tiling.column_tiles;
    const int64_t first_row = (int64_t)take_remainder(batch, p.tiling.row_tiles) * ROWS;
    const uint32_t column_tile = take_remainder(batch, tiles.count);
    const int64_t first_column =
        (int64_t)column_tile * tiles.columns + (int64_t)min(column_tile, tiles.wider) * tiles.widening;
    const int rows = within(first_row, p.m, ROWS);
    const int columns =
        within(first_column, p.n, tiles.columns + (column_tile < tiles.wider ? tiles.widening : 0));

    /* The warp's part in it. The rows of a skinny tile are too few to fill a chunk, so there a lies along k,
     * and so does b if it has few columns. */
    const int team = threadIdx.x % BLOCK_THREADS / TEAM;
    const int warp_row = warp_index() % DOWN * (ROWS / DOWN);
    const int warp_column = warp_index() / DOWN % ALONG * (COLUMNS / ALONG);
    static constexpr bool B_CROSSES = COLUMNS >= WARP;
    const bool a_across = !SKINNY && p.a.across, b_across = B_CROSSES && p.b.across;
    Engine engine;
    Engine ended_runs;  /* of a wide tile */
    real total[N] = {}; /* and of a skinny one, for this thread's outputs */

    /* The ring. a comes first, with room only for the rows that exist: reads of the others run on into b. */
    const int stages = pinned(p.tiling.stages);
    const uint32_t stage_bytes = pinned(p.a.bytes + p.b.bytes);
    const uint32_t a_place = shared_address(shared) + team * stages * stage_bytes,
                   b_place = a_place + p.a.bytes;
    const int64_t k_end = pinned(p.k);
    const PanelA a{p.a, a_across, corner(p.a.view, first_row), rows, a_place};
    const PanelB b{p.b, b_across, corner(p.b.view, first_column), columns, b_place};
    const uint32_t a_read = pinned(a_place + offset<PanelA>(a_across, Engine::a_start(a_across), warp_row));
    const uint32_t b_read =
        pinned(b_place + offset<PanelB>(b_across, Engine::b_start(b_across), warp_column));

    DEVICE_FN const char *corner(const view &v, int64_t line) const
    {
        return locate<FIRST_BATCH>(v, p.axes, batch) + line * v.stride[NEXT_LINE];
    }

    /* The k that the team has reached when it has done so much. */
    DEVICE_FN int64_t k_after(int64_t done) const
    {
        const int in_turn = TURN == DEPTH ? 0 : done & (TURN - 1);
        return (done - in_turn) * TEAMS + team * TURN + in_turn;
    }

    template <class Of> DEVICE_FN static int offset(bool across, Position at, int line)
    {
        return across ? Of::template Layout<true>::offset(line + at.line, at.k)
                      : Of::template Layout<false>::offset(line + at.line, at.k);
    }

    DEVICE_FN static void meet_team()
    {
        SKINNY ? __syncwarp() : __syncthreads();
    }

    template <bool A_ACROSS, bool B_ACROSS> DEVICE_FN void accumulate(uint32_t stage)
    {
        engine.template accumulate<DEPTH, typename PanelA::template Layout<A_ACROSS>,
                                   typename PanelB::template Layout<B_ACROSS>>(
            shared_pointer(a_read + stage), shared_pointer(b_read + stage));
    }

    template <bool A_ACROSS> DEVICE_FN void accumulate(uint32_t stage)
    {
        b_across ? accumulate<A_ACROSS, B_CROSSES>(stage) : accumulate<A_ACROSS, false>(stage);
    }

    /* Starts on b while earlier kernels run. Returns how much of the team's share that covers. */
    DEVICE_FN int start_early() const
    {
        int done = 0;
#pragma unroll 1
        for (int stage = 0; p.early && stage < stages && b.is_quick(k_end - k_after(done)); stage++) {
            b.load_quickly(stage * stage_bytes, k_after(done));
            done += DEPTH;
        }
        return done;
    }

    /* Padding would not fit Turing's 64 KiB, so rows are skewed instead. */
    DEVICE_FN static real &sum_at(char *sums, int row, int column)
    {
        return ((real *)sums)[row * COLUMNS + (column ^ (row & 3) * 8 % COLUMNS)];
    }

    /* Each team's sums take the place of its panels, in the given stage or from there on. */
    DEVICE_FN void pool(const Engine &sums, char *first, int team_bytes) const
    {
        sums.hand_over(a_across, b_across, [&](int i, int j, real sum) {
            sum_at(first + team * team_bytes, warp_row + i, warp_column + j) = sum;
        });
        __syncthreads();
    }

    DEVICE_FN static void add_teams(real (&x)[N], char *first, int team_bytes, int row)
    {
        UNROLL
        for (int i = 0; i < N; i++) {
            UNROLL
            for (int other = 0; other < TEAMS; other++)
                x[i] += sum_at(first + other * team_bytes, row + i * ROW_STEP, threadIdx.x % COLUMNS);
        }
    }

    /* A team with no run to do adds +0, which changes nothing: a total is never -0. */
    DEVICE_FN void end_run(uint32_t stage)
    {
        if constexpr (ORDERED && SKINNY) {
            pool(engine, shared + stage, stages * stage_bytes);
            if (threadIdx.x / COLUMNS < ROWS)
                add_teams(total, shared + stage, stages * stage_bytes, threadIdx.x / COLUMNS);
            engine = {};
            __syncthreads();
        } else if constexpr (ORDERED) {
            ended_runs.absorb(engine);
        }
    }

    /* The first lap only fills the ring. After it, each stage is multiplied and at once filled again. */
    DEVICE_FN void run_ring(int b_loaded)
    {
        const int lap = stages * DEPTH;
        /* Teams that add up their runs together all go on to the end of the last turn. */
        const int64_t end = ORDERED ? (k_end + TEAMS * TURN - 1) / (TEAMS * TURN) * TURN
                                    : (k_end - team * TURN + TEAMS - 1) / TEAMS;
        uint32_t stage = 0;
#pragma unroll 1
        for (int64_t done = -lap; done < end; done += DEPTH) {
            if (done >= 0 && (!ORDERED || k_after(done) < k_end)) {
                await_copies(stages - 1);
                meet_team();
                a_across ? accumulate<!SKINNY>(stage) : accumulate<false>(stage);
                meet_team();
            }
            if (ORDERED && done >= 0 && (done & (TURN - 1)) == TURN - DEPTH)
                end_run(stage);
            const int64_t k = k_after(done + lap);
            if (k < k_end) {
                if (done + lap >= b_loaded)
                    b.load(stage, k, k_end - k);
                a.load(stage, k, k_end - k);
            }
            close_copy_group();
            stage = stage + stage_bytes == stages * stage_bytes ? 0 : stage + stage_bytes;
        }
    }

    DEVICE_FN Results first_results() const
    {
        const int row = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
        return Results(p, batch, first_row + row, first_column + column, column < columns ? rows - row : 0);
    }

  public:
    DEVICE_FN Tile(const product_arguments &p, char *shared) : p(p), shared(shared)
    {
    }

    DEVICE_FN void compute()
    {
        if constexpr (SKINNY) {
            const int b_loaded = start_early();
            Results results = first_results();
            results.prepare();
            await_earlier_kernels();
            results.load_inputs();
            run_ring(b_loaded);
            if constexpr (!ORDERED) {
                __syncthreads();
                pool(engine, shared, SUM_BYTES);
                if (results.any())
                    add_teams(total, shared, SUM_BYTES, threadIdx.x / COLUMNS);
            }
            if (results.any())
                results.template complete<HAS>(total);
        } else {
            await_earlier_kernels();
            run_ring(0);
            __syncthreads();
            pool(ORDERED ? ended_runs : engine, shared, SUM_BYTES);
            Results results = first_results();
#pragma unroll 1
            for (int row = threadIdx.x / COLUMNS; results.any(); row += N * ROW_STEP, results.advance()) {
                real x[N] = {};
                results.load_inputs();
                add_teams(x, shared, SUM_BYTES, row);
                results.template complete<HAS>(x);
            }
        }
    }
};

#define DEFINE_TILED(name, blocks, ...)                                             \
    KERNEL(BLOCK_THREADS, blocks) name(const __grid_constant__ product_arguments p) \
    {                                                                               \
        extern __shared__ __align__(CHUNK) char shared[];                           \
        release_next_kernel();                                                      \
        Tile<__VA_ARGS__>(p, shared).compute();                                     \
    }
