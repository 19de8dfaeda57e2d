/* Element-wise calls on f32 tensors far larger than the caches, each beside a memcpy of the same traffic. */
#include "maps.h"

#include "race.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum formula { SCALE, SCALE_PLUS, MINUS_SCALE, GATED };

struct work {
    const char *label;
    enum formula formula;
    int rank;
    int64_t shape[4];
};

static const struct work *work;
static int64_t count;
static int threads;
static ops_context ctx;
static ops_expr gated;
static ops_tensor out, in[3];

static ops_tensor filled(int rank, const int64_t *shape, int64_t elements)
{
    static uint32_t state = 1;
    float *const data = allocate((size_t)elements * sizeof *data);
    for (int64_t i = 0; i < elements; i++) {
        state = state * 1664525U + 1013904223U;
        data[i] = (float)(state >> 8) * 0x1p-21F - 4;
    }
    return ops_dense(data, OPS_F32, rank, shape);
}

static void take_work(const struct entry *entry)
{
    work = entry->work;
    threads = entry->threads;
    count = work->shape[0] * ops_dense(NULL, OPS_F32, work->rank, work->shape).stride[0];
}

static void map_call(int64_t number)
{
    (void)number;
    must(work->formula == SCALE         ? ops_batch_k_scale(&ctx, out, in[0], in[1])
         : work->formula == SCALE_PLUS  ? ops_batch_k_scale_plus(&ctx, out, in[0], in[1], in[2])
         : work->formula == MINUS_SCALE ? ops_batch_k_minus_scale(&ctx, out, in[0], in[1], in[2])
                                        : ops_map(&ctx, out, &gated, in, 3, 0));
}

static bool map_prepare(const struct entry *entry)
{
    take_work(entry);
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .threads = threads}));
    must(ops_expr_parse(&gated, "silu(x0) * x1 + x2"));
    out = filled(work->rank, work->shape, count);
    for (int i = 0; i < 3; i++)
        in[i] = i == 0 || work->formula == GATED ? filled(work->rank, work->shape, count)
                                                 : filled(1, &work->shape[1], work->shape[1]);
    map_call(0);
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = work->formula == GATED ? i : i / out.stride[1] % out.shape[1];
        const float x = ((float *)in[0].data)[i], y = ((float *)in[1].data)[at],
                    z = ((float *)in[2].data)[at];
        const float wanted = work->formula == GATED ? x / (1 + expf(-x)) * y + z
                                                    : (float[]){x * y, x * y + z, (x - z) * y}[work->formula];
        if (!(fabsf(((float *)out.data)[i] - wanted) < 2e-5F))
            give_up("a result is wrong");
    }
    return true;
}

/* Three inputs and an output move as many bytes as a copy of twice the size. */
static bool copy_prepare(const struct entry *entry)
{
    take_work(entry);
    count *= work->formula == GATED ? 2 : 1;
    out = filled(1, &count, count);
    in[0] = filled(1, &count, count);
    return true;
}

static void *copy_share(void *index)
{
    const size_t share = (size_t)count * sizeof(float) / (size_t)threads, start = (uintptr_t)index * share;
    return memcpy((char *)out.data + start, (char *)in[0].data + start, share);
}

/* A copy takes milliseconds, beside which starting a thread is nothing. */
static void copy_call(int64_t number)
{
    (void)number;
    pthread_t thread[MOST_THREADS];
    const int others = threads - 1;
    for (int i = 0; i < others; i++)
        if (pthread_create(&thread[i], NULL, copy_share, (void *)(uintptr_t)(i + 1)) != 0)
            give_up("cannot start a thread");
    copy_share(NULL);
    for (int i = 0; i < others; i++)
        pthread_join(thread[i], NULL);
}

bool race_maps(int thread_count, const char *rows, const char *pattern)
{
    static const struct work works[] = {
        {"scale 65536x1000", SCALE, 2, {65536, 1000}},
        {"scale_plus 65536x1000", SCALE_PLUS, 2, {65536, 1000}},
        {"minus_scale 65536x1000", MINUS_SCALE, 2, {65536, 1000}},
        {"scale 640x2048x7x7", SCALE, 4, {640, 2048, 7, 7}},
        {"scale_plus 640x2048x7x7", SCALE_PLUS, 4, {640, 2048, 7, 7}},
        {"minus_scale 640x2048x7x7", MINUS_SCALE, 4, {640, 2048, 7, 7}},
        {"scale 80x256x56x56", SCALE, 4, {80, 256, 56, 56}},
        {"scale_plus 80x256x56x56", SCALE_PLUS, 4, {80, 256, 56, 56}},
        {"minus_scale 80x256x56x56", MINUS_SCALE, 4, {80, 256, 56, 56}},
        {"silu(x0)*x1+x2 8192x4096", GATED, 2, {8192, 4096}},
    };
    static const struct contender contenders[] = {
        {.name = "libops map", .prepare = map_prepare, .call = map_call},
        {.name = "memcpy", .prepare = copy_prepare, .call = copy_call}};
    bool none_failed = true;
    for (int i = 0; i < COUNT(works); i++)
        if (matches(rows, works[i].label))
            none_failed &=
                race(works[i].label, &works[i], thread_count, contenders, COUNT(contenders), pattern);
    return none_failed;
}
