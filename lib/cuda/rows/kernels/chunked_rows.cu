/* Softmax and the norms on rows of whole chunks. A team's threads take the chunks of its row in turn.
 *
 * The formulas are written once, over a row that is either held in registers or read again for each pass,
 * from shared memory if it fits. The blocks of a cluster each take a part of a row, and exchange their
 * totals. */
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/totals.cuh"

template <int DTYPE> constexpr int PER_CHUNK = CHUNK / SIZE<DTYPE>;
constexpr int LONG_ROW_ELEMENTS = 16; /* that a thread has in flight */
constexpr int STAGED_ELEMENTS = 8;    /* the same from shared memory, with their gamma and beta */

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

struct InGlobal {
    const char *row;

    DEVICE_FN uint4 chunk(int64_t byte) const
    {
        return stream_chunk(row + byte);
    }
};

/* A block's part of a row. A thread reads only what it has copied itself, so it needs no barrier. */
struct InShared {
    uint32_t row; /* where column 0 would be */

    DEVICE_FN uint4 &chunk(int64_t byte) const
    {
        return *(uint4 *)shared_pointer(row + (uint32_t)byte);
    }
};

template <int DTYPE, int TURNS> struct HeldRow {
    static constexpr int N = PER_CHUNK<DTYPE>;
    Share share;
    float x[TURNS][N];

    /* `meanwhile` runs while the loads are in flight. */
    template <class Source, class Meanwhile>
    DEVICE_FN static HeldRow read(Source from, Share share, Meanwhile meanwhile)
    {
        uint4 raw[TURNS] = {};
        UNROLL
        for (int turn = 0; turn < TURNS; turn++) {
            if (share.has(turn))
                raw[turn] = from.chunk((int64_t)share.at(turn) * SIZE<DTYPE>);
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

    /* A row that is read in batches calls ahead(the batch's share) before it visits each. */
    template <class Ahead, class Visit> DEVICE_FN void each(Ahead, Visit visit) const
    {
        each(visit);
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

template <int DTYPE, int TURNS, class Source, class Pending = Unchanged> struct LongRow {
    Source from;
    Share share;
    Pending pending;

    template <class Function> DEVICE_FN auto through(Function function) const
    {
        return LongRow<DTYPE, TURNS, Source, Composed<Pending, Function>>{from, share, {pending, function}};
    }

    template <class Ahead, class Visit> DEVICE_FN void each(Ahead ahead, Visit visit) const
    {
#pragma unroll 1
        for (Share batch = share; batch.has(0); batch.first = batch.at(TURNS))
            HeldRow<DTYPE, TURNS>::read(from, batch, [&] { ahead(batch); }).through(pending).each(visit);
    }

    template <class Visit> DEVICE_FN void each(Visit visit) const
    {
        each([](Share) {}, visit);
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
            held[turn] = {};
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

template <int DTYPE, int EARLY_TURNS, class Team> class Normaliser
{
    static constexpr int N = PER_CHUNK<DTYPE>;
    const chunked_arguments &p;
    char *out;
    Term<N, EARLY_TURNS> gamma, beta;

    /* Joins term(x) over the row. */
    template <int STAGE, class Row, class Join, class Function = Unchanged>
    DEVICE_FN float total(const Row &row, Join join, Function term = {}) const
    {
        float value = join.identity();
        row.each([&](const float(&x)[N], int, int) {
            float group = join(term(x[0]), term(x[1]));
            UNROLL
            for (int i = 2; i < N; i += 2)
                group = join(group, join(term(x[i]), term(x[i + 1])));
            value = join(value, group);
        });
        return team.template total<STAGE>(value, join);
    }

    /* Left to itself, the compiler stores a chunk of f32 word by word in some of the kernels. */
    DEVICE_FN void put(int at, const float (&y)[N]) const
    {
        if (DTYPE == OPS_F32 && p.out.dtype == OPS_F32)
            asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"((float *)out + at), "f"(y[0]),
                         "f"(y[1]), "f"(y[2]), "f"(y[3]));
        else
            store_group(out, at, p.out.dtype, y);
    }

    template <class Row> DEVICE_FN void write(const Row &row) const
    {
        row.each([&](const float(&y)[N], int, int at) { put(at, y); });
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

    template <class Row> DEVICE_FN void norm(const Row &centred)
    {
        const float squares = total<1>(centred, Sum<float>{}, [](float x) { return x * x; });
        const float scale = rsqrtf(fmaf(squares, p.inverse_columns, p.epsilon));
        const auto ahead = [&](Share batch) { gamma.load_ahead(batch), beta.load_ahead(batch); };
        centred.each(ahead, [&](const float(&x)[N], int turn, int at) {
            float y[N], offset[N];
            gamma.get(turn, at, 1, y);
            beta.get(turn, at, -0.0F, offset);
            UNROLL
            for (int i = 0; i < N; i++)
                y[i] = fmaf(x[i] * scale, y[i], offset[i]);
            put(at, y);
        });
    }

  public:
    const Team team;
    const char *from;
    Share share;

    /* A team with no row has an empty share of the last, and still comes to the barriers. */
    DEVICE_FN explicit Normaliser(const chunked_arguments &p) : p(p), team(p.team_size)
    {
        uint32_t number = threadIdx.x;
        const int member = take_remainder(number, p.team_size), size = p.team_size.value;
        const uint32_t wanted = blockIdx.x * p.teams + number, row = min(wanted, p.rows - 1);
        const int first = Team::IS_SPLIT ? blockIdx.y * p.part_columns : 0;
        share = {first + member * N, size * N,
                 wanted == row ? first + min(p.columns - first, p.part_columns) : 0};
        from = locate<ROW>(p.x, p.axes, row);
        out = locate<ROW>(p.out, p.axes, row);
        gamma.row = locate<ROW>(p.gamma, p.axes, row), gamma.dtype = p.gamma.dtype;
        beta.row = locate<ROW>(p.beta, p.axes, row), beta.dtype = p.beta.dtype;
        settle(from), settle(out);
    }

    DEVICE_FN void prepare_terms()
    {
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

    template <class Row> DEVICE_FN void finish(const Row &row, uint32_t origin)
    {
        if (p.normaliser == RMS_NORM)
            norm(row);
        else if (p.normaliser == LAYER_NORM)
            norm(centre(row, widen(origin, DTYPE)));
        else
            softmax(row);
    }
};

/* ---- Kernels ---- */

/* A launch's arguments start out of cache, and before the wait a miss is free. */
DEVICE_FN void fetch_arguments(const chunked_arguments &p)
{
    constexpr int LINE = 64;
    uint32_t all = 0;
    UNROLL
    for (int word = 0; word < sizeof p / 4; word += LINE / 4)
        all ^= ((const uint32_t *)&p)[word];
    pinned(all);
}

template <int DTYPE, int TURNS, int EARLY_TURNS, class Team>
DEVICE_FN void held_rows(const chunked_arguments &p)
{
    release_next_kernel();
    Normaliser<DTYPE, EARLY_TURNS, Team> work(p);
    work.prepare_terms();
    work.team.await_blocks();
    if (EARLY_TURNS > 0)
        fetch_arguments(p);
    await_earlier_kernels();
    const uint32_t origin = work.load_origin();
    const auto row = HeldRow<DTYPE, TURNS>::read(InGlobal{work.from}, work.share, [&] { work.load_terms(); });
    work.finish(row, origin);
}

template <int DTYPE> DEVICE_FN void staged_rows(const chunked_arguments &p)
{
    extern __shared__ __align__(CHUNK) char part[];
    release_next_kernel();
    constexpr int TURNS = STAGED_ELEMENTS / PER_CHUNK<DTYPE>;
    Normaliser<DTYPE, TURNS, WithinCluster> work(p);
    const InShared staged = {shared_address(part) - blockIdx.y * p.part_columns * SIZE<DTYPE>};
    await_earlier_kernels();
    const uint32_t origin = work.load_origin();
#pragma unroll 4
    for (int at = work.share.first; at < work.share.end; at += work.share.step)
        copy_chunk((char *)&staged.chunk(at * SIZE<DTYPE>), work.from + at * SIZE<DTYPE>);
    close_copy_group();
    work.team.await_blocks();
    await_copies(0);
    work.finish(LongRow<DTYPE, TURNS, InShared>{staged, work.share}, origin);
}

template <int DTYPE> DEVICE_FN void long_rows(const chunked_arguments &p)
{
    release_next_kernel();
    Normaliser<DTYPE, 0, WithinCluster> work(p);
    work.team.await_blocks();
    await_earlier_kernels();
    work.finish(LongRow<DTYPE, LONG_ROW_ELEMENTS / PER_CHUNK<DTYPE>, InGlobal>{{work.from}, work.share},
                work.load_origin());
}

template <int DTYPE> DEVICE_FN void few_rows(const chunked_arguments &p)
{
    constexpr int TURNS = FEW_ROWS_ELEMENTS / PER_CHUNK<DTYPE>;
    held_rows<DTYPE, TURNS, TURNS, WithinBlock>(p);
}

template <int DTYPE> DEVICE_FN void split_rows(const chunked_arguments &p)
{
    constexpr int TURNS = FEW_ROWS_ELEMENTS / PER_CHUNK<DTYPE>;
    held_rows<DTYPE, TURNS, TURNS, WithinCluster>(p);
}

template <int DTYPE> DEVICE_FN void many_rows(const chunked_arguments &p)
{
    held_rows<DTYPE, MANY_ROWS_CHUNKS, 0, WithinBlock>(p);
}

#define DEFINE(name, type, DTYPE)                                                   \
    KERNEL(MOST_THREADS) name##_##type(const __grid_constant__ chunked_arguments p) \
    {                                                                               \
        name<DTYPE>(p);                                                             \
    }
#define DEFINE_EACH_TYPE(name) \
    DEFINE(name, f32, OPS_F32) DEFINE(name, f16, OPS_F16) DEFINE(name, bf16, OPS_BF16)

DEFINE_EACH_TYPE(few_rows)
DEFINE_EACH_TYPE(split_rows)
DEFINE_EACH_TYPE(many_rows)
DEFINE_EACH_TYPE(staged_rows)
DEFINE_EACH_TYPE(long_rows)
