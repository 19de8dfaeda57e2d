/* The sizes of the processor's caches. */
#ifndef OPS_OS_CACHES_H
#define OPS_OS_CACHES_H

#include <stdint.h>

/* In bytes, or 0 if unknown. */
struct caches {
    int32_t core;   /* one core's share of the second level */
    int32_t shared; /* all of the last level */
};

/* With less, so few rows would fit that fetching b again costs more than missing the cache. More is of no use
 * beside a thread's scratch memory. */
enum { LEAST_CORE_CACHE = 256 << 10, MOST_CORE_CACHE = 2 << 20 };

/* Those of the larger cores, if there are two kinds. The folder is /sys/devices/system/cpu. */
struct caches opsi_read_caches(const char *folder);

#endif
