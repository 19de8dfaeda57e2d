/* The race of element-wise calls against memcpy. */
#ifndef OPS_BENCH_MAPS_H
#define OPS_BENCH_MAPS_H

#include <stdbool.h>

/* False if a contender failed. */
bool race_maps(int threads, const char *rows, const char *contenders);

#endif
