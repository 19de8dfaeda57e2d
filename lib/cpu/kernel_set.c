/* Asks the processor what it can do, and names the kernel sets that were built. */
#include "config.h"

#include "cpu/kernel_set.h"

extern const struct kernels opsi_kernels_generic_f32, opsi_kernels_generic_f64;
extern const struct kernels opsi_kernels_avx2_f32, opsi_kernels_avx2_f64;
extern const struct kernels opsi_kernels_avx512_f32, opsi_kernels_avx512_f64;
extern const struct kernels opsi_kernels_neon_f32, opsi_kernels_neon_f64;
void opsi_override_avx512bf16(struct kernels *kernels);

#define PATHS(name)                                                       \
    {                                                                     \
        name, "cpu/" name "/map", "cpu/" name "/tile", "cpu/" name "/dot" \
    }

static const struct built {
    const struct kernels *f32, *f64;
    void (*override_f32)(struct kernels *kernels);
    struct paths paths;
} built[ISA_COUNT] = {
    [ISA_GENERIC] = {&opsi_kernels_generic_f32, &opsi_kernels_generic_f64, NULL, PATHS("generic")},
#ifdef HAVE_AVX2
    [ISA_AVX2] = {&opsi_kernels_avx2_f32, &opsi_kernels_avx2_f64, NULL, PATHS("avx2")},
#endif
#ifdef HAVE_AVX512
    [ISA_AVX512] = {&opsi_kernels_avx512_f32, &opsi_kernels_avx512_f64, NULL, PATHS("avx512")},
#endif
#ifdef HAVE_AVX512_BF16
    [ISA_AVX512_BF16] = {&opsi_kernels_avx512_f32, &opsi_kernels_avx512_f64, opsi_override_avx512bf16,
                         PATHS("avx512bf16")},
#endif
#ifdef HAVE_NEON
    [ISA_NEON] = {&opsi_kernels_neon_f32, &opsi_kernels_neon_f64, NULL, PATHS("neon")},
#endif
};

#if defined(__x86_64__)
#include <cpuid.h>

static bool has(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static enum isa processor_isa(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6, HAS_AVX512_BF16 = 1 << 5 };
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return ISA_GENERIC;
    /* Wide registers are no use unless the operating system saves them. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    if (!has(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !has(ebx, bit_AVX2))
        return ISA_GENERIC;
    if (!has(saved, SAVES_ZMM) || !has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return ISA_AVX2;
    if (eax < 1 || !__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) || !has(eax, HAS_AVX512_BF16))
        return ISA_AVX512;
    return ISA_AVX512_BF16;
}
#else
/* NEON is part of AArch64. */
static enum isa processor_isa(void)
{
    return ISA_COUNT - 1;
}
#endif

void opsi_kernel_set_pick(struct kernel_set *set, enum isa highest)
{
    enum isa isa = processor_isa();
    while (isa > highest || !built[isa].f32)
        isa--;
    *set = (struct kernel_set){isa, &built[isa].paths, *built[isa].f32, *built[isa].f64};
    if (built[isa].override_f32)
        built[isa].override_f32(&set->f32);
}
