/* The CPU benchmark. Prints CSV: work, threads, contender, microseconds.
 *
 *   cpu [-t THREADS]... [-r ROWS] [-c CONTENDERS]     the last two are regular expressions
 */
#include "config.h"

#include "layer.h"
#include "maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct layer layers[] = {
    {.m = 1, .n = 64, .k = 64},
    {.m = 16, .n = 16, .k = 16},
    {.m = 1, .n = 576, .k = 576},
    {.m = 1, .n = 1536, .k = 576, .cold = true},
    {.m = 1, .n = 4096, .k = 4096, .cold = true},
    {.m = 4, .n = 4096, .k = 4096, .cold = true},
    {.m = 16, .n = 4096, .k = 4096, .cold = true},
    {.m = 16, .n = 1536, .k = 384},
    {.m = 128, .n = 1536, .k = 384},
    {.m = 128, .n = 3072, .k = 768, .cold = true},
    {.m = 1024, .n = 1024, .k = 1024},
    /* No multiple of any tile */
    {.m = 1, .n = 1001, .k = 1333, .cold = true},
    {.m = 7, .n = 1531, .k = 769, .cold = true},
    {.m = 49, .n = 1001, .k = 515},
    {.m = 197, .n = 771, .k = 771},
};

#define BY(who) who##_prepare, who##_call
/* clang-format off */
#define QUANTISED(name, dtype)                                                      \
    {"read " name, BY(read), OPS_F32, dtype, 0},                                    \
    {"libops " name, BY(libops), OPS_F32, dtype, 0},                                \
    {"libops " name " packed", BY(libops), OPS_F32, dtype, PACKED},                 \
    {"libops " name " fast", BY(libops), OPS_F32, dtype, FAST_MATH},                \
    {"libops " name " fast packed", BY(libops), OPS_F32, dtype, FAST_MATH | PACKED}
/* clang-format on */

static const struct contender contenders[] = {
    {"read f32", BY(read), OPS_F32, OPS_F32, 0},
    {"read 16-bit", BY(read), OPS_F32, OPS_BF16, 0},
    {"peak f32", BY(peak), OPS_F32, OPS_F32, 0},
    {"libops NK", BY(libops), OPS_F32, OPS_F32, 0},
    {"openblas NK", BY(openblas), OPS_F32, OPS_F32, 0},
    {"onednn NK", BY(onednn), OPS_F32, OPS_F32, 0},
    {"libops KN", BY(libops), OPS_F32, OPS_F32, BY_K},
    {"openblas KN", BY(openblas), OPS_F32, OPS_F32, BY_K},
    {"onednn KN", BY(onednn), OPS_F32, OPS_F32, BY_K},
    {"libops packed", BY(libops), OPS_F32, OPS_F32, PACKED},
    {"onednn packed", BY(onednn), OPS_F32, OPS_F32, PACKED},
    {"libops bf16 packed", BY(libops), OPS_BF16, OPS_BF16, PACKED},
    {"libops bf16 packed amx", BY(libops), OPS_BF16, OPS_BF16, PACKED | AMX},
    {"onednn bf16 packed", BY(onednn), OPS_BF16, OPS_BF16, PACKED},
    {"libops f16 weights", BY(libops), OPS_F32, OPS_F16, 0},
    {"libops bf16 weights", BY(libops), OPS_F32, OPS_BF16, 0},
    {"libops f16 weights packed", BY(libops), OPS_F32, OPS_F16, PACKED},
    {"libops bf16 weights packed", BY(libops), OPS_F32, OPS_BF16, PACKED},
    {"libops f64", BY(libops), OPS_F64, OPS_F64, 0},
    {"openblas f64", BY(openblas), OPS_F64, OPS_F64, 0},
    {"libops avx2", BY(libops), OPS_F32, OPS_F32, AVX2},
    {"openblas avx2", BY(openblas), OPS_F32, OPS_F32, AVX2},
    {"libops gelu NK", BY(libops), OPS_F32, OPS_F32, GELU},
    {"libops gelu packed", BY(libops), OPS_F32, OPS_F32, GELU | PACKED},
    {"libops reproducible packed", BY(libops), OPS_F32, OPS_F32, REPRODUCIBLE | PACKED},
    QUANTISED("q8_0", OPS_Q8_0),
    QUANTISED("q4_0", OPS_Q4_0),
    QUANTISED("i8", OPS_I8),
};

/* Narrow weights under f32 activations are about bandwidth, unless the arithmetic is in integers too. An
 * epilogue is about a warm layer with many rows. */
static bool is_entered(const struct contender *contender, const struct layer *layer)
{
    if (contender->options & GELU)
        return layer->m >= 128 && !layer->cold;
    if (has_quantised_weights(contender) && layer->k % 32 != 0)
        return false;
    if (contender->options == (FAST_MATH | PACKED))
        return true;
    return contender->activations == contender->weights || (layer->m == 1 && layer->cold);
}

/* Each holds its own cold weights, and together they may take half of the memory. */
static int most_cold_contenders(void)
{
    const int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return 1 + (int)(memory / 2 / (COLD_BYTES + COLD_BYTES / 2));
}

static void describe_contenders(void *unused)
{
    (void)unused;
    ops_handle *handle;
    must(ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CPU}));
    printf("# libops %s, %s\n", ops_version(), ops_handle_describe(handle));
    openblas_describe();
    onednn_describe();
    flush_output();
}

int main(int argc, char **argv)
{
    const char *rows = "^", *names = "^";
    int threads[8] = {1, 2}, counts = 0;
    for (int option; (option = getopt(argc, argv, "t:r:c:")) != -1;) {
        const long number = option == 't' ? strtol(optarg, NULL, 10) : 0;
        if (number >= 1 && number <= MOST_THREADS && counts < COUNT(threads))
            threads[counts++] = (int)number;
        else if (option == 'r' || option == 'c')
            *(option == 'r' ? &rows : &names) = optarg;
        else
            give_up("usage: cpu [-t THREADS]... [-r ROWS] [-c CONTENDERS]");
    }
    counts = counts ? counts : 2;

    if (!run_in_child(describe_contenders, NULL))
        return EXIT_FAILURE;
    bool none_failed = true;
    for (int i = 0; i < COUNT(layers); i++) {
        struct layer layer = layers[i];
        char label[64];
        snprintf(label, sizeof label, "%lldx%lldx%lld%s", (long long)layer.m, (long long)layer.n,
                 (long long)layer.k, layer.cold ? " cold" : "");
        if (!matches(rows, label))
            continue;
        layer_fill(&layer);
        struct contender entered[COUNT(contenders)];
        int count = 0;
        for (int c = 0; c < COUNT(contenders); c++)
            if (is_entered(&contenders[c], &layer))
                entered[count++] = contenders[c];
        const int heat = layer.cold ? most_cold_contenders() : count;
        for (int t = 0; t < counts; t++)
            for (int first = 0; first < count; first += heat)
                none_failed &= race(label, &layer, threads[t], entered + first,
                                    count - first < heat ? count - first : heat, names);
        layer_free(&layer);
    }
    for (int t = 0; t < counts; t++)
        none_failed &= race_maps(threads[t], rows, names);
    return none_failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
