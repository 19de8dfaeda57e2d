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
#ifdef HAVE_NEON32
    /* This set flushes subnormals. It serves OPS_FAST_MATH; and if it was named, the default mode too. */
    const struct kernel_set *flushing;
    bool was_named;
#endif
    struct tuning tuning;
    struct openblas *openblas; /* NULL unless it is to be used */
};

/* For a product, a convolution or attention. */
static inline const struct kernel_set *set_for(const struct cpu *cpu, unsigned flags, bool is_f64)
{
#ifdef HAVE_NEON32
    if (!is_f64 && (cpu->was_named ? !(flags & OPS_REPRODUCIBLE) : flags & OPS_FAST_MATH))
        return cpu->flushing;
#endif
    (void)flags, (void)is_f64;
    return cpu->set;
}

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
