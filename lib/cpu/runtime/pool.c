/* A pool on POSIX threads. Each worker has a mailbox, so that an index goes to the same core, and its cache,
 * on every call. The caller takes back any task that a worker has not started; it therefore never waits for
 * one that is asleep, descheduled, or gone after a fork. */
#include "config.h"

#include "cpu/runtime/pool.h"

#include "dispatch/core/backend.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* How long an idle worker spins before it sleeps: enough to bridge the gaps between a network's layers. */
enum { SPIN_NANOSECONDS = 300000 };
/* Spins between offers to yield the core: a few microseconds. More would keep a thread that has work waiting;
 * with fewer, mail would often find its worker inside the system call. */
enum { SPINS_PER_ROUND = 64 };

enum state { IDLE, POSTED, RUNNING, STOPPED };

struct worker {
    _Alignas(128) atomic_int state; /* apart from its neighbours' even where cache lines come in pairs */
    atomic_bool asleep;
    pool_task *task;
    void *argument;
    size_t index;
    const atomic_int *holds;
    sem_t alarm;
    pthread_t thread;
};

struct pool {
    atomic_flag busy;
    atomic_int holds;
    pid_t owner;
    int count;
    struct worker worker[];
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* True if the state became, or stopped being, IDLE within a round of spins. Otherwise it gives way, since the
 * thread that it waits for, or another program, may need this very core. */
static bool spin_until(struct worker *worker, bool idle)
{
    for (int spin = 0; spin < SPINS_PER_ROUND; spin++) {
        if ((atomic_load_explicit(&worker->state, memory_order_acquire) == IDLE) == idle)
            return true;
        relax();
    }
    sched_yield();
    return false;
}

/* May return with no mail: a worker that is held, or was woken too late for its task, spins for the next. */
static void await_mail(struct worker *worker)
{
    const int64_t start = nanoseconds();
    while (nanoseconds() - start < SPIN_NANOSECONDS)
        if (spin_until(worker, false))
            return;
    if (atomic_load_explicit(worker->holds, memory_order_relaxed) > 0)
        return;
    /* Either this thread sees the mail, or the sender sees that it sleeps. */
    atomic_store(&worker->asleep, true);
    if (atomic_load(&worker->state) == IDLE)
        sem_wait(&worker->alarm);
    atomic_store(&worker->asleep, false);
}

static void post(struct worker *worker, enum state state)
{
    atomic_store(&worker->state, state);
    if (atomic_load(&worker->asleep) && atomic_exchange(&worker->asleep, false))
        sem_post(&worker->alarm);
}

static bool claim(struct worker *worker, enum state state)
{
    int posted = POSTED;
    return atomic_compare_exchange_strong(&worker->state, &posted, state);
}

static void *work(void *argument)
{
    struct worker *const worker = argument;
    while (atomic_load(&worker->state) != STOPPED) {
        await_mail(worker);
        if (claim(worker, RUNNING)) {
            worker->task(worker->argument, worker->index);
            atomic_store_explicit(&worker->state, IDLE, memory_order_release);
        }
    }
    return NULL;
}

void opsi_pool_run(struct pool *pool, int count, pool_task *task, void *argument)
{
    if (atomic_flag_test_and_set_explicit(&pool->busy, memory_order_acquire)) {
        for (int index = 0; index < count; index++) /* the workers serve another caller */
            task(argument, (size_t)index);
        return;
    }
    struct worker *const end = pool->worker + count - 1;
    for (struct worker *worker = pool->worker; worker < end; worker++) {
        worker->task = task;
        worker->argument = argument;
        post(worker, POSTED);
    }
    task(argument, 0);
    for (struct worker *worker = pool->worker; worker < end; worker++)
        if (atomic_load_explicit(&worker->state, memory_order_relaxed) == POSTED && claim(worker, IDLE))
            task(argument, worker->index);
    for (struct worker *worker = pool->worker; worker < end; worker++)
        while (!spin_until(worker, true))
            continue;
    atomic_flag_clear_explicit(&pool->busy, memory_order_release);
}

void opsi_pool_hold(struct pool *pool, bool holds)
{
    atomic_fetch_add_explicit(&pool->holds, holds ? 1 : -1, memory_order_relaxed);
}

static bool start_next(struct pool *pool)
{
    struct worker *const worker = &pool->worker[pool->count];
    *worker = (struct worker){.index = (size_t)pool->count + 1, .holds = &pool->holds};
    if (sem_init(&worker->alarm, 0, 0) != 0)
        return false;
    if (pthread_create(&worker->thread, NULL, work, worker) == 0)
        return true;
    sem_destroy(&worker->alarm);
    return false;
}

ops_status opsi_pool_create(struct pool **result, int *workers, const struct settings *settings)
{
    void *memory;
    TRY(opsi_host_alloc(settings, &memory, sizeof(struct pool) + (size_t)*workers * sizeof(struct worker),
                        _Alignof(struct pool)));
    struct pool *const pool = memory;
    *pool = (struct pool){.busy = ATOMIC_FLAG_INIT, .owner = getpid()};

    /* Workers inherit this mask, so the program's signals never land on them. Faults still do. */
    sigset_t blocked, callers;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    while (pool->count < *workers && start_next(pool))
        pool->count++;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);

    *workers = pool->count;
    *result = pool;
    return OPS_OK;
}

void opsi_pool_destroy(struct pool *pool, const struct settings *settings)
{
    const int alive = getpid() == pool->owner ? pool->count : 0; /* a fork leaves the threads behind */
    for (int i = 0; i < alive; i++)
        post(&pool->worker[i], STOPPED);
    for (int i = 0; i < alive; i++) {
        pthread_join(pool->worker[i].thread, NULL);
        sem_destroy(&pool->worker[i].alarm);
    }
    opsi_host_free(settings, pool);
}
