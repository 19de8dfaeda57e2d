/* The arithmetic of cutting work into parts. */
#ifndef OPS_CPU_RUNTIME_INTEGERS_H
#define OPS_CPU_RUNTIME_INTEGERS_H

#include <stdint.h>

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* To a multiple of a power of two. */
static inline int64_t round_up(int64_t a, int64_t unit)
{
    return (a + unit - 1) & -unit;
}

/* By a power of two that the compiler cannot see: a division would show in a tiny call. */
static inline int64_t shift_down(int64_t a, int unit)
{
    return a >> __builtin_ctz((unsigned)unit);
}

#endif
