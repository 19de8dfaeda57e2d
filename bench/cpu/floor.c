/* What this machine can do at best, with the widest vectors that the compiler finds on it. Each of T threads
 * would do a T-th of the work at once, so here the others keep the machine as busy while one is timed. */
#include "config.h"

#include "layer.h"

#include <pthread.h>
#include <stdatomic.h>

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif
typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum { STREAMS = 4, CHAINS = 12, PREFETCH_BYTES = 2048 };

static struct operands o;
static size_t share;
static _Thread_local size_t rank;
static _Thread_local volatile vector sink;

static void *keep_busy(void *argument)
{
    static atomic_size_t started;
    const struct contender *const contender = argument;
    rank = ++started;
    for (int64_t number = 0; number < INT64_MAX; number++)
        contender->call(number);
    return NULL;
}

static bool start_others(const struct entry *entry)
{
    pthread_t thread;
    for (int i = 1; i < entry->threads; i++)
        if (pthread_create(&thread, NULL, keep_busy, (void *)entry->contender) != 0)
            return false;
    return true;
}

bool read_prepare(const struct entry *entry)
{
    operands_make(&o, entry);
    operands_replicate(&o, entry, o.weights.data, tensor_bytes(o.weights));
    share = tensor_bytes(o.weights) / (size_t)entry->threads / sizeof(vector);
    return start_others(entry);
}

/* One stream does not keep enough misses in flight. */
void read_call(int64_t number)
{
    const vector *const from = (const vector *)weights_for(&o, number) + rank * share;
    const size_t length = share / STREAMS;
    vector sum[STREAMS] = {{0}};
    for (size_t i = 0; i < length; i++)
#pragma GCC unroll 16
        for (size_t s = 0; s < STREAMS; s++) {
            __builtin_prefetch((const char *)&from[s * length + i] + PREFETCH_BYTES);
            sum[s] += from[s * length + i];
        }
    for (int s = 0; s < STREAMS; s++)
        sink = sum[s];
}

bool peak_prepare(const struct entry *entry)
{
    const struct layer *const layer = entry->work;
    share =
        (size_t)(layer->m * layer->n * layer->k) / (size_t)entry->threads / (sizeof(vector) / sizeof(float));
    return start_others(entry);
}

void peak_call(int64_t number)
{
    const vector factor = (vector){0} + 0.5F, term = factor + (float)(number & 1);
    vector sum[CHAINS];
#pragma GCC unroll 16
    for (int c = 0; c < CHAINS; c++)
        sum[c] = term + (float)c;
    for (size_t done = 0; done < share; done += CHAINS)
#pragma GCC unroll 16
        for (int c = 0; c < CHAINS; c++)
            sum[c] = sum[c] * factor + term;
#pragma GCC unroll 16
    for (int c = 0; c < CHAINS; c++)
        sink = sum[c];
}
