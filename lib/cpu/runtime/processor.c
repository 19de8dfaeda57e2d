/* Asks the processor and the operating system. */
#include "config.h"

#include "cpu/runtime/processor.h"

/* Zen 4's sizes, which also serve Sapphire Rapids. A processor gets its own once they have been measured. */
static const struct tuning usual_tuning = {.core_cache = 1 << 20, .shared_cache = 16 << 20};

#if defined(__x86_64__)
#include <cpuid.h>

struct leaf {
    unsigned eax, ebx, ecx, edx;
};

/* All zeros if the processor has no such leaf. */
static struct leaf cpuid(unsigned number, unsigned part)
{
    struct leaf leaf = {0};
    __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static bool has(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static unsigned x86_features(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6 };
    enum { HAS_AVX_VNNI = 1 << 4 };
    enum { HAS_AVX512_VNNI = 1 << 11, HAS_AVX512_BF16 = 1 << 5, HAS_AMX_BF16 = 1 << 22 | 1 << 24 };
    if (!has(cpuid(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    unsigned saved, unused;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    const struct leaf extended = cpuid(7, 0);
    const unsigned later = extended.eax >= 1 ? cpuid(7, 1).eax : 0;
    unsigned features = 0;
    if (has(saved, SAVES_YMM) && has(extended.ebx, bit_AVX2))
        features |= FEATURE_AVX2;
    if (has(saved, SAVES_ZMM) && has(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        features |= FEATURE_AVX512;
    if (has(extended.ecx, HAS_AVX512_VNNI))
        features |= FEATURE_AVX512_VNNI;
    if (has(later, HAS_AVX_VNNI))
        features |= FEATURE_AVX_VNNI;
    if (has(later, HAS_AVX512_BF16))
        features |= FEATURE_AVX512_BF16;
    if (has(extended.edx, HAS_AMX_BF16))
        features |= FEATURE_AMX;
    return features;
}

struct processor opsi_processor(void)
{
    struct processor processor = {x86_features(), usual_tuning};
    /* On packed, cold weights Sapphire Rapids takes half as long again without software prefetches, and Zen 4
     * a fifth longer with them. */
    processor.tuning.follows_streams = cpuid(0, 0).ebx == signature_AMD_ebx;
    /* Xeons with a matrix unit give the vector instruction half the speed of f32. */
    processor.tuning.slow_pairs = processor.features & FEATURE_AMX;
    return processor;
}
#elif defined(ARM_LINUX)
#include "os/caches.h"

#include <sys/auxv.h>

/* Older C libraries have no names for some of these bits. */
static unsigned arm_features(void)
{
#ifdef __aarch64__
    enum { HAS_DOT = 1 << 20, HAS_I8MM = 1 << 13, HAS_BF16 = 1 << 14 };
    const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
    return FEATURE_NEON | (first & HAS_DOT ? FEATURE_NEON_DOT : 0U) |
           (second & HAS_I8MM ? FEATURE_NEON_I8MM : 0U) | (second & HAS_BF16 ? FEATURE_NEON_BF16 : 0U);
#else
    enum { HAS_NEON_AND_VFPV4 = 1 << 12 | 1 << 16 };
    return (getauxval(AT_HWCAP) & HAS_NEON_AND_VFPV4) == HAS_NEON_AND_VFPV4 ? FEATURE_NEON : 0;
#endif
}

struct processor opsi_processor(void)
{
    const struct caches caches = opsi_read_caches("/sys/devices/system/cpu");
    return (struct processor){arm_features(),
                              {.core_cache = caches.core ? caches.core : usual_tuning.core_cache,
                               .shared_cache = caches.shared ? caches.shared : usual_tuning.shared_cache,
                               .slow_widening = true}};
}
#else
/* With no one to ask, what the compiler was told of the processor. */
struct processor opsi_processor(void)
{
    struct processor processor = {0, usual_tuning};
#ifdef __aarch64__
    processor.features |= FEATURE_NEON;
#endif
#ifdef __ARM_FEATURE_DOTPROD
    processor.features |= FEATURE_NEON_DOT;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
    processor.features |= FEATURE_NEON_I8MM;
#endif
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
    processor.features |= FEATURE_NEON_BF16;
#endif
    return processor;
}
#endif

#ifdef HAVE_AMX
#include <sys/syscall.h>
#include <unistd.h>

/* Linux refuses the matrix registers to a process with a small signal stack. */
bool opsi_claim_features(unsigned features)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return !(features & FEATURE_AMX) || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}
#else
bool opsi_claim_features(unsigned features)
{
    return !(features & FEATURE_AMX);
}
#endif
