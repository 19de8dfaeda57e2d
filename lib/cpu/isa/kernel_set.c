/* Asks the processor what it can do, and names the kernel sets that were built. */
#include "config.h"

#include "cpu/isa/kernel_set.h"

extern const struct kernels opsi_kernels_generic_f32, opsi_kernels_generic_f64;
extern const struct kernels opsi_kernels_avx2_f32, opsi_kernels_avx2_f64;
extern const struct kernels opsi_kernels_avx512_f32, opsi_kernels_avx512_f64;
extern const struct kernels opsi_kernels_neon_f32, opsi_kernels_neon_f64;
extern const struct quantised_kernels opsi_integer_avx512vnni, opsi_integer_neondot;
extern const struct matrix_kernels opsi_matrix_amx;
void opsi_override_avx512bf16(struct kernels *kernels);

#define PATHS(name)                                                       \
    {                                                                     \
        name, "cpu/" name "/map", "cpu/" name "/tile", "cpu/" name "/dot" \
    }

#ifdef WITHOUT_DOUBLE /* dispatch then refuses f64, and the linker drops the kernels that nothing names */
#define TABLES(set) .f32 = &opsi_kernels_##set##_f32, .f64 = &opsi_kernels_##set##_f32
#else
#define TABLES(set) .f32 = &opsi_kernels_##set##_f32, .f64 = &opsi_kernels_##set##_f64
#endif

/* Dot-product instructions override single slots of a set's table. */
static const struct built {
    struct paths paths;
    const struct kernels *f32, *f64;
    const struct quantised_kernels *integer;
    void (*add_pairs)(struct kernels *kernels);
    const struct matrix_kernels *matrix;
} built[ISA_COUNT] = {
    [ISA_GENERIC] = {PATHS("generic"), TABLES(generic)},
#ifdef HAVE_AVX2
    [ISA_AVX2] = {PATHS("avx2"), TABLES(avx2)},
#endif
#ifdef HAVE_AVX512
    [ISA_AVX512] = {PATHS("avx512"), TABLES(avx512)},
#endif
#ifdef HAVE_AVX512_VNNI
    [ISA_AVX512_VNNI] = {PATHS("avx512vnni"), TABLES(avx512), .integer = &opsi_integer_avx512vnni},
#endif
#ifdef HAVE_AVX512_BF16
    [ISA_AVX512_BF16] = {PATHS("avx512bf16"), TABLES(avx512), .integer = &opsi_integer_avx512vnni,
                         .add_pairs = opsi_override_avx512bf16},
#endif
#ifdef HAVE_AMX
    [ISA_AMX] = {PATHS("amx"), TABLES(avx512), .integer = &opsi_integer_avx512vnni,
                 .add_pairs = opsi_override_avx512bf16, .matrix = &opsi_matrix_amx},
#endif
#ifdef HAVE_NEON
    [ISA_NEON] = {PATHS("neon"), TABLES(neon)},
#endif
#ifdef HAVE_NEON_DOT
    [ISA_NEON_DOT] = {PATHS("neondot"), TABLES(neon), .integer = &opsi_integer_neondot},
#endif
};

#if defined(__x86_64__)
#include <cpuid.h>
#ifdef HAVE_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

static bool has(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static enum isa processor_isa(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6, HAS_AVX512_VNNI = 1 << 11, HAS_AVX512_BF16 = 1 << 5 };
    enum { HAS_AMX_BF16 = 1 << 22 | 1 << 24 };
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return ISA_GENERIC;
    /* Wide registers are no use unless the operating system saves them. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    if (!has(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !has(ebx, bit_AVX2))
        return ISA_GENERIC;
    if (!has(saved, SAVES_ZMM) || !has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return ISA_AVX2;
    if (!has(ecx, HAS_AVX512_VNNI))
        return ISA_AVX512;
    if (eax < 1 || !__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) || !has(eax, HAS_AVX512_BF16))
        return ISA_AVX512_VNNI;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && has(edx, HAS_AMX_BF16) ? ISA_AMX
                                                                                     : ISA_AVX512_BF16;
}

static bool is_amd(void)
{
    unsigned vendor;
    return __get_cpuid_max(0, &vendor) && vendor == signature_AMD_ebx;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static enum isa processor_isa(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? ISA_NEON_DOT : ISA_NEON;
}
#else
/* With no one to ask, what the compiler was told of the processor. */
static enum isa processor_isa(void)
{
#if defined(__aarch64__) && !defined(__ARM_FEATURE_DOTPROD)
    return ISA_NEON;
#else
    return ISA_COUNT - 1;
#endif
}
#endif

/* Linux lends the matrix registers only to a process that asks. It refuses one with a small signal stack. */
static bool is_permitted(enum isa isa)
{
#ifdef HAVE_AMX
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if (isa == ISA_AMX)
        return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#endif
    (void)isa;
    return true;
}

void opsi_kernel_set_pick(struct kernel_set *set, enum isa highest)
{
    const enum isa best = processor_isa();
    enum isa isa = best;
    while (isa > highest || !built[isa].f32 || !is_permitted(isa))
        isa--;
    *set = (struct kernel_set){isa, &built[isa].paths, *built[isa].f32, *built[isa].f64};
    if (built[isa].integer)
        set->f32.integer = *built[isa].integer;
    if (built[isa].add_pairs)
        built[isa].add_pairs(&set->f32);
    set->f32.matrix = built[isa].matrix;
#if defined(__x86_64__)
    /* Xeons with a matrix unit give the vector instruction half the speed of f32. */
    set->f32.slow_pairs = best == ISA_AMX;
    /* On packed, cold weights Sapphire Rapids takes half as long again without software prefetches, and Zen 4
     * a fifth longer with them. */
    set->f32.follows_streams = set->f64.follows_streams = is_amd();
#endif
}
