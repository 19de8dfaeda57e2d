/* Worker threads. Nothing else in the CPU backends knows how threads are made or woken. */
#ifndef OPS_CPU_RUNTIME_POOL_H
#define OPS_CPU_RUNTIME_POOL_H

#include "dispatch/core/settings.h"

struct pool;
typedef void pool_task(void *argument, size_t index);

/* Starts up to *workers threads and says how many it got. */
ops_status opsi_pool_create(struct pool **pool, int *workers, const struct settings *settings);
void opsi_pool_destroy(struct pool *pool, const struct settings *settings);

/* Runs indices 0 to count - 1, at most one more than there are workers, and returns when all are done.
 * Any of them may run on the calling thread, so no task may wait for another. */
void opsi_pool_run(struct pool *pool, int count, pool_task *task, void *argument);

/* From a call with true to one with false, no worker falls asleep. Holds may overlap. */
void opsi_pool_hold(struct pool *pool, bool holds);

#endif
