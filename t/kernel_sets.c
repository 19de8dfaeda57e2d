/* Which kernel set each processor gets under each name of OPS_ISA, for processors that this machine is not.
 */
#include "config.h"

#include "cpu/isa/kernel_set.h"
#include "cpu/runtime/processor.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HASWELL = FEATURE_AVX2,
    ALDER_LAKE = HASWELL | FEATURE_AVX_VNNI,
    SKYLAKE_XEON = HASWELL | FEATURE_AVX512,
    ICE_LAKE = SKYLAKE_XEON | FEATURE_AVX512_VNNI,
    ZEN_5 = ICE_LAKE | FEATURE_AVX512_BF16 | FEATURE_AVX_VNNI,
    SAPPHIRE_RAPIDS = ZEN_5 | FEATURE_AMX,
    CORTEX_A53 = FEATURE_NEON,
    CORTEX_A76 = CORTEX_A53 | FEATURE_NEON_DOT,
    CORTEX_A710 = CORTEX_A76 | FEATURE_NEON_I8MM | FEATURE_NEON_BF16,
};

static const struct pick {
    unsigned features;
    const char *named, *wanted;
} picks[] = {
    {0, "", "generic"},
    {~0U, "generic", "generic"},
#if defined(__x86_64__)
    {HASWELL, "", "avx2"},
    {HASWELL, "avxvnni", "avx2"},
    {FEATURE_AVX_VNNI, "", "generic"},
    {ALDER_LAKE, "", "avxvnni"},
    {ALDER_LAKE, "avxvnni", "avxvnni"},
    {ALDER_LAKE, "avx2", "avx2"},
    {ALDER_LAKE, "avx512", "avx2"},
    {ALDER_LAKE, "avx512vnni", "avx2"},
    {ALDER_LAKE, "amx", "avx2"},
    {SKYLAKE_XEON, "", "avx512"},
    {ICE_LAKE, "", "avx512vnni"},
    {ICE_LAKE, "avxvnni", "avx2"},
    {ZEN_5, "", "avx512bf16"},
    {ZEN_5, "avx512", "avx512"},
    {ZEN_5, "avxvnni", "avxvnni"},
    {SAPPHIRE_RAPIDS, "", "avx512bf16"},
#elif defined(__aarch64__)
    {CORTEX_A53, "", "neon"},
    {CORTEX_A53, "neondot", "neon"},
    {CORTEX_A76, "", "neondot"},
    {CORTEX_A76, "neon", "neon"},
    {CORTEX_A76, "neonbf16", "neondot"},
    {CORTEX_A76 | FEATURE_NEON_I8MM, "", "neoni8mm"},
    {CORTEX_A76 | FEATURE_NEON_BF16, "", "neondot"},
    {CORTEX_A710, "", "neonbf16"},
    {CORTEX_A710, "neoni8mm", "neoni8mm"},
    {CORTEX_A710, "neondot", "neondot"},
#elif defined(__arm__)
    {0, "neon", "generic"},
    {FEATURE_NEON, "", "neon"},
#endif
};

static bool was_built(const char *set)
{
    char word[32];
    snprintf(word, sizeof word, " %s ", set);
    return strstr(" " BUILT_KERNEL_SETS " ", word);
}

static void a_processor_gets_the_best_set_that_its_name_allows(void)
{
    for (const struct pick *pick = picks; pick < picks + COUNT(picks); pick++) {
        struct settings settings;
        describe_case("features %#x, OPS_ISA=%s, wanting %s", pick->features, pick->named, pick->wanted);
        if (!CHECK_OK(opsi_settings_read(&settings, &(ops_config){.isa = pick->named})))
            continue;
        const char *const got = opsi_kernel_set_pick(pick->features, settings.highest_isa)->name;
        CHECK((strcmp(got, pick->wanted) == 0) == was_built(pick->wanted));
        CHECK(opsi_best_set_is_left_out(pick->features, settings.highest_isa) == !was_built(pick->wanted));
    }
}

#ifdef HAVE_NEON32
/* Weights are packed once, and then serve both sets. n is no whole number of vectors. */
static void check_modes(const char *named, ops_dtype dtype)
{
    enum { M = 7, N = 6, K = 32 };
    static const unsigned modes[] = {0, OPS_FAST_MATH, OPS_REPRODUCIBLE};
    static float x[M * K], reals[N * K], stored[N * K], y[M * N];
    static _Alignas(64) char packed[2048];
    for (int i = 0; i < M * K; i++)
        x[i] = 0x1p-130F;
    for (int i = 0; i < N * K; i++)
        reals[i] = (float)(i / K + 1);
    ops_context ctx;
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .isa = named}));
    ops_tensor w = ops_matrix(stored, dtype, N, K);
    must(ops_copy(&ctx, w, ops_matrix(reals, OPS_F32, N, K)));
    must(ops_pack(&ctx, &w, packed, sizeof packed, w, OPS_TRANS_B));
    for (const unsigned *mode = modes; mode < modes + COUNT(modes); mode++) {
        describe_case("OPS_ISA=%s, weights %d, flags %u", named, (int)dtype, *mode);
        const bool flushes = opsi_processor().features & FEATURE_NEON && strcmp(named, "generic") != 0 &&
                             (*mode == OPS_FAST_MATH || (*mode == 0 && named[0]));
        CHECK_OK(ops_linear(&ctx, ops_matrix(y, OPS_F32, M, N), ops_matrix(x, OPS_F32, M, K), w, ops_none(),
                            OPS_TRANS_B | *mode));
        CHECK(strstr(ops_last_path(), flushes ? "cpu/neon/" : "cpu/generic/"));
        for (int i = 0; i < M * N; i++)
            CHECK(y[i] == (flushes ? 0 : 0x1p-125F * (float)(i % N + 1)));
    }
    CHECK_OK(ops_add(&ctx, ops_vector(y, OPS_F32, N), ops_vector(x, OPS_F32, N), ops_vector(x, OPS_F32, N)));
    CHECK(y[0] == 0x1p-129F);
    ops_close(&ctx);
}

static void subnormals_are_flushed_only_on_request(void)
{
    static const char *const names[] = {"", "generic", "neon"};
    static const ops_dtype dtypes[] = {OPS_F32, OPS_F16, OPS_I8};
    for (int i = 0; i < COUNT(names) * COUNT(dtypes); i++)
        check_modes(names[i / COUNT(dtypes)], dtypes[i % COUNT(dtypes)]);
}
#endif

int main(void)
{
    unsetenv("OPS_ISA");
    RUN(a_processor_gets_the_best_set_that_its_name_allows);
#ifdef HAVE_NEON32
    RUN(subnormals_are_flushed_only_on_request);
#endif
    return finish_tests();
}
