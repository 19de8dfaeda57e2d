/* Attention on many rows of one 16-bit type, on tensor cores. A warp keeps its rows' scores and outputs in
 * registers while tiles of keys and values pass through shared memory; the scores of one product, rounded to
 * 16 bits, are already where the next wants its left factor.
 *
 * In each 16 rows a lane has two, lane / 4 and that plus 8, and of each 8 columns two, from lane % 4 * 2. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/attention/kernels/task.cuh"
#include "cuda/attention/kernels/tile.cuh"

template <int DTYPE, int ROWS, int KEYS, int SIZE> class Flash
{
    static constexpr int BANDS = ROWS / FLASH_ROWS; /* of 16 rows, in a warp */
    static constexpr int OWN = 2 * BANDS;           /* rows that a lane has a share of */
    static constexpr int PITCH = 2 * SIZE + CHUNK;  /* the excess spreads a matrix's rows over the banks */
    static constexpr int TILE = KEYS * PITCH;
    static constexpr bool HOLDS_Q = BANDS * SIZE <= 128; /* in registers */
    static constexpr int COPIERS = ROW_COPIERS<SIZE>, AT_ONCE = FLASH_THREADS / COPIERS;

    const attention_arguments &call;
    Task task;
    char *const q, *const tiles; /* in shared memory; each stage has a tile of k and one of v */

    uint4 held_q[BANDS][HOLDS_Q ? SIZE / 16 : 1];
    float score[BANDS][KEYS / 8][4], total[BANDS][SIZE / 8][4] = {};
    float highest[OWN], weight[OWN] = {}; /* the weight is this lane's share */

    DEVICE_FN static int in_tile(int own)
    {
        return warp_index() * 16 * BANDS + 8 * own + lane_index() / 4;
    }

    DEVICE_FN Task::Row own_row(int own) const
    {
        return task.row(in_tile(own));
    }

    /* Where this thread's chunks of q are, worked out before the wait. */
    struct Queries {
        const char *chunk[ROWS / AT_ONCE];
    };

    DEVICE_FN Queries locate_queries() const
    {
        Queries queries;
        UNROLL
        for (int i = 0; i < ROWS / AT_ONCE; i++) {
            queries.chunk[i] = task.start_of(call.q, task.row(threadIdx.x / COPIERS + i * AT_ONCE)) +
                               threadIdx.x % COPIERS * CHUNK;
            settle(queries.chunk[i]);
        }
        return queries;
    }

    DEVICE_FN void copy_queries(const Queries &queries) const
    {
        const int byte = threadIdx.x % COPIERS * CHUNK;
        UNROLL
        for (int i = 0; i < ROWS / AT_ONCE; i++)
            if (byte < 2 * SIZE)
                copy_or_clear(q + (threadIdx.x / COPIERS + i * AT_ONCE) * PITCH + byte, queries.chunk[i],
                              byte < 2 * call.size);
    }

    DEVICE_FN uint4 load_q(int band, int step) const
    {
        const int row = (warp_index() * BANDS + band) * 16 + lane_index() % 16;
        return load_matrices<false>(q + row * PITCH + lane_index() / 16 * CHUNK + step * 32);
    }

    DEVICE_FN void multiply_keys(const char *k)
    {
        k += (lane_index() % 8 + lane_index() / 16 * 8) * PITCH + (lane_index() & 8) * 2;
        memset(score, 0, sizeof score);
        UNROLL
        for (int step = 0; step < SIZE / 16; step++) {
            uint4 queries[BANDS];
            UNROLL
            for (int band = 0; band < BANDS; band++)
                queries[band] = HOLDS_Q ? held_q[band][HOLDS_Q ? step : 0] : load_q(band, step);
            UNROLL
            for (int j = 0; j < KEYS / 16; j++) {
                const uint4 keys = load_matrices<false>(k + j * 16 * PITCH + step * 32);
                UNROLL
                for (int band = 0; band < BANDS; band++) {
                    multiply_matrices<DTYPE>(score[band][2 * j], queries[band], keys.x, keys.y);
                    multiply_matrices<DTYPE>(score[band][2 * j + 1], queries[band], keys.z, keys.w);
                }
            }
        }
    }

    /* Calls visit(score, key within the tile) on this lane's scores of one of its rows. */
    template <class Visit> DEVICE_FN void each_score(int own, Visit visit)
    {
        UNROLL
        for (int j = 0; j < KEYS / 4; j++)
            visit(score[own / 2][j / 2][own % 2 * 2 + j % 2], j / 2 * 8 + j % 2 + lane_index() % 4 * 2);
    }

    DEVICE_FN void modify_scores(int64_t first_key, int keys)
    {
        UNROLL
        for (int own = 0; own < OWN; own++) {
            each_score(own, [&](float &s, int) { s *= (float)call.scale; });
            if (call.soft_cap != 0)
                each_score(own, [&](float &s, int) { s = quickly_capped(s, (float)call.soft_cap); });
            if (!call.bias.data)
                continue;
            const char *const biases = task.start_of(call.bias, own_row(own));
            each_score(own, [&](float &s, int key) {
                s += Task::bias_at<float>(call.bias, biases, first_key + min(key, keys - 1));
            });
        }
    }

    DEVICE_FN void mask_scores(int64_t first_key)
    {
        UNROLL
        for (int own = 0; own < OWN; own++) {
            const int64_t query = own_row(own).query;
            const int first = (int)clamped(first_seen(task.seen, query) - first_key, 0, KEYS);
            const int end = (int)clamped(end_of_seen(task.seen, query) - first_key, 0, KEYS);
            each_score(own, [&](float &s, int key) { s = key >= first && key < end ? s : -INFINITY; });
        }
    }

    /* Turns scores into weights. The maximum is subtracted first, so that no score is too large. */
    DEVICE_FN void weigh(float to_exponent)
    {
        UNROLL
        for (int own = 0; own < OWN; own++) {
            float top = highest[own];
            each_score(own, [&](float s, int) { top = fmaxf(top, s); });
            top = highest_across<4>(top);
            const float factor = power_of_2((highest[own] - top) * to_exponent);
            highest[own] = top;
            weight[own] *= factor;
            each_score(own, [&](float &s, int) { weight[own] += s = power_of_2((s - top) * to_exponent); });
            UNROLL
            for (int j = 0; j < SIZE / 4; j++)
                total[own / 2][j / 2][own % 2 * 2 + j % 2] *= factor;
        }
    }

    DEVICE_FN void multiply_values(const char *v)
    {
        v += lane_index() % 16 * PITCH + lane_index() / 16 * CHUNK;
        UNROLL
        for (int step = 0; step < KEYS / 16; step++) {
            uint4 weights[BANDS];
            UNROLL
            for (int band = 0; band < BANDS; band++) {
                const auto low = Pack<DTYPE, 4>::of(score[band][2 * step]),
                           high = Pack<DTYPE, 4>::of(score[band][2 * step + 1]);
                weights[band] = {low.word[0], low.word[1], high.word[0], high.word[1]};
            }
            UNROLL
            for (int j = 0; j < SIZE / 16; j++) {
                const uint4 values = load_matrices<true>(v + step * 16 * PITCH + j * 32);
                UNROLL
                for (int band = 0; band < BANDS; band++) {
                    multiply_matrices<DTYPE>(total[band][2 * j], weights[band], values.x, values.y);
                    multiply_matrices<DTYPE>(total[band][2 * j + 1], weights[band], values.z, values.w);
                }
            }
        }
    }

    template <int OUT> DEVICE_FN void store_row(int own, char *out, float factor) const
    {
        UNROLL
        for (int j = 0; j < SIZE / 8; j++) {
            const float *const sums = &total[own / 2][j][own % 2 * 2];
            const float pair[] = {sums[0] * factor, sums[1] * factor};
            if (8 * j < call.value_size)
                ((Pack<OUT, 2> *)out)[4 * j + lane_index() % 4] = Pack<OUT, 2>::of(pair);
        }
    }

    DEVICE_FN void finish() const
    {
        UNROLL
        for (int own = 0; own < OWN; own++) {
            const Task::Row row = own_row(own);
            const float top =
                call.plain && highest[own] > LOWEST<float> ? highest[own] * (float)call.scale : highest[own];
            Softmax<float> softmax = {fmaxf(top, LOWEST<float>), sum_across<4>(weight[own])};
            if (!row.exists)
                continue;
            char *const out =
                call.partials ? (char *)task.slot(in_tile(own), blockIdx.y) : task.start_of(call.out, row);
            const float factor = task.end_row(softmax, row, out, lane_index() % 4 == 0);
            if (call.out.dtype == DTYPE && !call.partials)
                store_row<DTYPE>(own, out, factor);
            else
                store_row<OPS_F32>(own, out, factor);
        }
    }

  public:
    DEVICE_FN Flash(const attention_arguments &call, char *shared)
        : call(call), task(call, call.first_task + blockIdx.x), q(shared), tiles(shared + ROWS * PITCH)
    {
        UNROLL
        for (float &top : highest)
            top = LOWEST<float>;
    }

    DEVICE_FN void run()
    {
        const char *k = task.key_zero(call.k), *v = task.key_zero(call.v);
        const Queries queries = locate_queries();
        settle(k);
        settle(v);
        task.await_band();
        /* From here keys count from the first of this block's share. */
        const int all = (int)(task.end_key - task.first_key);
        const int share =
            call.partials ? ((all + KEYS - 1) / KEYS + call.slots - 1) / call.slots * KEYS : all;
        const int skipped = (int)min((int64_t)share * blockIdx.y, (int64_t)all),
                  keys = min(share, all - skipped);
        const int64_t origin = task.first_key + skipped;
        /* Every row sees those from `shared_first` up to `shared_end`. */
        const int shared_first = (int)(first_seen(task.seen, task.row(ROWS - 1).query) - origin);
        const int shared_end = (int)(end_of_seen(task.seen, task.first_query) - origin);
        k += origin * call.k.stride[ROW];
        v += origin * call.v.stride[ROW];
        const auto copy_tiles = [&](int key) {
            char *const stage = tiles + key / KEYS % FLASH_STAGES * 2 * TILE;
            copy_tile<KEYS, SIZE, FLASH_THREADS>(stage, k + key * call.k.stride[ROW], call.k.stride[ROW],
                                                 keys - key, call.size);
            copy_tile<KEYS, SIZE, FLASH_THREADS>(stage + TILE, v + key * call.v.stride[ROW],
                                                 call.v.stride[ROW], keys - key, call.value_size);
        };
        copy_queries(queries);
        copy_tiles(0);
        close_copy_group();
        await_copies(0);
        __syncthreads();
        UNROLL
        for (int i = 0; HOLDS_Q && i < BANDS * SIZE / 16; i++)
            held_q[i % BANDS][HOLDS_Q ? i / BANDS : 0] = load_q(i % BANDS, i / BANDS);

        const float to_exponent = call.plain ? (float)call.scale * LOG2_E : LOG2_E;
        for (int key = 0; key < keys; key += KEYS) {
            const char *const stage = tiles + key / KEYS % FLASH_STAGES * 2 * TILE;
            if (key + KEYS < keys)
                copy_tiles(key + KEYS);
            close_copy_group();
            multiply_keys(stage);
            if (ROWS == FLASH_ROWS && !call.plain)
                modify_scores(origin + key, keys - key);
            if (key < shared_first || key + KEYS > shared_end)
                mask_scores(origin + key);
            weigh(to_exponent);
            multiply_values(stage + TILE);
            await_copies(0);
            __syncthreads();
        }
        finish();
    }
};

#define DEFINE(module, name, engine, type, same_type, rows, keys, size) \
    KERNEL(FLASH_THREADS, 2)                                            \
    name(const __grid_constant__ attention_arguments call)              \
    {                                                                   \
        extern __shared__ __align__(CHUNK) char shared[];               \
        release_next_kernel();                                          \
        Flash<OPS_##type, rows, keys, size>(call, shared).run();        \
    }

FLASH_KERNELS(DEFINE)
