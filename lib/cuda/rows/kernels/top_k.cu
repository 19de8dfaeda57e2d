/* Top k, by threshold and rank. An element and its column make one integer, an entry, so no two are equal.
 *
 * Each group of a block's threads finds its best entry. The k-th best of those is a threshold that at least k
 * entries reach, and seldom many more. These are collected, and each one's rank is how many others beat it.
 * A large k takes several rounds. A long row is cut into parts, whose finalists meet in a cluster or in a
 * second kernel. */
#include "cuda/device/codes.cuh"
#include "cuda/device/mailbox.cuh"
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

/* The high half orders the values, and the low half the columns. No entry is 0, or all ones. */
template <class real> using Entry = std::conditional_t<sizeof(real) == 4, uint64_t, unsigned __int128>;

template <class real> constexpr int BITS = 8 * sizeof(real);
template <class real> constexpr Raw<real> SIGN = (Raw<real>)1 << (BITS<real> - 1);

template <class real> DEVICE_FN Raw<real> key_of(real x)
{
    Raw<real> bits;
    memcpy(&bits, &x, sizeof x);
    return isnan(x) ? ~(Raw<real>)1 : x < 0 ? ~bits : bits | SIGN<real>;
}

template <class real> DEVICE_FN Entry<real> entry_of(real x, int64_t column)
{
    return (Entry<real>)key_of(x) << BITS<real> | (Raw<real>)~(Raw<real>)column;
}

/* But for the sign of a zero, and the bits of a NaN. */
template <class real> DEVICE_FN real value_of(Entry<real> entry)
{
    const Raw<real> key = entry >> BITS<real>, bits = key & SIGN<real> ? key ^ SIGN<real> : ~key;
    real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

struct Better {
    template <class E> DEVICE_FN E operator()(E a, E b) const
    {
        return a > b ? a : b;
    }
};

template <class E> DEVICE_FN E best_in_warp(E entry)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof entry == 8) {
        const uint32_t key = __reduce_max_sync(~0U, (uint32_t)(entry >> 32));
        return (E)key << 32 | __reduce_max_sync(~0U, entry >> 32 == key ? (uint32_t)entry : 0);
    }
#endif
    return fold(entry, Better{});
}

/* ---- A thread's share of the entries ---- */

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

/* The same for a row that starts on a chunk. Most chunks are judged by their highest element alone. */
template <int DTYPE> struct ChunkedShare {
    static constexpr int N = CHUNK / SIZE<DTYPE>, TURNS = TOP_K_CHUNKS;
    using E = Entry<float>;
    const char *row;
    int first, end;
    int whole = end / N * N, step = blockDim.x * N;

    /* NaN wins. */
    DEVICE_FN static float higher(float a, float b)
    {
#if __CUDA_ARCH__ >= 800
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
#else
        return isnan(a) || a > b ? a : b;
#endif
    }

    /* Calls visit(chunk, its first column, its highest key), in the order of the columns. */
    template <class Visit> DEVICE_FN void each_chunk(Visit visit) const
    {
#pragma unroll 1
        for (int at = first + threadIdx.x * N; at < whole; at += TURNS * step) {
            Chunk<DTYPE> chunk[TURNS];
            UNROLL
            for (int turn = 0; turn < TURNS; turn++)
                chunk[turn] = ((const Chunk<DTYPE> *)row)[(uint32_t)min(at + turn * step, whole - N) / N];
            UNROLL
            for (int turn = 0; turn < TURNS; turn++) {
                float highest = chunk[turn][0];
                UNROLL
                for (int i = 1; i < N; i++)
                    highest = higher(highest, chunk[turn][i]);
                visit(chunk[turn], at + turn * step, at + turn * step < whole ? key_of(highest) : 0);
            }
        }
    }

    /* The first threads each have an element past the whole chunks, and the others get 0. */
    DEVICE_FN E loose_entry() const
    {
        const int64_t column = whole + threadIdx.x;
        return column < end ? entry_of(load<float>(row + column * SIZE<DTYPE>, DTYPE), column) : 0;
    }

    DEVICE_FN E best() const
    {
        Chunk<DTYPE> best_chunk = {};
        uint32_t best_key = 0, column = 0;
        each_chunk([&](const Chunk<DTYPE> &chunk, int at, uint32_t key) {
            if (key > best_key)
                best_chunk = chunk, best_key = key, column = at;
        });
        const float highest = value_of<float>((E)best_key << 32);
        int place = N - 1;
        UNROLL
        for (int i = N - 2; i >= 0; i--)
            place = best_chunk[i] < highest || (isnan(highest) && !isnan(best_chunk[i])) ? place : i;
        return Better{}(best_key == 0 ? 0 : (E)best_key << 32 | ~(column + place), loose_entry());
    }

    /* It may leave out what is under the threshold. */
    template <class Visit> DEVICE_FN void each(E threshold, Visit visit) const
    {
        each_chunk([&](const Chunk<DTYPE> &chunk, int at, uint32_t key) {
            if (key == 0 || key < threshold >> 32)
                return;
            UNROLL
            for (int i = 0; i < N; i++)
                visit(entry_of(chunk[i], at + i));
        });
        if (const E entry = loose_entry())
            visit(entry);
    }
};

/* ---- Ranking ---- */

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
    template <class Each, class Emit> DEVICE_FN bool collect(int wanted, E best, Each each, Emit emit) const
    {
        const E threshold = shared.threshold;
        int slot = 0;
        if (best >= threshold)
            each(threshold, [&](E entry) {
                if (entry >= threshold && slot < room) {
                    slot = atomicAdd(&shared.found, 1);
                    if (slot < room)
                        list[slot] = entry;
                }
            });
        __syncthreads();
        const bool fits = shared.found <= room;
        const int count = min(shared.found, room);
        const int first_of_warp = warp_index() * WARP / width;
        for (int first = 0; first + first_of_warp < count; first += groups) {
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

    DEVICE_FN E *past_list() const
    {
        return list + room;
    }

    /* Emits the wanted best, from each thread's best entry. each(threshold, visit) shows a thread the entries
     * of its share that reach the threshold, and maybe more. The block must meet before the next round. */
    template <class Each, class Emit> DEVICE_FN void round(int wanted, E best, Each each, Emit emit) const
    {
        if (wanted == 1) {
            best = best_in_warp(best);
            if (lane_index() == 0)
                list[warp_index()] = best;
            __syncthreads();
            if (warp_index() == 0)
                best = best_in_warp(lane_index() < threads / WARP ? list[lane_index()] : 0);
            if (threadIdx.x == 0)
                emit(0, best);
            return;
        }
        /* Neighbours go to different groups, since the best often lie together: in a tie, they all do. */
        E *const bests = list + threads;
        bests[threadIdx.x] = best;
        if (threadIdx.x == 0)
            shared.threshold = 0, shared.found = 0;
        __syncthreads();
        const E of_group =
            join_lanes(bests[member * groups + ((group + member) & (groups - 1))], width, Better{});
        if (member == 0)
            list[group] = of_group;
        __syncthreads();
        if (rank_of(of_group, groups) == wanted - 1 && member == 0 && of_group != 0)
            shared.threshold = of_group;
        __syncthreads();
        while (!collect(wanted, best, each, emit)) {
            if (threadIdx.x == 0)
                shared.found = 0;
            __syncthreads();
        }
    }

    /* each(visit) shows a thread its share of k or more entries, and emit(rank, entry) takes a result. */
    template <class Each, class Emit> DEVICE_FN void run(Each each, Emit emit) const
    {
        E ceiling = ~(E)0; /* the last entry of the round before */
        const auto each_left = [&](E, auto visit) {
            each([&](E entry) {
                if (entry < ceiling)
                    visit(entry);
            });
        };
        for (int64_t done = 0; done < k; done += most) {
            E best = 0;
            each_left(0, [&](E entry) { best = Better{}(best, entry); });
            round(within(done, k, most), best, each_left,
                  [&](int rank, E entry) { emit(done + rank, entry); });
            ceiling = shared.threshold;
            __syncthreads();
        }
    }
};

/* ---- Kernels ---- */

/* Where a row's results go. */
template <class real> struct Results {
    const top_k_arguments &p;
    int64_t row;
    const char *x = locate(p.x, p.axis, ROW, row);
    char *indices = locate(p.indices, p.axis, ROW, row), *values = locate(p.values, p.axis, ROW, row);

    DEVICE_FN void operator()(int64_t rank, Entry<real> entry) const
    {
        const int64_t column = (Raw<real>)~(Raw<real>)entry;
        store_integer(indices + rank * p.indices.stride[COLUMN], p.indices.dtype, column);
        if (!p.values.data)
            return;
        real value = value_of<real>(entry);
        if (value == 0 || isnan(value))
            value = load<real>(x + column * p.x.stride[COLUMN], p.x.dtype);
        store(values + rank * p.values.stride[COLUMN], p.values.dtype, value);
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

/* Each block of a cluster has all their sorted lists of k, and ranks its own: a lane searches each list. */
DEVICE_FN void merge_finalists(const uint64_t *finalists, int k, const Results<float> &results)
{
    const int block = threadIdx.x % MOST_IN_CLUSTER;
    for (int first = warp_index() * WARP; first < k * MOST_IN_CLUSTER; first += blockDim.x) {
        const int own = (first + lane_index()) / MOST_IN_CLUSTER;
        const uint64_t entry = finalists[blockIdx.y * k + min(own, k - 1)];
        int better = 0;
        for (int step = block < gridDim.y ? 1 << (31 - __clz(k)) : 0; step > 0; step /= 2)
            better += better + step <= k && finalists[block * k + better + step - 1] > entry ? step : 0;
        const int rank = join_lanes(better, MOST_IN_CLUSTER, Sum<int>{});
        if (block == 0 && own < k && rank < k)
            results(rank, entry);
    }
}

/* One round, on a row that starts on a chunk. The grid's x is the row, and its y the part. */
template <int DTYPE> DEVICE_FN void top_k_chunks(const top_k_arguments &p)
{
    using E = Entry<float>;
    __shared__ Mailbox mailbox[1];
    release_next_kernel();
    const int k = (int)p.k, part = blockIdx.y, parts = gridDim.y, first = part * (int)p.part_columns;
    const bool is_cluster = parts > 1 && !p.finalists;
    if (is_cluster)
        open_mailboxes(mailbox, parts * k * sizeof(E));
    const Ranking<E> ranking(k);
    const Results<float> results = {p, blockIdx.x};
    const ChunkedShare<DTYPE> share = {
        results.x, first, (int)(part + 1 == parts ? p.axis[COLUMN].size : first + p.part_columns)};
    E *const finalists = ranking.past_list();
    if (is_cluster)
        await_cluster();
    await_earlier_kernels();
    ranking.round(
        k, share.best(), [&](E threshold, auto visit) { share.each(threshold, visit); },
        [&](int rank, E entry) {
            if (is_cluster) {
#pragma unroll 1
                for (int block = 0; block < parts; block++)
                    mailbox->send(block, &finalists[part * k + rank], entry);
            } else if (p.finalists) {
                ((E *)p.finalists)[((int64_t)blockIdx.x * parts + part) * k + rank] = entry;
            } else {
                results(rank, entry);
            }
        });
    if (is_cluster) {
        mailbox->await();
        merge_finalists(finalists, k, results);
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

#define DEFINE(name, body)                                               \
    KERNEL(MOST_THREADS) name(const __grid_constant__ top_k_arguments p) \
    {                                                                    \
        body(p);                                                         \
    }

DEFINE(top_k_f32, top_k<float>)
DEFINE(top_k_f64, top_k<double>)
DEFINE(top_k_chunks_f32, top_k_chunks<OPS_F32>)
DEFINE(top_k_chunks_f16, top_k_chunks<OPS_F16>)
DEFINE(top_k_chunks_bf16, top_k_chunks<OPS_BF16>)
DEFINE(top_k_parts_f32, top_k_parts<float>)
DEFINE(top_k_parts_f64, top_k_parts<double>)
