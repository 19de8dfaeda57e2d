/* What this processor can do, and what makes it fast. */
#ifndef OPS_CPU_RUNTIME_PROCESSOR_H
#define OPS_CPU_RUNTIME_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>

/* Instructions that the processor has, and whose registers the operating system saves. */
enum feature {
    FEATURE_AVX2 = 1 << 0,   /* with FMA and F16C */
    FEATURE_AVX512 = 1 << 1, /* F, BW, DQ and VL */
    FEATURE_AVX512_VNNI = 1 << 2,
    FEATURE_AVX512_BF16 = 1 << 3,
    FEATURE_AMX = 1 << 4,  /* on bf16 */
    FEATURE_NEON = 1 << 5, /* on 32-bit Arm, with VFPv4 */
    FEATURE_NEON_DOT = 1 << 6,
    FEATURE_AVX_VNNI = 1 << 7,
    FEATURE_NEON_I8MM = 1 << 8,
    FEATURE_NEON_BF16 = 1 << 9
};

/* What planners know of a processor. None of it changes a result under OPS_REPRODUCIBLE. */
struct tuning {
    int32_t core_cache;   /* bytes of the second level, which a thread has to itself */
    int32_t shared_cache; /* bytes of the last level that one call can count on */
    bool follows_streams; /* its own prefetcher reads a long stream faster without hints than with them */
    bool slow_widening;   /* widening a vector takes the units that multiply, for as long as two products */
    bool slow_pairs;      /* it multiplies pairs of bf16 more slowly than it widens and multiplies them */
};

struct processor {
    unsigned features;
    struct tuning tuning;
};

struct processor opsi_processor(void);

/* Some registers are lent only to a process that asks, which changes it for good. False if one is refused. */
bool opsi_claim_features(unsigned features);

#endif
