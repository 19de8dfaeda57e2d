/* Threads and memory for the backends that run on the host. */
#include "cpu/runtime/host.h"

#include "os/float_mode.h"
#include "os/processors.h"

#include <string.h>

#include <stdatomic.h>

/* No vector of a dense tensor then straddles two cache lines. */
enum { BUFFER_ALIGNMENT = 64 };

ops_status opsi_team_open(struct team *team, const struct settings *settings)
{
    const int count = settings->threads > 0 ? settings->threads : opsi_processor_count();
    const int wanted = count < MAX_THREADS ? count : MAX_THREADS;
    *team = (struct team){.size = wanted, .wanted = wanted, .settings = settings};
    if (team->size == 1 || settings->parallel_for)
        return OPS_OK;
    int workers = team->size - 1;
    TRY(opsi_pool_create(&team->pool, &workers, settings));
    team->size = workers + 1;
    return OPS_OK;
}

void opsi_team_describe(const struct team *team, ops_handle *handle)
{
    const int asked = team->settings->threads, allowed = opsi_affinity_count();
    const int online = opsi_online_count();
    opsi_describe(handle, "%d thread%s", team->size, team->size > 1 ? "s" : "");
    if (team->size < team->wanted)
        opsi_describe(handle, ", as no more of %d could be started", team->wanted);
    else if (asked == 0 && team->size < allowed)
        opsi_describe(handle, ", as the CPU quota allows no more");
    else if (allowed < online && (asked == 0 || (asked > allowed && team->pool)))
        opsi_describe(handle, ", with the caller's affinity mask set to %d of %d processors", allowed,
                      online);
}

void opsi_team_close(struct team *team)
{
    if (team->pool)
        opsi_pool_destroy(team->pool, team->settings);
}

struct call { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    pool_task *task;
    void *argument;
    size_t count, threads;
    _Alignas(64) atomic_size_t taken;
};

/* A thread starts on the index of its own number, and goes on to whichever is next. */
static void call_in_default_mode(void *argument, size_t index)
{
    struct call *const call = argument;
    const float_mode threads_own = enter_default_mode();
    do
        call->task(call->argument, index);
    while (call->count > call->threads &&
           (index = atomic_fetch_add_explicit(&call->taken, 1, memory_order_relaxed)) < call->count);
    restore_mode(threads_own);
}

void opsi_team_share(const struct team *team, int count, pool_task *task, void *argument)
{
    const size_t threads = (size_t)(count < team->size ? count : team->size);
    struct call call = {task, argument, (size_t)count, threads, threads};
    if (team->pool)
        opsi_pool_run(team->pool, (int)threads, call_in_default_mode, &call);
    else
        team->settings->parallel_for(team->settings->user, threads, call_in_default_mode, &call);
}

ops_status opsi_host_buffer_alloc(ops_handle *handle, void **memory, size_t size)
{
    return opsi_host_alloc(&handle->settings, memory, size, BUFFER_ALIGNMENT);
}

void opsi_host_buffer_free(ops_handle *handle, void *memory)
{
    opsi_host_free(&handle->settings, memory);
}

ops_status opsi_host_buffer_copy(const ops_context *ctx, void *to, const void *from, size_t size)
{
    (void)ctx;
    memmove(to, from, size);
    return OPS_OK;
}
