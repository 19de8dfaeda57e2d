/* The CPU backend: its handle, and the solver of each family. */
#include "os/for_size.h"

#include "config.h"

#include "cpu/attention/solver.h"
#include "cpu/conv/filters.h"
#include "cpu/conv/solver.h"
#include "cpu/map/solver.h"
#include "cpu/product/bundler.h"
#include "cpu/product/packed.h"
#include "cpu/product/solver.h"
#include "cpu/rows/solver.h"
#include "cpu/vendor/openblas_library.h"
#include "os/processors.h"

/* Why OPS_VENDOR_AUTO leaves OpenBLAS unloaded, or NULL. */
static const char *reason_against_openblas(const struct cpu *cpu, const struct settings *settings)
{
    /* It wins a few layers, mostly by under a fifth, which is not worth its threads and memory. */
    if (set_for(cpu, 0, false)->isa != ISA_GENERIC)
        return "own kernels are faster";
    /* It allocates for itself and starts a thread for each processor, whatever a handle or quota says. */
    if (settings->alloc || settings->parallel_for)
        return "it would bypass the hooks";
    return cpu->team.size < opsi_affinity_count() ? "it would use more threads" : NULL;
}

static ops_status open_vendor(struct cpu *cpu, ops_handle *handle)
{
    const struct settings *const settings = &handle->settings;
    if (settings->vendor == OPS_VENDOR_ALWAYS)
        return opsi_openblas_open(&cpu->openblas, handle);
    const char *reason =
        settings->vendor == OPS_VENDOR_NEVER ? "it is turned off" : reason_against_openblas(cpu, settings);
    if (!reason && opsi_openblas_open(&cpu->openblas, handle) != OPS_OK)
        reason = ops_last_error();
    if (reason)
        opsi_describe(handle, ", no OpenBLAS (%s)", reason);
    return OPS_OK;
}

static void close_cpu(ops_handle *handle)
{
    struct cpu *const cpu = handle->state;
    opsi_team_close(&cpu->team);
    opsi_host_free(&handle->settings, cpu->openblas);
    opsi_host_free(&handle->settings, cpu);
}

/* Returns the best set that any call gets. */
static const struct kernel_set *pick_kernels(struct cpu *cpu, ops_handle *handle, unsigned features)
{
    const struct kernel_set *const best = cpu->set =
        opsi_kernel_set_pick(features, handle->settings.highest_isa);
#ifdef HAVE_NEON32
    cpu->flushing = best;
    cpu->was_named = handle->settings.highest_isa != ISA_UNNAMED;
    cpu->set = opsi_kernel_set_pick(features, ISA_GENERIC);
    const bool only_for_speed = best != cpu->set && !cpu->was_named;
#else
    const bool only_for_speed = false;
#endif
    opsi_describe(handle, "cpu: %s kernels%s, ", best->name, only_for_speed ? " under OPS_FAST_MATH" : "");
    return best;
}

static ops_status set_up(struct cpu *cpu, ops_handle *handle)
{
    const struct processor processor = opsi_processor();
    const struct kernel_set *const best = pick_kernels(cpu, handle, processor.features);
    cpu->tuning = processor.tuning;
    TRY(opsi_team_open(&cpu->team, &handle->settings));
    handle->workspace_size = (size_t)cpu->team.size * FULL_SCRATCH + CACHE_LINE;
    handle->layout = 0xC000U | (uint32_t)best->isa << 1;
    opsi_team_describe(&cpu->team, handle);
    if (opsi_best_set_is_left_out(processor.features, handle->settings.highest_isa))
        opsi_describe(handle, ", a faster set was not built (see --with-kernel-sets)");
    return open_vendor(cpu, handle);
}

static ops_status open_cpu(ops_handle *handle)
{
    TRY(opsi_host_alloc(&handle->settings, &handle->state, sizeof(struct cpu), _Alignof(struct cpu)));
    struct cpu *const cpu = handle->state;
    *cpu = (struct cpu){0};
    const ops_status status = set_up(cpu, handle);
    if (status != OPS_OK)
        close_cpu(handle);
    return status;
}

static void keep_awake(const ops_handle *handle, bool awake)
{
    const struct cpu *const cpu = handle->state;
    if (cpu->team.pool)
        opsi_pool_hold(cpu->team.pool, awake);
}

const struct backend opsi_cpu_backend = {
    .device = OPS_DEVICE_CPU,
    .runs_at_once = true,
    .open = open_cpu,
    .close = close_cpu,
    .keep_awake = keep_awake,
#ifdef HAVE_MAP
    .solver[FAMILY_MAP] = &opsi_cpu_map_solver,
#endif
#ifdef HAVE_PRODUCT
    .solver[FAMILY_PRODUCT] = &opsi_cpu_product_solver,
    .bundler = &opsi_cpu_bundler,
    .packed_size = opsi_cpu_packed_size,
    .pack = opsi_cpu_pack,
#endif
#ifdef HAVE_ROWS
    .solver[FAMILY_ROWS] = &opsi_cpu_rows_solver,
#endif
#ifdef HAVE_ATTENTION
    .solver[FAMILY_ATTENTION] = &opsi_cpu_attention_solver,
#endif
#ifdef HAVE_CONV
    .solver[FAMILY_CONV] = &opsi_cpu_conv_solver,
    .packed_filters_size = opsi_cpu_filters_size,
    .pack_filters = opsi_cpu_pack_filters,
#endif
    .alloc = opsi_host_buffer_alloc,
    .free = opsi_host_buffer_free,
    .upload = opsi_host_buffer_copy,
    .download = opsi_host_buffer_copy,
};
