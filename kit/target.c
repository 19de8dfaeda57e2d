/* The list of targets, and how they are opened. */
#include "kit/target.h"

#include <stdio.h>
#include <string.h>

/* Three threads, so that shares are uneven. */
#define CPU(set, count, use)                                                                   \
    {                                                                                          \
        .device = OPS_DEVICE_CPU, .isa = (set), .threads = (count), .vendor = OPS_VENDOR_##use \
    }
#define CUDA(use)                                             \
    {                                                         \
        .device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_##use \
    }

struct target known_targets[] = {
    {"reference", {.device = OPS_DEVICE_REFERENCE, .threads = 3}, -1, {0}},
    {"cpu generic", CPU("generic", 3, NEVER), -1, {0}},
#if defined(__x86_64__)
    {"cpu avx2", CPU("avx2", 3, NEVER), -1, {0}},
    {"cpu avxvnni", CPU("avxvnni", 3, NEVER), -1, {0}},
    {"cpu avx512", CPU("avx512", 3, NEVER), -1, {0}},
    {"cpu avx512vnni", CPU("avx512vnni", 3, NEVER), -1, {0}},
    {"cpu avx512bf16", CPU("avx512bf16", 3, NEVER), -1, {0}},
    {"cpu amx", CPU("amx", 3, NEVER), -1, {0}},
    {"cpu amx, no workspace", CPU("amx", 1, NEVER), 0, {0}},
#elif defined(__aarch64__)
    {"cpu neon", CPU("neon", 3, NEVER), -1, {0}},
    {"cpu neondot", CPU("neondot", 3, NEVER), -1, {0}},
    {"cpu neoni8mm", CPU("neoni8mm", 3, NEVER), -1, {0}},
    {"cpu neonbf16", CPU("neonbf16", 3, NEVER), -1, {0}},
#elif defined(__arm__)
    {"cpu neon", CPU("neon", 3, NEVER), -1, {0}},
#endif
    {"cpu, one thread, no workspace", CPU(NULL, 1, AUTO), 0, {0}},
    {"cpu, small workspace", CPU(NULL, 2, NEVER), 150001, {0}},
    {"cpu openblas", CPU(NULL, 2, ALWAYS), -1, {0}},
    {"cuda own kernels", CUDA(NEVER), -1, {0}},
    {"cuda auto", CUDA(AUTO), -1, {0}},
    {"cuda cublas", CUDA(ALWAYS), -1, {0}},
    {"cuda, no workspace", CUDA(AUTO), 0, {0}},
    {"cuda, small workspace", CUDA(AUTO), 150001, {0}},
};
const int known_target_count = COUNT(known_targets);
_Static_assert(COUNT(known_targets) <= MOST_TARGETS, "raise MOST_TARGETS");

ops_context oracle;

bool runs_kernel_set(const ops_handle *handle, const char *set)
{
    char kernels[64];
    snprintf(kernels, sizeof kernels, " %s kernels", set);
    return strstr(ops_handle_describe(handle), kernels);
}

bool flushes_subnormals(const struct target *target)
{
#ifdef __arm__
    return target->config.isa && strcmp(target->config.isa, "neon") == 0;
#else
    (void)target;
    return false;
#endif
}

const char *open_target(struct target *target, ops_context *opened)
{
    static char absence[96];
    if (ops_open(opened, &target->config) != OPS_OK)
        return ops_last_error();
    if (target->config.isa && !runs_kernel_set(opened->handle, target->config.isa)) {
        snprintf(absence, sizeof absence, "this processor or build has no %s kernels", target->config.isa);
        return absence;
    }
    target->ctx = *opened;
    if (target->workspace >= 0)
        target->ctx.workspace = (ops_workspace){
            target->workspace ? (char *)target->ctx.workspace.data + 1 : NULL, (size_t)target->workspace};
    return NULL;
}

void open_oracle(int threads)
{
    must(ops_open(
        &oracle,
        &(ops_config){.device = OPS_DEVICE_REFERENCE, .vendor = OPS_VENDOR_NEVER, .threads = threads}));
}

void open_portable(ops_context *ctx)
{
    must(ops_open(ctx, &(ops_config)CPU("generic", 1, NEVER)));
}
