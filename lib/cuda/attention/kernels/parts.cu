/* Attention on a few rows, without tensor cores and in the order of OPS_REPRODUCIBLE. It takes any call.
 *
 * A block takes one part of the keys at a time, and each warp one run of that. For the scores a lane has a
 * key, and for the values a column, so no sum crosses lanes but that of the weights. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/slices.cuh"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/rows/kernels/team.cuh"

static_assert(KEY_RUN == WARP && KEY_PART == BLOCK_THREADS, "a thread has one key of a part");

DEVICE_FN float capped(float score, float cap)
{
    return cap * Fitted::math_tanh(score * (1 / cap));
}

DEVICE_FN double capped(double score, double cap)
{
    return cap * tanh(score / cap);
}

template <class real, int ROWS> class Parts
{
    /* One number for each row. */
    struct alignas(sizeof(real) * ROWS < CHUNK ? sizeof(real) * ROWS : CHUNK) Column {
        real of[ROWS];
    };

    const attention_arguments &call;
    Task task;
    const int own_row =
        threadIdx.x % ROWS; /* whose softmax this thread keeps, and whose outputs it adds up */

    /* In shared memory, after the rings. */
    Column *weights, *runs, *highests, *sums, *q, *totals;

    /* Within the warp's current run: the keys that each row sees. */
    int first[ROWS], end[ROWS];

    template <class Visit> DEVICE_FN static void with_type(int dtype, Visit visit)
    {
        if constexpr (sizeof(real) == 8)
            visit(Type<OPS_F64>{});
        else if (dtype == OPS_F32)
            visit(Type<OPS_F32>{});
        else if (dtype == OPS_F16)
            visit(Type<OPS_F16>{});
        else
            visit(Type<OPS_BF16>{});
    }

    DEVICE_FN static int padded(int size)
    {
        return (size + CHUNK / 2 - 1) & -(CHUNK / 2);
    }

    /* `q` is at the slice's first element. */
    template <int DTYPE>
    DEVICE_FN static void add_products(Column &score, const char *slice, const Column *q, int bytes)
    {
        constexpr int PER_CHUNK = CHUNK / SIZE<DTYPE>;
        const auto add = [&](int byte) {
            const Chunk<DTYPE> key = *(const Chunk<DTYPE> *)(slice + place_in_slice(lane_index(), byte));
            UNROLL
            for (int i = 0; i < PER_CHUNK; i++) {
                const Column query = q[byte / SIZE<DTYPE> + i];
                UNROLL
                for (int row = 0; row < ROWS; row++)
                    score.of[row] = fma(query.of[row], key[i], score.of[row]);
            }
        };
        if (ROWS <= 4 && bytes == SLICE_BYTES) {
            UNROLL
            for (int byte = 0; byte < SLICE_BYTES; byte += CHUNK)
                add(byte);
            return;
        }
#pragma unroll 2
        for (int byte = 0; byte < bytes; byte += CHUNK)
            add(byte);
    }

    /* Those of this lane's key; -inf for a row that does not see it. */
    DEVICE_FN Column scores(Ring &ring, const Cache &k, int64_t run, bool any_seen) const
    {
        Column score = {};
        for (int byte = 0; byte < k.bytes; byte += SLICE_BYTES) {
            const char *const slice = ring.await_slice();
            if (any_seen)
                with_type(call.k.dtype, [&](auto type) {
                    add_products<type.DTYPE>(score, slice, q + byte / type.BYTES,
                                             min(k.bytes - byte, SLICE_BYTES));
                });
            ring.release_slice();
        }
        UNROLL
        for (int row = 0; row < ROWS; row++) {
            const bool seen = lane_index() >= first[row] && lane_index() < end[row];
            score.of[row] = seen ? score.of[row] * (real)call.scale : (real)-INFINITY;
            if (seen && (call.soft_cap != 0 || call.bias.data))
                score.of[row] = modified(call, score.of[row],
                                         call.bias.data ? task.start_of(call.bias, task.row(row)) : nullptr,
                                         run + lane_index());
        }
        return score;
    }

    static __device__ __noinline__ real modified(const attention_arguments &call, real score,
                                                 const char *biases, int64_t key)
    {
        if (call.soft_cap != 0)
            score = capped(score, (real)call.soft_cap);
        if (biases)
            score += Task::bias_at<real>(call.bias, biases, key);
        return score;
    }

    DEVICE_FN real highest_of_part(int row) const
    {
        real highest = LOWEST<real>;
        UNROLL
        for (int warp = 0; warp < PART_WARPS; warp++)
            highest = fmax(highest, highests[warp].of[row]);
        return highest;
    }

    /* Leaves the weights, and each run's sum of them, in shared memory. */
    DEVICE_FN void weigh(const Column &score) const
    {
        Column folded = score;
        UNROLL
        for (real &highest : folded.of)
            highest = warp_peak(fmax(highest, LOWEST<real>));
        if (lane_index() == 0)
            highests[warp_index()] = folded;
        __syncthreads();
        UNROLL
        for (int row = 0; row < ROWS; row++)
            folded.of[row] = decay(score.of[row] - highest_of_part(row));
        weights[threadIdx.x] = folded;
        UNROLL
        for (int half = WARP / 2; half > 0; half /= 2) {
            UNROLL
            for (real &sum : folded.of)
                sum += __shfl_xor_sync(~0U, sum, half);
        }
        if (lane_index() == 0)
            sums[warp_index()] = folded;
    }

    /* The run's weighted sum of one slice of v. A value that a row does not see may be NaN, so a weight of 0
     * will not do. */
    template <int DTYPE> DEVICE_FN void sum_values(const char *slice, bool any_seen) const
    {
        constexpr int PER_LANE = SIZE<DTYPE> == 2 ? 2 : 1, COLUMNS = SLICE_BYTES / SIZE<DTYPE>;
        const int column = lane_index() * PER_LANE % COLUMNS;
        Column sum[PER_LANE] = {};
        const auto add = [&](int key, bool masked) {
            const auto value =
                *(const Pack<DTYPE, PER_LANE> *)(slice + place_in_slice(key, column * SIZE<DTYPE>));
            const Column weight = weights[warp_index() * KEY_RUN + key];
            UNROLL
            for (int row = 0; row < ROWS; row++) {
                UNROLL
                for (int i = 0; i < PER_LANE; i++)
                    if (!masked || (key >= first[row] && key < end[row]))
                        sum[i].of[row] = fma(weight.of[row], value[i], sum[i].of[row]);
            }
        };
        if (first[ROWS - 1] == 0 && end[0] == KEY_RUN) {
#pragma unroll 1
            for (int top = 0; top < KEY_RUN; top += 2 * SLICE_CHUNKS) {
                __builtin_assume(top % SLICE_CHUNKS == 0);
                UNROLL
                for (int key = 0; key < 2 * SLICE_CHUNKS; key++)
                    add(top | key, false);
            }
        } else if (any_seen) {
#pragma unroll 2
            for (int key = first[0]; key < end[ROWS - 1]; key++)
                add(key, true);
        }
        UNROLL
        for (int i = 0; i < PER_LANE; i++)
            if (lane_index() * PER_LANE < COLUMNS)
                runs[warp_index() * SLICE_ELEMENTS + column + i] = sum[i];
    }

    DEVICE_FN static real sum_over_runs(const real *first, int pitch)
    {
        real sum = 0;
        UNROLL
        for (int warp = 0; warp < PART_WARPS; warp++)
            sum += first[warp * pitch];
        return sum;
    }

    /* Merges the part into the softmax and the totals. */
    DEVICE_FN void take_values(Ring &ring, Softmax<real> &softmax, bool any_seen) const
    {
        const int columns = SLICE_BYTES / element_size(call.v.dtype);
        Factors<real> factors = {};
        for (int column = 0; column < call.value_size; column += columns) {
            const char *const slice = ring.await_slice();
            with_type(call.v.dtype, [&](auto type) { sum_values<type.DTYPE>(slice, any_seen); });
            ring.release_slice();
            __syncthreads();
            if (column == 0)
                factors = softmax.take({highest_of_part(own_row), sum_over_runs(&sums->of[own_row], ROWS)});
            for (int item = threadIdx.x; item < min(columns, call.value_size - column) * ROWS;
                 item += BLOCK_THREADS) {
                real &total = ((real *)(totals + column))[item];
                total =
                    factors.merged(total, sum_over_runs((const real *)runs + item, SLICE_ELEMENTS * ROWS));
            }
            __syncthreads();
        }
    }

    /* Hands what has been merged to the merge kernel, and starts afresh. */
    DEVICE_FN void fill_slot(int64_t number, Softmax<real> &softmax) const
    {
        float *const slot = task.slot(own_row, number);
        for (int column = threadIdx.x / ROWS; column < call.value_size; column += BLOCK_THREADS / ROWS) {
            slot[column] = (float)totals[column].of[own_row];
            totals[column].of[own_row] = 0;
        }
        if (threadIdx.x < ROWS) {
            slot[call.value_size] = (float)softmax.highest;
            slot[call.value_size + 1] = (float)softmax.weight;
        }
        softmax = {LOWEST<real>, 0};
    }

  public:
    DEVICE_FN Parts(const attention_arguments &call, char *shared)
        : call(call), task(call, call.first_task + blockIdx.x)
    {
        weights = (Column *)(shared + PART_WARPS * call.stages * SLICE_SIZE);
        runs = weights + KEY_PART;
        highests = runs + PART_WARPS * SLICE_ELEMENTS;
        sums = highests + PART_WARPS;
        q = sums + PART_WARPS;
        totals = q + padded(call.size);
    }

    DEVICE_FN void run(char *shared)
    {
        const Task::Row row = task.row(own_row);
        const Cache k = {call.k, task.key_zero(call.k), call.size * element_size(call.k.dtype),
                         call.k_in_chunks};
        const Cache v = {call.v, task.key_zero(call.v), call.value_size * element_size(call.v.dtype),
                         call.v_in_chunks};
        const char *const query = task.start_of(call.q, row);
        char *const out = task.start_of(call.out, row);
        /* How many queries after the tile's first each row is. */
        const int64_t first_query = task.first_query;
        int later[ROWS];
        UNROLL
        for (int i = 0; i < ROWS; i++)
            later[i] = __shfl_sync(~0U, (int)(row.query - first_query), i);
        for (int item = threadIdx.x; item < call.value_size * ROWS; item += BLOCK_THREADS)
            ((real *)totals)[item] = 0;

        task.await_band();
        if (call.partials && call.slot_per_part && task.first_part() + blockIdx.y >= task.end_part())
            return;
        /* Asked for after the keys and values, the query would queue behind them all. */
        constexpr int STEP = BLOCK_THREADS / ROWS, AHEAD = ROWS < 4 ? 1 : 2;
        const auto element = [&](int column) {
            return column < call.size ? load_raw<real>(query + column * call.q.stride[COLUMN], call.q.dtype)
                                      : 0;
        };
        Raw<real> ahead[AHEAD];
        UNROLL
        for (int i = 0; i < AHEAD; i++)
            ahead[i] = element(threadIdx.x / ROWS + i * STEP);
        Ring ring(task, k, v, shared + warp_index() * call.stages * SLICE_SIZE);
        int column = threadIdx.x / ROWS;
        UNROLL
        for (int i = 0; i < AHEAD; i++, column += STEP) {
            if (column < padded(call.size))
                q[column].of[own_row] = widen(ahead[i], call.q.dtype);
        }
#pragma unroll 2
        for (; column < padded(call.size); column += STEP)
            q[column].of[own_row] = widen(element(column), call.q.dtype);
        Softmax<real> softmax =
            Softmax<real>::of_sink(call.partials ? (real)-INFINITY : task.sink<real>(row));
        __syncthreads();

        for (int64_t part = task.first_part() + blockIdx.y; part < task.end_part(); part += gridDim.y) {
            const int64_t run = part * KEY_PART + warp_index() * KEY_RUN;
            /* Here the band's diagonals cross the tile's first query. */
            const int from = (int)clamped(task.seen.first + first_query - run, -ROWS, KEY_RUN);
            const int to = (int)clamped(task.seen.end + first_query - run, -ROWS, KEY_RUN);
            const int length = in_run(task.seen.length, run);
            UNROLL
            for (int i = 0; i < ROWS; i++) {
                first[i] = max(from + later[i], 0);
                end[i] = min(to + later[i], length);
            }
            const bool any_seen = first[0] < end[ROWS - 1];
            weigh(scores(ring, k, run, any_seen));
            take_values(ring, softmax, any_seen);
            if (call.partials && call.slot_per_part)
                fill_slot(part - task.first_part(), softmax);
        }
        if (call.partials && !call.slot_per_part)
            fill_slot(blockIdx.y, softmax);
        if (call.partials || !row.exists)
            return;
        const real reciprocal = softmax.reciprocal(task.spoiled);
        for (int column = threadIdx.x / ROWS; column < call.value_size; column += BLOCK_THREADS / ROWS)
            store(out + column * call.out.stride[COLUMN], call.out.dtype,
                  fma(totals[column].of[own_row], reciprocal, (real)0));
    }
};

#define DEFINE(module, name, engine, type, same_type, rows, keys, size)             \
    KERNEL(BLOCK_THREADS, 2) name(const __grid_constant__ attention_arguments call) \
    {                                                                               \
        extern __shared__ __align__(CHUNK) char shared[];                           \
        release_next_kernel();                                                      \
        Parts<Real<OPS_##type>, rows>(call, shared).run(shared);                    \
    }

PARTS_KERNELS(DEFINE)
