/* A fork counts itself and then waits for the holders; a holder counts itself and then looks for forks. So
 * one always sees the other, and only the fork ever waits. */
#include "config.h"

#include "os/fork.h"

#include "dispatch/core/report.h"

#include <stdatomic.h>

static atomic_int holders, forks;
static bool is_child;

bool opsi_fork_hold(int most_holders)
{
    /* The first look keeps callers that would be refused from holding a fork up. */
    if (forks > 0)
        return false;
    if (++holders <= most_holders && forks == 0)
        return true;
    holders--;
    return false;
}

void opsi_fork_release(void)
{
    holders--;
}

bool opsi_is_forked_child(void)
{
    return is_child;
}

#ifdef HAVE_PTHREAD_ATFORK
#include <pthread.h>
#include <time.h>

static void before_fork(void)
{
    /* A sleep, since a yield would never let a holder of lower priority finish. */
    static const struct timespec nap = {.tv_nsec = 100000};
    forks++;
    while (holders > 0)
        nanosleep(&nap, NULL);
}

static void in_parent(void)
{
    forks--;
}

static void in_child(void)
{
    holders = forks = 0; /* the threads that they counted are gone */
    is_child = true;
}

static bool is_watching;

static void set_handlers(void)
{
    is_watching = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

ops_status opsi_fork_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    return is_watching ? OPS_OK : opsi_fail(OPS_ERR_MEMORY, "cannot allocate a fork handler");
}
#else
ops_status opsi_fork_watch(void)
{
    return OPS_OK;
}
#endif
