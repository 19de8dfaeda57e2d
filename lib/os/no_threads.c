/* Stands in for the pool and the processor counts under --disable-threads. parallel_for still works. */
#include "cpu/runtime/pool.h"
#include "os/processors.h"

int opsi_online_count(void)
{
    return 1;
}

int opsi_affinity_count(void)
{
    return 1;
}

int opsi_processor_count(void)
{
    return 1;
}

ops_status opsi_pool_create(struct pool **pool, int *workers, const struct settings *settings)
{
    (void)settings;
    *pool = NULL;
    *workers = 0;
    return OPS_OK;
}

void opsi_pool_destroy(struct pool *pool, const struct settings *settings)
{
    (void)pool, (void)settings;
}

void opsi_pool_run(struct pool *pool, int count, pool_task *task, void *argument)
{
    (void)pool;
    for (int index = 0; index < count; index++)
        task(argument, (size_t)index);
}

void opsi_pool_hold(struct pool *pool, bool holds)
{
    (void)pool, (void)holds;
}
