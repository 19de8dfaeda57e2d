/* What this machine can do at best, with the widest vectors that it has. Each of T threads would do a T-th of
 * the work at once, so here the others keep the machine as busy while one is timed. */
#include "config.h"

#include "kit/floor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { STREAMS = 4, CHAINS = 12, PREFETCH_BYTES = 2048, WIDEST_BYTES = 64 };

#define VECTOR_BYTES 16
#define TARGET
#define NAMED(name) name##_plain
#include "kit/floor_loops.h"

#if defined(__x86_64__)
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma")))
#define NAMED(name) name##_avx2
#include "kit/floor_loops.h"

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f")))
#define NAMED(name) name##_avx512
#include "kit/floor_loops.h"
#endif

static struct loops {
    void (*read)(const void *memory, size_t bytes);
    void (*peak)(uint64_t multiply_adds, float seed);
} loops;

static struct copies reading;
static uint64_t share; /* of bytes or of multiply-adds */
static void (*timed_call)(int64_t number);
static _Thread_local size_t rank;

static struct loops widest_loops(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        return (struct loops){read_avx512, peak_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (struct loops){read_avx2, peak_avx2};
#endif
    return (struct loops){read_plain, peak_plain};
}

static void *keep_busy(void *unused)
{
    static atomic_size_t started;
    rank = ++started;
    for (int64_t number = 0; number < INT64_MAX; number++)
        timed_call(number);
    return unused;
}

static bool start(void (*call)(int64_t number), int threads)
{
    loops = widest_loops();
    timed_call = call;
    pthread_t thread;
    for (int i = 1; i < threads; i++)
        if (pthread_create(&thread, NULL, keep_busy, NULL) != 0)
            return false;
    return true;
}

bool floor_read_start(size_t bytes, bool cold, int threads)
{
    const struct site host = host_site(NULL);
    reading = take_copies(&host, bytes, cold);
    memset(reading.first, 0x3C,
           (size_t)reading.count * reading.pitch); /* normal numbers, in pages of their own */
    share = bytes / (size_t)threads / WIDEST_BYTES * WIDEST_BYTES;
    return start(floor_read, threads);
}

void floor_read(int64_t number)
{
    loops.read(copy_for(&reading, number) + rank * (size_t)share, (size_t)share);
}

bool floor_peak_start(double multiply_adds, int threads)
{
    share = (uint64_t)(multiply_adds / threads);
    return start(floor_peak, threads);
}

void floor_peak(int64_t number)
{
    loops.peak(share, (float)(number & 1));
}
