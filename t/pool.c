/* How the pool's threads wait. The linker routes its clock, yields and sleeps through here, so that nothing
 * depends on the real time. */
#include "config.h"

#include "cpu/runtime/pool.h"
#include "support/harness.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Each look at the clock finds it this much later. */
enum { TICK_NANOSECONDS = 10000 };

static _Thread_local int ticks, yields;
static _Thread_local bool is_caller;
static atomic_int ticks_before_sleep, yields_before_sleep, all_ticks, sleeps;
static atomic_bool worker_started, caller_yielded;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker picks these names */
int __real_sched_yield(void);
int __real_sem_wait(sem_t *semaphore);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    all_ticks++;
    const int64_t time = (int64_t)++ticks * TICK_NANOSECONDS;
    *now = (struct timespec){(time_t)(time / 1000000000), (long)(time % 1000000000)};
    return 0;
}

int __wrap_sched_yield(void)
{
    yields++;
    if (is_caller)
        caller_yielded = true;
    return __real_sched_yield();
}

int __wrap_sem_wait(sem_t *semaphore)
{
    yields_before_sleep = yields;
    ticks_before_sleep = ticks;
    sleeps++;
    return __real_sem_wait(semaphore);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const struct settings settings;

static struct pool *one_worker(void)
{
    struct pool *pool;
    int workers = 1;
    must(opsi_pool_create(&pool, &workers, &settings));
    CHECK(workers == 1);
    return pool;
}

static void an_idle_worker_yields_in_every_round_and_then_sleeps(void)
{
    struct pool *const pool = one_worker();
    while (ticks_before_sleep == 0)
        __real_sched_yield();
    const int rounds = ticks_before_sleep - 2; /* the first look starts the wait, and the last ends it */
    CHECK((rounds + 1) * TICK_NANOSECONDS == 300000);
    CHECK(yields_before_sleep == rounds);
    opsi_pool_destroy(pool, &settings);
}

static void do_nothing(void *argument, size_t index)
{
    (void)argument, (void)index;
}

static void a_held_worker_sleeps_only_once_every_hold_has_ended(void)
{
    enum { TICKS_OF_TEN_WAITS = 300 };
    const int before = sleeps;
    struct pool *const pool = one_worker();
    while (sleeps == before)
        __real_sched_yield();
    opsi_pool_hold(pool, true);
    opsi_pool_hold(pool, true);
    opsi_pool_hold(pool, false);
    const int slept = sleeps, until = all_ticks + TICKS_OF_TEN_WAITS;
    opsi_pool_run(pool, 2, do_nothing, NULL);
    while (all_ticks < until && sleeps == slept)
        __real_sched_yield();
    CHECK(sleeps == slept);
    opsi_pool_hold(pool, false);
    while (sleeps == slept)
        __real_sched_yield();
    opsi_pool_destroy(pool, &settings);
}

/* The caller's share ends once the worker's has begun, and the worker's once the caller has yielded. */
static void outlast_the_caller(void *argument, size_t index)
{
    (void)argument;
    if (index == 1)
        worker_started = true;
    while (!(index == 0 ? worker_started : caller_yielded))
        __real_sched_yield();
}

static void a_caller_yields_to_the_worker_that_it_waits_for(void)
{
    struct pool *const pool = one_worker();
    is_caller = true;
    opsi_pool_run(pool, 2, outlast_the_caller, NULL);
    CHECK(yields > 0);
    opsi_pool_destroy(pool, &settings);
}

int main(void)
{
    setenv("OPS_THREADS", "1", 1); /* the oracle's workers would be counted too */
    RUN(an_idle_worker_yields_in_every_round_and_then_sleeps);
    RUN(a_held_worker_sleeps_only_once_every_hold_has_ended);
    RUN(a_caller_yields_to_the_worker_that_it_waits_for);
    return finish_tests();
}
