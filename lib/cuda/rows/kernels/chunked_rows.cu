/* Softmax and the norms on rows of whole chunks. A team's threads take the chunks of its row in turn.
 *
 * The formulas are written once, over a row that is either held in registers or read again for each pass. */
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

template <int DTYPE> constexpr int GROUP = CHUNK / SIZE<DTYPE>;
constexpr int LONG_ROW_ELEMENTS = 16; /* that a thread has in flight */

/* A thread's part of a row: the groups that start at first, first + step and so on, up to end. */
struct Share {
    int first, step, end;

    DEVICE_FN int at(int turn) const
    {
        return first + turn * step;
    }

    DEVICE_FN bool has(int turn) const
    {
        return at(turn) < end;
    }
};

/* ---- Rows ---- */

template <int DTYPE, int TURNS> struct HeldRow {
    static constexpr int N = GROUP<DTYPE>;
    Share share;
    float x[TURNS][N];

    /* `meanwhile` runs while the loads are in flight. */
    template <class Meanwhile>
    DEVICE_FN static HeldRow read(const char *from, Share share, Meanwhile meanwhile)
    {
        uint4 raw[TURNS] = {};
        UNROLL
        for (int turn = 0; turn < TURNS; turn++) {
            if (share.has(turn))
                raw[turn] = stream_chunk(from + (int64_t)share.at(turn) * SIZE<DTYPE>);
        }
        meanwhile();
        HeldRow row = {share};
        UNROLL
        for (int turn = 0; turn < TURNS; turn++) {
            UNROLL
            for (int i = 0; i < N; i++)
                row.x[turn][i] = Chunk<DTYPE>::of(raw[turn])[i];
        }
        return row;
    }

    template <class Function> DEVICE_FN HeldRow through(Function function) const
    {
        HeldRow row = {share};
        UNROLL
        for (int turn = 0; turn < TURNS; turn++) {
            UNROLL
            for (int i = 0; i < N; i++)
                row.x[turn][i] = function(x[turn][i]);
        }
        return row;
    }

    /* Calls visit(group, its turn, its first column). */
    template <class Visit> DEVICE_FN void each(Visit visit) const
    {
        UNROLL
        for (int turn = 0; turn < TURNS; turn++) {
            if (share.has(turn))
                visit(x[turn], turn, share.at(turn));
        }
    }
};

struct Unchanged {
    DEVICE_FN float operator()(float x) const
    {
        return x;
    }
};

template <class First, class Second> struct Composed {
    First first;
    Second second;

    DEVICE_FN float operator()(float x) const
    {
        return second(first(x));
    }
};

template <int DTYPE, class Pending = Unchanged> struct LongRow {
    static constexpr int N = GROUP<DTYPE>, TURNS = LONG_ROW_ELEMENTS / N;
    const char *from;
    Share share;
    Pending pending;

    template <class Function> DEVICE_FN auto through(Function function) const
    {
        return LongRow<DTYPE, Composed<Pending, Function>>{from, share, {pending, function}};
    }

    template <class Visit> DEVICE_FN void each(Visit visit) const
    {
#pragma unroll 1
        for (Share part = share; part.has(0); part.first = part.at(TURNS))
            HeldRow<DTYPE, TURNS>::read(from, part, [] {}).through(pending).each(visit);
    }
};

/* ---- Gamma and beta ---- */

/* With EARLY_TURNS they are loaded ahead, and otherwise where they are used, from the L1 cache as a rule. */
template <int N, int EARLY_TURNS> struct Term {
    const char *row;
    int dtype; /* 0 if it is absent */
    Group<N> held[EARLY_TURNS + !EARLY_TURNS];

    DEVICE_FN void load_ahead(Share share)
    {
        UNROLL
        for (int turn = 0; turn < EARLY_TURNS; turn++) {
            if (dtype != 0 && share.has(turn))
                held[turn].load(row, share.at(turn), dtype);
        }
    }

    /* What can be done while earlier kernels run. */
    DEVICE_FN void prepare(Share share, bool is_constant)
    {
        if (is_constant)
            return load_ahead(share);
        UNROLL
        for (int turn = 0; turn < EARLY_TURNS; turn++) {
            if (dtype != 0 && share.has(turn))
                prefetch(row + share.at(turn) * (dtype == OPS_F32 ? 4 : 2));
        }
    }

    DEVICE_FN void get(int turn, int at, float absent, float (&to)[N]) const
    {
        if (dtype == 0) {
            UNROLL
            for (float &x : to)
                x = absent;
        } else if constexpr (EARLY_TURNS > 0) {
            held[turn].widen(dtype, to);
        } else {
            Group<N> group;
            group.load(row, at, dtype);
            group.widen(dtype, to);
        }
    }
};

/* ---- The formulas ---- */

/* A quarter of expf's instructions, with an error of about |x| ULP. That shows neither in a 16-bit result,
 * nor in a sum that has a term of 1. */
struct RoughExp {
    DEVICE_FN float operator()(float x) const
    {
        asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
        return x;
    }
};

template <int DTYPE, int EARLY_TURNS> class Normaliser
{
    static constexpr int N = GROUP<DTYPE>;
    const chunked_arguments &p;
    int first_warp;
    char *out;
    Term<N, EARLY_TURNS> gamma, beta;

    /* Joins term(x) over the row. A formula does so twice at most, and each STAGE has its own shared words.
     */
    template <int STAGE, class Row, class Join, class Function = Unchanged>
    DEVICE_FN float total(const Row &row, Join join, Function term = {}) const
    {
        __shared__ float shared[WARP];
        float value = join.identity();
        row.each([&](const float(&x)[N], int, int) {
            float group = join(term(x[0]), term(x[1]));
            UNROLL
            for (int i = 2; i < N; i += 2)
                group = join(group, join(term(x[i]), term(x[i + 1])));
            value = join(value, group);
        });
        const int size = p.team_size.value;
        if (size < WARP)
            return join_lanes(value, size, join);
        value = fold(value, join);
        return size == WARP ? value : join_warps(value, first_warp, size / WARP, shared, join);
    }

    template <class Row> DEVICE_FN void write(const Row &row) const
    {
        row.each([&](const float(&y)[N], int, int at) { store_group(out, at, p.out.dtype, y); });
    }

    template <class Row> DEVICE_FN void write_shares(const Row &weights) const
    {
        const float sum = total<1>(weights, Sum<float>{}), scale = sum == 0 ? 0 : 1 / sum;
        write(weights.through([=](float x) { return x * scale; }));
    }

    template <class Row> DEVICE_FN void softmax(const Row &row) const
    {
        const float peak = total<0>(row, Peak<float>{});
        const auto shifted = row.through([=](float x) { return x - peak; });
        if (p.normaliser == LOG_SOFTMAX) {
            const float sum = total<1>(shifted, Sum<float>{}, RoughExp{}), offset = sum == 0 ? 0 : logf(sum);
            write(shifted.through([=](float x) { return x - offset; }));
        } else if (DTYPE == OPS_F32 || p.out.dtype == OPS_F32) {
            write_shares(shifted.through([](float x) { return expf(x); }));
        } else {
            write_shares(shifted.through(RoughExp{}));
        }
    }

    template <class Row> DEVICE_FN auto centre(const Row &row, float origin) const
    {
        const auto shifted = row.through([=](float x) { return x - origin; });
        const float mean = total<0>(shifted, Sum<float>{}) * p.inverse_columns;
        return shifted.through([=](float x) { return x - mean; });
    }

    template <class Row> DEVICE_FN void norm(const Row &centred) const
    {
        const float squares = total<1>(centred, Sum<float>{}, [](float x) { return x * x; });
        const float scale = rsqrtf(fmaf(squares, p.inverse_columns, p.epsilon));
        centred.each([&](const float(&x)[N], int turn, int at) {
            float y[N], offset[N];
            gamma.get(turn, at, 1, y);
            beta.get(turn, at, -0.0F, offset);
            UNROLL
            for (int i = 0; i < N; i++)
                y[i] = fmaf(x[i] * scale, y[i], offset[i]);
            store_group(out, at, p.out.dtype, y);
        });
    }

  public:
    const char *from;
    Share share;

    /* A team with no row has an empty share of the last, and still comes to the barriers. */
    DEVICE_FN explicit Normaliser(const chunked_arguments &p) : p(p)
    {
        uint32_t team = threadIdx.x;
        const int member = take_remainder(team, p.team_size), size = p.team_size.value;
        const uint32_t wanted = blockIdx.x * p.teams + team, row = min(wanted, p.rows - 1);
        first_warp = team * size / WARP;
        share = {member * N, size * N, wanted == row ? p.columns : 0};
        from = locate<ROW>(p.x, p.axes, row);
        out = locate<ROW>(p.out, p.axes, row);
        gamma.row = locate<ROW>(p.gamma, p.axes, row), gamma.dtype = p.gamma.dtype;
        beta.row = locate<ROW>(p.beta, p.axes, row), beta.dtype = p.beta.dtype;
        settle(from), settle(out);
        gamma.prepare(share, p.constant_gamma);
        beta.prepare(share, p.constant_beta);
    }

    DEVICE_FN void load_terms()
    {
        if (!p.constant_gamma)
            gamma.load_ahead(share);
        if (!p.constant_beta)
            beta.load_ahead(share);
    }

    /* Layer norm measures from the first element, so that a large mean does not swamp the sum. */
    DEVICE_FN uint32_t load_origin() const
    {
        return p.normaliser == LAYER_NORM && share.end != 0 ? load_raw<float>(from, DTYPE) : 0;
    }

    template <class Row> DEVICE_FN void finish(const Row &row, uint32_t origin) const
    {
        if (p.normaliser == RMS_NORM)
            norm(row);
        else if (p.normaliser == LAYER_NORM)
            norm(centre(row, widen(origin, DTYPE)));
        else
            softmax(row);
    }
};

template <int DTYPE, int TURNS, int EARLY_TURNS> DEVICE_FN void held_rows(const chunked_arguments &p)
{
    release_next_kernel();
    Normaliser<DTYPE, EARLY_TURNS> work(p);
    await_earlier_kernels();
    const uint32_t origin = work.load_origin();
    const auto row = HeldRow<DTYPE, TURNS>::read(work.from, work.share, [&] { work.load_terms(); });
    work.finish(row, origin);
}

template <int DTYPE> DEVICE_FN void long_rows(const chunked_arguments &p)
{
    release_next_kernel();
    const Normaliser<DTYPE, 0> work(p);
    await_earlier_kernels();
    work.finish(LongRow<DTYPE>{work.from, work.share}, work.load_origin());
}

#define DEFINE(type, DTYPE)                                                            \
    KERNEL(MOST_THREADS) few_rows_##type(const __grid_constant__ chunked_arguments p)  \
    {                                                                                  \
        constexpr int TURNS = FEW_ROWS_ELEMENTS / GROUP<DTYPE>;                        \
        held_rows<DTYPE, TURNS, TURNS>(p);                                             \
    }                                                                                  \
    KERNEL(MOST_THREADS) many_rows_##type(const __grid_constant__ chunked_arguments p) \
    {                                                                                  \
        held_rows<DTYPE, MANY_ROWS_CHUNKS, 0>(p);                                      \
    }                                                                                  \
    KERNEL(MOST_THREADS) long_rows_##type(const __grid_constant__ chunked_arguments p) \
    {                                                                                  \
        long_rows<DTYPE>(p);                                                           \
    }

DEFINE(f32, OPS_F32)
DEFINE(f16, OPS_F16)
DEFINE(bf16, OPS_BF16)
