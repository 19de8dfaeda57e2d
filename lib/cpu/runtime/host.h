/* What the two backends that run on the host share: their threads and their memory. */
#ifndef OPS_CPU_RUNTIME_HOST_H
#define OPS_CPU_RUNTIME_HOST_H

#include "cpu/runtime/pool.h"
#include "dispatch/core/backend.h"

/* The threads that a handle computes on: the caller's, with the pool's or with the parallel_for hook's. */
struct team {
    int size, wanted;
    struct pool *pool;
    const struct settings *settings;
};

ops_status opsi_team_open(struct team *team, const struct settings *settings);
/* Says how many threads there are, and what keeps them from using the whole machine. */
void opsi_team_describe(const struct team *team, ops_handle *handle);
void opsi_team_close(struct team *team);
void opsi_team_share(const struct team *team, int count, pool_task *task, void *argument);

/* Runs indices 0 to count - 1. Those past the team's size go to whichever thread is free. The caller is in
 * the default floating-point mode, and other threads enter it. */
static inline void team_run(const struct team *team, int count, pool_task *task, void *argument)
{
    if (count > 1)
        opsi_team_share(team, count, task, argument);
    else
        task(argument, 0);
}

/* How many threads some work is worth, if each must have a least share. */
static inline int team_share_count(const struct team *team, double work, double least_share)
{
    return work < 2 * least_share            ? 1
           : work < team->size * least_share ? (int)(work / least_share)
                                             : team->size;
}

/* Long work is cut into several shares for each thread, so that a slow or busy core holds up the others only
 * for a part of it. `long_share` is the work on which setting out again costs next to nothing. */
static inline int finer_share_count(int threads, double work, double long_share)
{
    enum { MOST_TURNS = 8 };
    if (threads == 1 || work < 2 * threads * long_share)
        return threads;
    return threads *
           (work < MOST_TURNS * threads * long_share ? (int)(work / (threads * long_share)) : MOST_TURNS);
}

/* Where the index-th of `count` even shares of a total starts. */
static inline int64_t share_start(int64_t total, int64_t index, int64_t count)
{
    return index == 0 ? 0 : index == count ? total : total / count * index + total % count * index / count;
}

/* Entries for struct backend. */
ops_status opsi_host_buffer_alloc(ops_handle *handle, void **memory, size_t size);
void opsi_host_buffer_free(ops_handle *handle, void *memory);
ops_status opsi_host_buffer_copy(const ops_context *ctx, void *to, const void *from, size_t size);

#endif
