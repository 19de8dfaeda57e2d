/* Names the kernel sets, and picks one. */
#include "config.h"

#include "cpu/isa/kernel_set.h"

#include "cpu/runtime/processor.h"

extern const struct kernels opsi_kernels_generic_f32, opsi_kernels_generic_f64;
extern const struct kernels opsi_kernels_avx2_f32, opsi_kernels_avx2_f64;
extern const struct kernels opsi_kernels_avx512_f32, opsi_kernels_avx512_f64;
extern const struct kernels opsi_kernels_neon_f32, opsi_kernels_neon_f64;
extern const struct integer_kernels opsi_integer_avx2, opsi_integer_avxvnni;
extern const struct integer_kernels opsi_integer_avx512, opsi_integer_avx512vnni;
extern const struct integer_kernels opsi_integer_neon, opsi_integer_neondot;
extern const struct two_row_kernels opsi_two_rows_neoni8mm;
extern const struct pair_kernels opsi_pairs_avx512bf16, opsi_pairs_neonbf16;
extern const struct matrix_kernels opsi_matrix_amx;

enum { AVX512_FEATURES = FEATURE_AVX2 | FEATURE_AVX512 };

static const unsigned features_of[] = {
    /* AMX waits to be named, because a process that may use it can no longer set a small signal stack. */
    [ISA_UNNAMED] = ~(unsigned)FEATURE_AMX,
    [ISA_GENERIC] = 0,
#if defined(__x86_64__)
    [ISA_AVX2] = FEATURE_AVX2,
    [ISA_AVX_VNNI] = FEATURE_AVX2 | FEATURE_AVX_VNNI,
    [ISA_AVX512] = AVX512_FEATURES,
    [ISA_AVX512_VNNI] = AVX512_FEATURES | FEATURE_AVX512_VNNI,
    [ISA_AVX512_BF16] = AVX512_FEATURES | FEATURE_AVX512_VNNI | FEATURE_AVX512_BF16,
    [ISA_AMX] = AVX512_FEATURES | FEATURE_AVX512_VNNI | FEATURE_AVX512_BF16 | FEATURE_AMX,
#elif defined(__aarch64__)
    [ISA_NEON] = FEATURE_NEON,
    [ISA_NEON_DOT] = FEATURE_NEON | FEATURE_NEON_DOT,
    [ISA_NEON_I8MM] = FEATURE_NEON | FEATURE_NEON_DOT | FEATURE_NEON_I8MM,
    [ISA_NEON_BF16] = FEATURE_NEON | FEATURE_NEON_DOT | FEATURE_NEON_I8MM | FEATURE_NEON_BF16,
#elif defined(__arm__)
    [ISA_NEON] = FEATURE_NEON,
#endif
};

#define NAMED(text)                                                                                    \
    .name = #text, .path = {"cpu/" #text "/map",  "cpu/" #text "/tile",      "cpu/" #text "/dot",      \
                            "cpu/" #text "/rows", "cpu/" #text "/depthwise", "cpu/" #text "/winograd", \
                            "cpu/" #text "/pool", "cpu/" #text "/general"}

#ifdef WITHOUT_DOUBLE /* dispatch then refuses f64, and the linker drops the kernels that nothing names */
#define TABLES(base) .f32 = &opsi_kernels_##base##_f32, .f64 = &opsi_kernels_##base##_f32
#else
#define TABLES(base) .f32 = &opsi_kernels_##base##_f32, .f64 = &opsi_kernels_##base##_f64
#endif

#ifdef HAVE_PRODUCT
#define ADDS(part, set) .part = (&opsi_##part##_##set)
#else
#define ADDS(part, set) .part = NULL
#endif

/* The best comes first. */
static const struct kernel_set built[] = {
#ifdef HAVE_AMX
    {ISA_AMX, NAMED(amx), TABLES(avx512), ADDS(integer, avx512vnni), ADDS(pairs, avx512bf16),
     ADDS(matrix, amx)},
#endif
#ifdef HAVE_AVX512_BF16
    {ISA_AVX512_BF16, NAMED(avx512bf16), TABLES(avx512), ADDS(integer, avx512vnni), ADDS(pairs, avx512bf16)},
#endif
#ifdef HAVE_AVX512_VNNI
    {ISA_AVX512_VNNI, NAMED(avx512vnni), TABLES(avx512), ADDS(integer, avx512vnni)},
#endif
#ifdef HAVE_AVX512
    {ISA_AVX512, NAMED(avx512), TABLES(avx512), ADDS(integer, avx512)},
#endif
#ifdef HAVE_AVX_VNNI
    {ISA_AVX_VNNI, NAMED(avxvnni), TABLES(avx2), ADDS(integer, avxvnni)},
#endif
#ifdef HAVE_AVX2
    {ISA_AVX2, NAMED(avx2), TABLES(avx2), ADDS(integer, avx2)},
#endif
#ifdef HAVE_NEON_BF16
    {ISA_NEON_BF16, NAMED(neonbf16), TABLES(neon), ADDS(integer, neondot), ADDS(two_rows, neoni8mm),
     ADDS(pairs, neonbf16)},
#endif
#ifdef HAVE_NEON_I8MM
    {ISA_NEON_I8MM, NAMED(neoni8mm), TABLES(neon), ADDS(integer, neondot), ADDS(two_rows, neoni8mm)},
#endif
#ifdef HAVE_NEON_DOT
    {ISA_NEON_DOT, NAMED(neondot), TABLES(neon), ADDS(integer, neondot)},
#endif
#ifdef HAVE_NEON
    {ISA_NEON, NAMED(neon), TABLES(neon), ADDS(integer, neon)},
#endif
#ifdef HAVE_NEON32
    {ISA_NEON, NAMED(neon), .f32 = &opsi_kernels_neon_f32, ADDS(integer, neon)},
#endif
    {ISA_GENERIC, NAMED(generic), TABLES(generic)},
};

static bool covers(unsigned features, enum isa isa)
{
    return (features_of[isa] & ~features) == 0;
}

const struct kernel_set *opsi_kernel_set_pick(unsigned features, enum isa highest)
{
    const struct kernel_set *set = built;
    while (!covers(features & features_of[highest], set->isa) || !opsi_claim_features(features_of[set->isa]))
        set++;
    return set;
}

bool opsi_best_set_is_left_out(unsigned features, enum isa highest)
{
    enum isa best = ISA_COUNT - 1;
    while (!covers(features & features_of[highest], best))
        best--;
    for (size_t i = 0; i < sizeof built / sizeof *built; i++)
        if (built[i].isa == best)
            return false;
    return true;
}

const struct kernels *opsi_row_kernels_for(const struct kernel_set *set, bool is_f64)
{
    const struct kernel_set *const portable = &built[sizeof built / sizeof *built - 1];
    return is_f64 ? portable->f64 : set->f32;
}
