/* Attention on a few rows of one 16-bit type, as when a token is decoded. Each warp takes keys of its own to
 * the tensor cores, through its own shared memory, and only their totals meet.
 *
 * The scores come out as rows by keys, which is how the second product wants its right factor. So that one
 * makes the totals' transpose, and wastes no registers on rows that are not there.
 *
 * The blocks that share a task's keys may be a cluster. They then merge their totals in each other's shared
 * memory, or leave a short sequence to the first, so a large cache costs nothing until it fills. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/attention/kernels/task.cuh"
#include "cuda/attention/kernels/tile.cuh"
#include "cuda/device/mailbox.cuh"

constexpr int WARPS = BLOCK_THREADS / WARP;
constexpr int PREFETCHED_STEPS = 4; /* of the cache, while the kernel before is still at work */
static_assert(MOST_IN_CLUSTER <= WARPS, "blocks are merged as warps are");

template <int DTYPE, int BLOCK_KEYS, int SIZE> class Decode
{
    static constexpr int KEYS = BLOCK_KEYS / WARPS, STEPS = KEYS / 16;
    static constexpr int KEY_PITCH = 2 * SIZE + CHUNK, TILE = KEYS * KEY_PITCH; /* in bytes */
    /* In floats: a row of totals, and a warp's memory, which holds them once it is done with its tiles of k
     * and v. */
    static constexpr int PITCH = SIZE + DECODE_PADDING, WARP_PITCH = 2 * TILE / 4;

    const attention_arguments &call;
    Task task;
    const int eighth = lane_index() / 4, quarter = lane_index() % 4;

    /* A lane has the scores of row `eighth`, on keys 2 `quarter` and the next of each 8; and the totals of
     * rows 2 `quarter` and the next, in column `eighth` of each 8. */
    uint32_t q[SIZE / 8];
    float score[2 * STEPS][4], total[SIZE / 16][4] = {};
    float highest = LOWEST<float>, weight = 0; /* the weight is this lane's share */

    DEVICE_FN static void copy_keys(char *tile, const char *first, int64_t pitch, int keys, int size)
    {
        if (keys > 0)
            copy_tile<KEYS, SIZE, WARP>(tile, first, pitch, keys, size);
        close_copy_group();
    }

    /* Where this lane's row of a tile's first four matrices is. */
    DEVICE_FN static int matrix_offset()
    {
        return (lane_index() % 8 + lane_index() / 16 * 8) * KEY_PITCH + (lane_index() & 8) * 2;
    }

    DEVICE_FN void multiply_keys(const char *k)
    {
        memset(score, 0, sizeof score);
        UNROLL
        for (int i = 0; i < SIZE / 16; i++) {
            UNROLL
            for (int step = 0; step < STEPS; step++) {
                const uint4 keys = load_matrices<false>(k + matrix_offset() + step * 16 * KEY_PITCH + i * 32);
                const uint4 queries = {q[2 * i], 0, q[2 * i + 1], 0};
                multiply_matrices<DTYPE>(score[2 * step], queries, keys.x, keys.y);
                multiply_matrices<DTYPE>(score[2 * step + 1], queries, keys.z, keys.w);
            }
        }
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
        for (int i = 0; i < SIZE / 4; i++)
            total[i / 4][i % 4] *= of_row[i % 2];
    }

    DEVICE_FN void multiply_values(const char *v)
    {
        UNROLL
        for (int step = 0; step < STEPS; step++) {
            const uint32_t low = Pack<DTYPE, 2>::of(score[2 * step]).word[0],
                           high = Pack<DTYPE, 2>::of(score[2 * step + 1]).word[0];
            UNROLL
            for (int i = 0; i < SIZE / 16; i++)
                multiply_matrices<DTYPE>(
                    total[i], load_matrices<true>(v + matrix_offset() + step * 16 * KEY_PITCH + i * 32), low,
                    high);
        }
    }

    /* `own` is this warp's [row][PITCH]. */
    DEVICE_FN void put_down(float *own) const
    {
        const float whole = sum_across<4>(weight);
        if (quarter == 0)
            *(float2 *)(own + eighth * PITCH + SIZE) = {highest, whole};
        UNROLL
        for (int i = 0; i < SIZE / 4; i++)
            own[(2 * quarter + i % 2) * PITCH + i / 2 * 8 + eighth] = total[i / 4][i % 4];
    }

    /* One row's, over a warp. */
    struct Totals {
        Softmax<float> softmax;
        float sum[SIZE / WARP];
    };

    /* Of so many rows, as put_down leaves them, that are `pitch` apart. */
    DEVICE_FN static Totals merged(const float *first, int pitch, int count)
    {
        const int own_row = lane_index() % WARPS;
        const float2 own =
            own_row < count ? *(const float2 *)(first + own_row * pitch + SIZE) : float2{LOWEST<float>, 0};
        Totals totals = {{highest_across<WARPS>(own.x)}};
        const float own_factor = power_of_2((own.x - totals.softmax.highest) * LOG2_E);
        totals.softmax.weight = sum_across<WARPS>(own.y * own_factor);
        UNROLL
        for (int row = 0; row < WARPS; row++) {
            const float factor = __shfl_sync(~0U, own_factor, row);
            UNROLL
            for (int i = 0; i < SIZE / WARP && row < count; i++)
                totals.sum[i] = fmaf(first[row * pitch + i * WARP + lane_index()], factor, totals.sum[i]);
        }
        return totals;
    }

    /* Row r meets in block r % blocks, which is a power of two. */
    DEVICE_FN static Mailbox (&mailbox())[1]
    {
        __shared__ Mailbox own[1];
        return own;
    }

    DEVICE_FN void open_mailbox() const
    {
        const int blocks = gridDim.y, rows = (task.rows - (int)blockIdx.y + blocks - 1) / blocks;
        open_mailboxes(mailbox(), rows * blocks * (SIZE + 2) * sizeof(float));
        await_cluster();
    }

    /* Says whether the warp's row has met in this block. */
    DEVICE_FN static bool merge_in_cluster(Totals &totals)
    {
        __shared__ __align__(CHUNK) float slots[WARPS][PITCH];
        const int blocks = gridDim.y, home = warp_index() & (blocks - 1);
        float *const first = slots[warp_index() - home], *const own =
                                                             first + blockIdx.y * PITCH + lane_index();
        UNROLL
        for (int i = 0; i < SIZE / WARP; i++)
            mailbox()[0].send(home, own + i * WARP, totals.sum[i]);
        if (lane_index() < 2)
            mailbox()[0].send(home, own + SIZE,
                              lane_index() ? totals.softmax.weight : totals.softmax.highest);
        if (home != blockIdx.y)
            return false;
        mailbox()[0].await();
        totals = merged(first, PITCH, blocks);
        return true;
    }

    /* Each warp merges one row of all the warps'. `first` is that row of the first. */
    DEVICE_FN void finish(const float *first, bool in_cluster) const
    {
        const Task::Row row = task.row(warp_index());
        char *const out =
            call.partials ? (char *)task.slot(warp_index(), blockIdx.y) : task.start_of(call.out, row);
        __syncthreads();
        if (!row.exists)
            return;
        Totals totals = merged(first, WARP_PITCH, WARPS);
        if (in_cluster && !merge_in_cluster(totals))
            return;
        const float factor = task.end_row(totals.softmax, row, out, lane_index() == 0);
        const int64_t step = call.partials ? sizeof(float) : call.out.stride[COLUMN];
        UNROLL
        for (int i = 0; i < SIZE / WARP; i++)
            if (i * WARP + lane_index() < call.value_size)
                store(out + (i * WARP + lane_index()) * step, call.partials ? OPS_F32 : call.out.dtype,
                      totals.sum[i] * factor);
    }

    /* These three need the band. */
    DEVICE_FN int working_blocks() const
    {
        return !call.partials && task.end_key - task.first_key <= BLOCK_KEYS ? 1 : gridDim.y;
    }

    DEVICE_FN int warps_first_key() const
    {
        return (int)task.first_key + blockIdx.y * BLOCK_KEYS + warp_index() * KEYS;
    }

    DEVICE_FN void prefetch_keys(const char *zero, int64_t pitch, int size) const
    {
        int64_t key = warps_first_key();
#pragma unroll 1
        for (int step = 0; step < PREFETCHED_STEPS && key < task.end_key && pitch == 2 * size; step++) {
            prefetch(zero + key * pitch, within(key, task.end_key, KEYS) * 2 * size);
            key += working_blocks() * BLOCK_KEYS;
        }
    }

  public:
    DEVICE_FN explicit Decode(const attention_arguments &call)
        : call(call), task(call, call.first_task + blockIdx.x)
    {
    }

    DEVICE_FN void run(float *shared)
    {
        const Task::Row scored = task.row(eighth);
        const char *query = task.start_of(call.q, scored), *k = task.key_zero(call.k),
                   *v = task.key_zero(call.v);
        settle(query), settle(k), settle(v);
        float *const own = shared + warp_index() * WARP_PITCH;
        char *const k_tile = (char *)own, *const v_tile = k_tile + TILE;
        const int64_t k_pitch = call.k.stride[ROW], v_pitch = call.v.stride[ROW];
        const bool is_cluster = gridDim.y > 1 && !call.partials;
        task.prepare_band();
        if (call.early_band) {
            if (blockIdx.y >= working_blocks())
                return;
            prefetch_keys(k, k_pitch, call.size);
            prefetch_keys(v, v_pitch, call.value_size);
        }
        if (is_cluster && !(call.early_band && working_blocks() == 1))
            open_mailbox();
        task.await_prepared_band();
        const int blocks = working_blocks();
        if (blockIdx.y >= blocks)
            return;

        const int end_key = (int)task.end_key, stride = blocks * BLOCK_KEYS;
        int key = warps_first_key();
        copy_keys(k_tile, k + key * k_pitch, k_pitch, end_key - key, call.size);
        UNROLL
        for (int i = 0; i < SIZE / 8; i++)
            q[i] = 8 * i < call.size ? ((const uint32_t *)query)[4 * i + quarter] : 0;
        copy_keys(v_tile, v + key * v_pitch, v_pitch, end_key - key, call.value_size);
        const int first = (int)first_seen(task.seen, scored.query),
                  end = (int)end_of_seen(task.seen, scored.query);
        /* Each tile is refilled as soon as it has been used, so one of the two is always on its way. */
        for (; key < end_key; key += stride) {
            const int next = key + stride;
            await_copies(1);
            __syncwarp();
            multiply_keys(k_tile);
            __syncwarp();
            copy_keys(k_tile, k + next * k_pitch, k_pitch, end_key - next, call.size);
            finish_scores(key, first - key, end - key);
            weigh();
            await_copies(1);
            __syncwarp();
            multiply_values(v_tile);
            __syncwarp();
            copy_keys(v_tile, v + next * v_pitch, v_pitch, end_key - next, call.value_size);
        }
        put_down(own);
        finish(shared + warp_index() * PITCH, is_cluster && blocks > 1);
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
