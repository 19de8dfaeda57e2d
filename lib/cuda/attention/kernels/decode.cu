/* Attention on a few rows of one 16-bit type, as when a token is decoded. Each warp takes keys of its own
 * straight to registers and tensor cores, and only their totals meet in shared memory.
 *
 * The order of a sum's terms is free, so a lane takes whole chunks as they lie in memory. The scores come out
 * as rows by keys, which is how the second product wants its right factor; so that one makes the totals'
 * transpose. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/attention/kernels/task.cuh"

constexpr int WARPS = BLOCK_THREADS / WARP;

/* A cluster's barrier, in two halves. Only Hopper and later are asked for one. */
DEVICE_FN void arrive_in_cluster()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
}

DEVICE_FN void await_cluster()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

DEVICE_FN float *in_first_block(float *shared)
{
#if __CUDA_ARCH__ >= 900
    asm("mapa.u64 %0, %0, 0;" : "+l"(shared));
#endif
    return shared;
}

template <int DTYPE, int BLOCK_KEYS, int SIZE> class Decode
{
    static constexpr int KEYS = BLOCK_KEYS / WARPS, STEPS = KEYS / 16;
    static constexpr int K_CHUNKS = SIZE / 32, V_CHUNKS = SIZE / 64; /* that a lane takes of a key */
    static constexpr int PITCH = SIZE + DECODE_PADDING;

    const attention_arguments &call;
    Task task;
    const int eighth = lane_index() / 4, quarter = lane_index() % 4;

    /* In the first product a lane has row and key `eighth`, and every fourth chunk from `quarter`. Its scores
     * are those of that row on keys 2 `quarter` and the next, of each 8. In the second it has the values of
     * those keys, every eighth chunk from `eighth`, and their totals for rows 2 `quarter` and the next. */
    uint4 *q; /* in shared memory, for want of registers; a warp apart */
    float score[2 * STEPS][4], total[V_CHUNKS][4][4] = {};
    float highest = LOWEST<float>, weight = 0; /* the weight is this lane's share */

    DEVICE_FN static uint4 chunk_or_zeros(const char *from, bool exists)
    {
        return exists ? stream_chunk(from) : uint4{};
    }

    DEVICE_FN int scored_key(int i) const
    {
        return i / 2 * 8 + 2 * quarter + i % 2;
    }

    /* `first` and `end` bound the keys that this lane's row sees. */
    DEVICE_FN void finish_scores(int64_t origin, int first, int end)
    {
        UNROLL
        for (int i = 0; i < 4 * STEPS; i++) {
            float &s = score[i / 2][i % 2];
            s = scored_key(i) >= first && scored_key(i) < end ? s * (float)call.scale : -INFINITY;
        }
        if (call.soft_cap == 0 && !call.bias.data)
            return;
        const char *const biases = task.start_of(call.bias, task.row(eighth));
        UNROLL
        for (int i = 0; i < 4 * STEPS; i++) {
            float &s = score[i / 2][i % 2];
            if (scored_key(i) < first || scored_key(i) >= end)
                continue;
            s = call.soft_cap != 0 ? quickly_capped(s, (float)call.soft_cap) : s;
            s += call.bias.data ? Task::bias_at<float>(call.bias, biases, origin + scored_key(i)) : 0;
        }
    }

    DEVICE_FN void weigh()
    {
        float top = highest;
        UNROLL
        for (int i = 0; i < 4 * STEPS; i++)
            top = fmaxf(top, score[i / 2][i % 2]);
        top = highest_across<4>(top);
        const float factor = power_of_2((highest - top) * LOG2_E);
        highest = top;
        weight *= factor;
        UNROLL
        for (int i = 0; i < 4 * STEPS; i++)
            weight += score[i / 2][i % 2] = power_of_2((score[i / 2][i % 2] - top) * LOG2_E);
        const float of_row[] = {__shfl_sync(~0U, factor, 8 * quarter),
                                __shfl_sync(~0U, factor, 8 * quarter + 4)};
        UNROLL
        for (int i = 0; i < V_CHUNKS * 16; i++)
            total[i / 16][i / 4 % 4][i % 4] *= of_row[i % 2];
    }

    /* `values` are this lane's four keys of one step. A word holds two columns of a key, and the tensor cores
     * want two keys of a column. */
    DEVICE_FN void multiply_values(int step, int chunk, const uint4 (&values)[4])
    {
        constexpr int LOW_HALVES = 0x5410, HIGH_HALVES = 0x7632;
        const uint32_t low = Pack<DTYPE, 2>::of(score[2 * step]).word[0],
                       high = Pack<DTYPE, 2>::of(score[2 * step + 1]).word[0];
        UNROLL
        for (int word = 0; word < 4; word++) {
            const auto of = [&](int key) { return Chunk<DTYPE>::of(values[key]).word[word]; };
            const uint4 columns = {
                __byte_perm(of(0), of(1), LOW_HALVES), __byte_perm(of(0), of(1), HIGH_HALVES),
                __byte_perm(of(2), of(3), LOW_HALVES), __byte_perm(of(2), of(3), HIGH_HALVES)};
            multiply_matrices<DTYPE>(total[chunk][word], columns, low, high);
        }
    }

    /* Takes KEYS keys from `origin` on, of which `count` may be read. k and v are at this lane's first chunk
     * of them. */
    DEVICE_FN void take_keys(const char *k, const char *v, int64_t origin, int count, int first, int end)
    {
        /* Hidden from the compiler, which would keep each multiple in two registers. */
        int64_t k_pitch = call.k.stride[ROW], v_pitch = call.v.stride[ROW];
        asm volatile("" : "+l"(k_pitch), "+l"(v_pitch));
        uint4 keys[2 * STEPS][K_CHUNKS], values[STEPS][V_CHUNKS][4];
        UNROLL
        for (int i = 0; i < 2 * STEPS * K_CHUNKS; i++) {
            const int key = i / K_CHUNKS * 8, chunk = i % K_CHUNKS * 4;
            keys[i / K_CHUNKS][i % K_CHUNKS] = chunk_or_zeros(
                k + key * k_pitch + chunk * CHUNK, key + eighth < count && 8 * (chunk + quarter) < call.size);
        }
        UNROLL
        for (int i = 0; i < 4 * STEPS * V_CHUNKS; i++) {
            const int key = i / V_CHUNKS, chunk = i % V_CHUNKS * 8;
            values[key / 4][i % V_CHUNKS][key % 4] =
                chunk_or_zeros(v + (key / 2 * 8 + key % 2) * v_pitch + chunk * CHUNK,
                               scored_key(key) < count && 8 * (chunk + eighth) < call.value_size);
        }
        memset(score, 0, sizeof score);
        await_copies(0);
        UNROLL
        for (int i = 0; i < 2 * STEPS * K_CHUNKS; i++) {
            const uint4 query = q[i / (2 * STEPS) * WARP], key = keys[i % (2 * STEPS)][i / (2 * STEPS)];
            multiply_matrices<DTYPE>(score[i % (2 * STEPS)], {query.x, 0, query.y, 0}, key.x, key.y);
            multiply_matrices<DTYPE>(score[i % (2 * STEPS)], {query.z, 0, query.w, 0}, key.z, key.w);
        }
        finish_scores(origin, first, end);
        weigh();
        UNROLL
        for (int i = 0; i < STEPS * V_CHUNKS; i++)
            multiply_values(i / V_CHUNKS, i % V_CHUNKS, values[i / V_CHUNKS][i % V_CHUNKS]);
    }

    /* `own` is this warp's [row][PITCH]. */
    DEVICE_FN void put_down(float *own) const
    {
        const float whole = sum_across<4>(weight);
        if (quarter == 0)
            *(float2 *)(own + eighth * PITCH + SIZE) = {highest, whole};
        UNROLL
        for (int i = 0; i < 4 * V_CHUNKS; i++) {
            const int row = i % 2, word = i / 2 % 2 * 2;
            const auto &sums = total[i / 4];
            if (2 * quarter + row < task.rows)
                *(float4 *)(own + (2 * quarter + row) * PITCH + i / 4 * 64 + 8 * eighth + 2 * word) = {
                    sums[word][row], sums[word][2 + row], sums[word + 1][row], sums[word + 1][2 + row]};
        }
    }

    struct Merged {
        Softmax<float> softmax;
        float sum[SIZE / WARP]; /* of every 32nd column */

        DEVICE_FN void put_down(float *row, int size) const
        {
            UNROLL
            for (int i = 0; i < SIZE / WARP; i++)
                if (i * WARP + lane_index() < size)
                    row[i * WARP + lane_index()] = sum[i];
            if (lane_index() == 0)
                *(float2 *)(row + size) = {softmax.highest, softmax.weight};
        }
    };

    /* A warp merges its row of all the warps', or of all a cluster's blocks. `first` is that row of the
     * first. */
    DEVICE_FN static Merged merge(const float *first)
    {
        const float2 own = *(const float2 *)(first + lane_index() % WARPS * DECODE_ROWS * PITCH + SIZE);
        Merged merged = {{highest_across<WARPS>(own.x), 0}, {}};
        const float own_factor = power_of_2((own.x - merged.softmax.highest) * LOG2_E);
        merged.softmax.weight = sum_across<WARPS>(own.y * own_factor);
        UNROLL
        for (int warp = 0; warp < WARPS; warp++) {
            const float factor = __shfl_sync(~0U, own_factor, warp);
            UNROLL
            for (int i = 0; i < SIZE / WARP; i++)
                merged.sum[i] =
                    fmaf(first[warp * DECODE_ROWS * PITCH + i * WARP + lane_index()], factor, merged.sum[i]);
        }
        return merged;
    }

    DEVICE_FN void store_row(Merged merged, Task::Row row, char *out) const
    {
        const float beside_sink =
            call.sinks.data ? merged.softmax.take(Softmax<float>::of_sink(task.sink<float>(row))).of_total
                            : 1;
        const float factor = beside_sink * merged.softmax.reciprocal(task.spoiled);
        UNROLL
        for (int i = 0; i < SIZE / WARP; i++)
            if (i * WARP + lane_index() < call.value_size)
                store(out + (i * WARP + lane_index()) * call.out.stride[COLUMN], call.out.dtype,
                      merged.sum[i] * factor);
    }

    /* `totals` is this warp's row of the first warp's. */
    DEVICE_FN void finish(float *totals) const
    {
        const Task::Row row = task.row(warp_index());
        char *const out = task.start_of(call.out, row);
        __syncthreads();
        if (call.in_cluster) {
            float *const blocks = totals + WARPS * DECODE_ROWS * PITCH;
            await_cluster(); /* the first block has started */
            if (row.exists)
                merge(totals).put_down(in_first_block(blocks) + blockIdx.y * DECODE_ROWS * PITCH, SIZE);
            arrive_in_cluster();
            await_cluster();
            totals = blocks;
        }
        if (!row.exists || (call.in_cluster && blockIdx.y > 0))
            return;
        const Merged merged = merge(totals);
        if (call.partials)
            merged.put_down(task.slot(warp_index(), blockIdx.y), call.value_size);
        else
            store_row(merged, row, out);
    }

  public:
    DEVICE_FN explicit Decode(const attention_arguments &call)
        : call(call), task(call, call.first_task + blockIdx.x)
    {
    }

    DEVICE_FN void run(float *shared)
    {
        const Task::Row scored = task.row(eighth);
        const char *query = task.start_of(call.q, scored) + quarter * CHUNK;
        const char *k = task.key_zero(call.k) + eighth * call.k.stride[ROW] + quarter * CHUNK;
        const char *v = task.key_zero(call.v) + 2 * quarter * call.v.stride[ROW] + eighth * CHUNK;
        settle(query), settle(k), settle(v);
        float *const own = shared + warp_index() * DECODE_ROWS * PITCH;
        q = (uint4 *)own + lane_index();
        if (call.in_cluster)
            arrive_in_cluster();
        task.await_band();
        UNROLL
        for (int i = 0; i < K_CHUNKS; i++)
            copy_or_clear((char *)&q[i * WARP], query + 4 * i * CHUNK, 8 * (4 * i + quarter) < call.size);
        close_copy_group();
        const int first = (int)first_seen(task.seen, scored.query),
                  end = (int)end_of_seen(task.seen, scored.query);
        const int end_key = (int)task.end_key;
        for (int key = (int)task.first_key + blockIdx.y * BLOCK_KEYS + warp_index() * KEYS; key < end_key;
             key += gridDim.y * BLOCK_KEYS)
            take_keys(k + key * call.k.stride[ROW], v + key * call.v.stride[ROW], key, end_key - key,
                      first - key, end - key);
        await_copies(0);
        __syncwarp();
        put_down(own);
        finish(shared + warp_index() * PITCH);
    }
};

#define DEFINE(module, name, engine, type, same_type, rows, keys, size)                               \
    KERNEL(BLOCK_THREADS, size <= 128 ? 2 : 1) name(const __grid_constant__ attention_arguments call) \
    {                                                                                                 \
        extern __shared__ __align__(CHUNK) float shared[];                                            \
        release_next_kernel();                                                                        \
        Decode<OPS_##type, keys, size>(call).run(shared);                                             \
    }

DECODE_KERNELS(DEFINE)
