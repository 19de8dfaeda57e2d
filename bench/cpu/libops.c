/* libops in a race, with its default choice of vendor. */
#include "cpu.h"

static ops_context ctx;

bool libops_prepare(const struct entry *entry)
{
    const unsigned options = column_of(entry)->options;
#if !defined(__x86_64__)
    if (options & (AVX2 | AMX))
        return false;
#endif
    const char *const isa = options & AVX2 ? "avx2" : options & AMX ? "amx" : NULL;
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .threads = entry->threads, .isa = isa}));
    if (options & AMX && !runs_kernel_set(ctx.handle, isa))
        return false;
    struct work work = column_of(entry)->work;
    work.packed = options & PACKED;
    return operands_make(work, &ctx) && operands_check(entry);
}

void libops_call(int64_t number)
{
    trial_call(&trial, number);
}
