/* A race: several contenders do the same work in turn, each in a process of its own. */
#ifndef OPS_BENCH_RACE_H
#define OPS_BENCH_RACE_H

#include <ops.h>

#include <stdbool.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))

enum { MOST_CONTENDERS = 48, MOST_THREADS = 256 };

/* Cold work rotates over this much memory, as a real model's layers do. */
enum { COLD_BYTES = 480 << 20 };

struct contender;

struct entry {
    const struct contender *contender;
    const void *work;
    int threads;
};

struct contender {
    const char *name;
    /* Sets up, and checks a result. False if it cannot run here. */
    bool (*prepare)(const struct entry *entry);
    void (*call)(int64_t number);
    ops_dtype activations, weights;
    unsigned options;
};

struct race {
    const void *work;
    int threads;
    const struct contender *contenders;
    int count;
    const char *pattern;                   /* only the contenders whose names match it take part */
    void (*progress)(int done, int total); /* may be NULL */
};

/* Gives each contender the median seconds of a call: 0 if it took no part, and -1 if it failed. */
void race_run(const struct race *race, double *medians);

/* Runs one, and prints a line of CSV for each contender that finished, in microseconds. False if one failed.
 */
bool race(const char *label, const void *work, int threads, const struct contender *contenders, int count,
          const char *pattern);

/* Keeps a library's threads, and CUDA, out of the process that contenders are forked from. False if the task
 * ended its process with a failure. */
bool run_in_child(void (*task)(void *argument), void *argument);
/* Ends the process if any output was lost. */
void flush_output(void);

bool matches(const char *pattern, const char *text);
double seconds(void);

/* Aligned to a page. These end the process on failure. */
void *allocate(size_t size);
/* Zeroed, and seen by contenders and the race alike. munmap releases it. */
void *allocate_shared(size_t size);
_Noreturn void give_up(const char *reason);

static inline void must(ops_status status)
{
    if (status != OPS_OK)
        give_up(ops_last_error());
}

#endif
