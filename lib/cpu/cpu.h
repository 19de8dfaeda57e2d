/* The CPU backend's state, which its solvers only read. */
#ifndef OPS_CPU_CPU_H
#define OPS_CPU_CPU_H

#include "cpu/isa/kernel_set.h"
#include "cpu/runtime/host.h"
#include "cpu/runtime/integers.h"
#include "cpu/runtime/processor.h"

struct cpu {
    struct team team;
    const struct kernel_set *set;
    struct tuning tuning;
    struct openblas *openblas; /* NULL unless it is to be used */
};

/* Scratch memory for a thread: what gives full speed, and what it takes from its stack when it has less. */
enum { FULL_SCRATCH = 1 << 20, STACK_SCRATCH = 32 << 10 };

/* A thread's part of a workspace that starts on a cache line, or 0 if its stack has more. */
static inline size_t workspace_share(size_t workspace, int threads)
{
    const size_t share = threads == 1 ? workspace : workspace / (size_t)threads;
    if (share < STACK_SCRATCH)
        return 0;
    return share < FULL_SCRATCH ? share & -(size_t)CACHE_LINE : FULL_SCRATCH;
}

#endif
