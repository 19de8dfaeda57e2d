/* Results must not depend on a caller's rounding, flushing or trapping, nor differ between its thread and
 * ours. So work runs in IEEE's default mode, and the caller's is put back afterwards. */
#ifndef OPS_OS_FLOAT_MODE_H
#define OPS_OS_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
typedef uint32_t float_mode;
enum { MODE_BITS = 0xFFC0, DEFAULT_MODE = 0x1F80 };
#define READ_MODE(mode) __asm__ volatile("stmxcsr %0" : "=m"(mode))
#define WRITE_MODE(mode) __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory")
#elif defined(__aarch64__)
typedef uint64_t float_mode;
enum { MODE_BITS = 0x07C8BF07, DEFAULT_MODE = 0 };
#define READ_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode))
#define WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#elif defined(__arm__) && defined(__ARM_FP)
typedef uint32_t float_mode;
enum { MODE_BITS = 0x07C09F00, DEFAULT_MODE = 0 };
#define READ_MODE(mode) __asm__ volatile("vmrs %0, fpscr" : "=r"(mode))
#define WRITE_MODE(mode) __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory")
#else
typedef uint32_t float_mode;
enum { MODE_BITS = 0, DEFAULT_MODE = 0 };
#define READ_MODE(mode) ((mode) = 0)
#define WRITE_MODE(mode) ((void)(mode))
#endif

/* Returns the mode to restore. Writing the register is slow, and nearly always needless. */
static inline float_mode enter_default_mode(void)
{
    float_mode callers;
    READ_MODE(callers);
    const float_mode standard = (callers & ~(float_mode)MODE_BITS) | DEFAULT_MODE;
    if (callers != standard)
        WRITE_MODE(standard);
    return callers;
}

static inline void restore_mode(float_mode callers)
{
    if ((callers & MODE_BITS) != DEFAULT_MODE)
        WRITE_MODE(callers);
}

#endif
