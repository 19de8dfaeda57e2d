/* Top k, by threshold and rank. An element and its column make one integer, an entry, so no two are equal.
 *
 * Each group of a block's threads finds its best entry. The k-th best of those is a threshold that at least k
 * entries reach, and seldom many more. These are collected, and each one's rank is how many others beat it.
 * A large k takes several rounds. A long row is cut into parts, whose finalists a second kernel ranks. */
#include "cuda/device/codes.cuh"
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

/* The high half orders the values, and the low half the columns. No entry is 0, or all ones. */
template <class real> using Entry = std::conditional_t<sizeof(real) == 4, uint64_t, unsigned __int128>;

template <class real> DEVICE_FN Entry<real> entry_of(real x, int64_t column)
{
    using Half = Raw<real>;
    constexpr int BITS = 8 * sizeof(Half);
    constexpr Half SIGN = (Half)1 << (BITS - 1);
    Half bits;
    memcpy(&bits, &x, sizeof x);
    const Half key = isnan(x) ? ~(Half)1 : x < 0 ? ~bits : bits | SIGN;
    return (Entry<real>)key << BITS | (Half) ~(Half)column;
}

/* Calls visit(entry(load(i), i)) for a thread's share of the places from first to end. */
template <class Load, class Make, class Visit>
DEVICE_FN void visit_share(int64_t first, int64_t end, Load load, Make entry, Visit visit)
{
    constexpr int N = sizeof(decltype(entry(load(0), 0))) == 8 ? LOADS_IN_FLIGHT : LOADS_IN_FLIGHT / 2;
    const int threads = blockDim.x;
#pragma unroll 1
    for (int64_t at = first + threadIdx.x; at < end; at += N * threads) {
        const int left = within(at, end, N * threads);
        decltype(load(0)) raw[N];
        UNROLL
        for (int i = 0; i < N; i++)
            raw[i] = i * threads < left ? load(at + i * threads) : 0;
        UNROLL
        for (int i = 0; i < N; i++) {
            if (i * threads < left)
                visit(entry(raw[i], at + i * threads));
        }
    }
}

template <class E> class Ranking
{
    struct Shared {
        E threshold;
        int found;
    };
    Shared &shared;
    E *const list;
    const int threads = blockDim.x, room = CANDIDATES_PER_THREAD * threads;
    const int64_t k;
    const int most = (int)min(k, (int64_t)threads / 2); /* in a round */
    const int groups = max(power_of_two_from(2 * most), threads / WARP), width = threads / groups;
    const int group = threadIdx.x / width, member = threadIdx.x % width;

    DEVICE_FN static Shared &shared_part()
    {
        __shared__ Shared part;
        return part;
    }

    DEVICE_FN static E *shared_list()
    {
        extern __shared__ __align__(CHUNK) char bytes[];
        return (E *)bytes;
    }

    /* Among the first count in the list. A group's members share the counting. */
    DEVICE_FN int rank_of(E entry, int count) const
    {
        int rank = 0;
#pragma unroll 4
        for (int i = member; i < count; i += width)
            rank += list[i] > entry;
        return join_lanes(rank, width, Sum<int>{});
    }

    /* Ranks what reaches the threshold, and raises that to the last of the wanted. If the list had no room
     * for them all, it emits nothing, and says so: the next try will find fewer. */
    template <class Each, class Emit>
    DEVICE_FN bool collect(int wanted, E ceiling, Each each, Emit emit) const
    {
        const E threshold = shared.threshold;
        int slot = 0;
        each([&](E entry) {
            if (entry >= threshold && entry < ceiling && slot < room) {
                slot = atomicAdd(&shared.found, 1);
                if (slot < room)
                    list[slot] = entry;
            }
        });
        __syncthreads();
        const bool fits = shared.found <= room;
        const int count = min(shared.found, room);
        for (int first = 0; first < count; first += groups) {
            const E entry = first + group < count ? list[first + group] : 0;
            const int rank = rank_of(entry, count);
            if (member != 0 || entry == 0 || rank >= wanted)
                continue;
            if (fits)
                emit(rank, entry);
            if (rank == wanted - 1)
                shared.threshold = entry;
        }
        __syncthreads();
        return fits;
    }

  public:
    DEVICE_FN explicit Ranking(int64_t k) : shared(shared_part()), list(shared_list()), k(k)
    {
    }

    /* each(visit) shows a thread its share of k or more entries, and emit(rank, entry) takes a result. */
    template <class Each, class Emit> DEVICE_FN void run(Each each, Emit emit) const
    {
        const auto better = [](E a, E b) { return a > b ? a : b; };
        E ceiling = ~(E)0; /* the last entry of the round before */
        for (int64_t done = 0; done < k; done += most) {
            const int wanted = within(done, k, most);
            E best = 0;
            each([&](E entry) { best = entry < ceiling ? better(best, entry) : best; });
            best = join_lanes(best, width, better);
            if (member == 0)
                list[group] = best;
            if (threadIdx.x == 0)
                shared.threshold = 0;
            __syncthreads();
            const bool is_last = rank_of(best, groups) == wanted - 1 && member == 0 && best != 0;
            if (wanted == 1) {
                if (is_last)
                    emit(done, best);
                break;
            }
            if (is_last)
                shared.threshold = best;
            do {
                if (threadIdx.x == 0)
                    shared.found = 0;
                __syncthreads();
            } while (!collect(wanted, ceiling, each, [&](int rank, E entry) { emit(done + rank, entry); }));
            ceiling = shared.threshold;
            __syncthreads();
        }
        __syncthreads();
    }
};

/* Where a row's results go. A value is read again, as its entry has lost the sign of a zero. */
template <class real> struct Results {
    const top_k_arguments &p;
    int64_t row;
    const char *x = locate(p.x, p.axis, ROW, row);
    char *indices = locate(p.indices, p.axis, ROW, row), *values = locate(p.values, p.axis, ROW, row);

    DEVICE_FN void operator()(int64_t rank, Entry<real> entry) const
    {
        const int64_t column = (Raw<real>)~(Raw<real>)entry;
        store_integer(indices + rank * p.indices.stride[COLUMN], p.indices.dtype, column);
        if (p.values.data)
            store(values + rank * p.values.stride[COLUMN], p.values.dtype,
                  load<real>(x + column * p.x.stride[COLUMN], p.x.dtype));
    }
};

template <class real> DEVICE_FN void top_k(const top_k_arguments &p)
{
    using E = Entry<real>;
    const Ranking<E> ranking(p.k);
    release_next_kernel();
    for (int64_t job = blockIdx.x; job < p.rows * p.parts.size; job += gridDim.x) {
        int64_t row = job;
        const int64_t part = take_remainder(row, p.parts), first = part * p.part_columns;
        const int64_t end = part + 1 == p.parts.size ? p.axis[COLUMN].size : first + p.part_columns;
        const Results<real> results = {p, row};
        const auto element = [&](int64_t at) {
            return load_raw<real>(results.x + at * p.x.stride[COLUMN], p.x.dtype);
        };
        const auto entry = [&](Raw<real> raw, int64_t at) { return entry_of(widen(raw, p.x.dtype), at); };
        await_earlier_kernels();
        ranking.run([&](auto visit) { visit_share(first, end, element, entry, visit); },
                    [&](int64_t rank, E chosen) {
                        if (p.finalists)
                            ((E *)p.finalists)[job * p.k + rank] = chosen;
                        else
                            results(rank, chosen);
                    });
    }
}

/* A block for each row. */
template <class real> DEVICE_FN void top_k_parts(const top_k_arguments &p)
{
    using E = Entry<real>;
    release_next_kernel();
    const Ranking<E> ranking(p.k);
    const Results<real> results = {p, blockIdx.x};
    const int64_t count = p.parts.size * p.k;
    const E *const finalists = (const E *)p.finalists + blockIdx.x * count;
    const auto finalist = [&](int64_t at) { return finalists[at]; };
    const auto entry = [](E raw, int64_t) { return raw; };
    await_earlier_kernels();
    ranking.run([&](auto visit) { visit_share(0, count, finalist, entry, visit); }, results);
}

KERNEL(MOST_THREADS) top_k_f32(const __grid_constant__ top_k_arguments p)
{
    top_k<float>(p);
}

KERNEL(MOST_THREADS) top_k_f64(const __grid_constant__ top_k_arguments p)
{
    top_k<double>(p);
}

KERNEL(MOST_THREADS) top_k_parts_f32(const __grid_constant__ top_k_arguments p)
{
    top_k_parts<float>(p);
}

KERNEL(MOST_THREADS) top_k_parts_f64(const __grid_constant__ top_k_arguments p)
{
    top_k_parts<double>(p);
}
