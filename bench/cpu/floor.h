/* The two halves of a CPU's floor, as calls for a race: reading memory, and multiply-adds on registers alone.
 * A process starts one of them, once. False means that the other threads could not be started. */
#ifndef OPS_BENCH_FLOOR_H
#define OPS_BENCH_FLOOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each call reads the start of the next set. Sets are aligned to a page. */
struct reading {
    const char *sets;
    size_t bytes, set_size;
    int64_t set_count;
};

bool floor_read_start(struct reading what, int threads);
void floor_read(int64_t number);

/* In f32. */
bool floor_peak_start(double multiply_adds, int threads);
void floor_peak(int64_t number);

#endif
