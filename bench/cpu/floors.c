/* The floors in a race. */
#include "cpu.h"

#include "kit/floor.h"

#include <pthread.h>
#include <string.h>

static char *from, *to;
static size_t share;
static int others;

bool read_prepare(const struct entry *entry)
{
    const struct work *const work = &column_of(entry)->work;
    const size_t tensors = work->op->takes & TAKES_CACHE ? 2 : 1; /* keys and values */
    return floor_read_start(tensors * (size_t)bytes_in(work_operands(work).in[WEIGHTS]), work->cold,
                            entry->threads);
}

bool peak_prepare(const struct entry *entry)
{
    return floor_peak_start(work_multiply_adds(&column_of(entry)->work), entry->threads);
}

bool memcpy_prepare(const struct entry *entry)
{
    const size_t size = (size_t)work_bytes(&column_of(entry)->work) / 2;
    from = memset(allocate(size), 1, size);
    to = memset(allocate(size), 2, size);
    share = size / (size_t)entry->threads;
    others = entry->threads - 1;
    return true;
}

static void *copy_share(void *index)
{
    const size_t start = (uintptr_t)index * share;
    return memcpy(to + start, from + start, share);
}

/* A copy takes milliseconds, beside which starting a thread is nothing. */
void memcpy_call(int64_t number)
{
    (void)number;
    pthread_t thread[MOST_THREADS];
    const int count = others;
    for (int i = 0; i < count; i++)
        if (pthread_create(&thread[i], NULL, copy_share, (void *)(uintptr_t)(i + 1)) != 0)
            give_up("cannot start a thread");
    copy_share(NULL);
    for (int i = 0; i < count; i++)
        pthread_join(thread[i], NULL);
}
