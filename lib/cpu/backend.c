/* The CPU backend: its handle, and the choice between own kernels and OpenBLAS. */
#include "cpu/product/plan.h"
#include "cpu/vendor/openblas.h"
#include "os/processors.h"

/* Why OPS_VENDOR_AUTO leaves OpenBLAS unloaded, or NULL. */
static const char *reason_against_openblas(const struct cpu *cpu, const struct settings *settings)
{
    /* It wins a few layers, by a fifth at most but for tiny ones, which is not worth its threads and memory.
     */
    if (cpu->set.isa != ISA_GENERIC)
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
        return opsi_openblas_open(cpu, handle);
    const char *reason =
        settings->vendor == OPS_VENDOR_NEVER ? "it is turned off" : reason_against_openblas(cpu, settings);
    if (!reason && opsi_openblas_open(cpu, handle) != OPS_OK)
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

static ops_status set_up(struct cpu *cpu, ops_handle *handle)
{
    opsi_kernel_set_pick(&cpu->set, handle->settings.highest_isa);
    TRY(opsi_team_open(&cpu->team, &handle->settings));
    handle->workspace_size = (size_t)cpu->team.size * FULL_SCRATCH + CACHE_LINE;
    handle->layout = 0xC000U | (uint32_t)cpu->set.isa << 1;
    opsi_describe(handle, "cpu: %s kernels, ", cpu->set.paths->name);
    opsi_team_describe(&cpu->team, handle);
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

static ops_status run_product(const ops_context *ctx, const struct product *product)
{
    const struct cpu *const cpu = ctx->handle->state;
    if (!cpu->openblas || product->map.flags & OPS_REPRODUCIBLE || !opsi_openblas_product(cpu, product))
        opsi_cpu_product(cpu, ctx->workspace, product);
    return OPS_OK;
}

static ops_status run_map(const ops_context *ctx, const struct map *map)
{
    const struct cpu *const cpu = ctx->handle->state;
    opsi_cpu_map(cpu, map);
    opsi_set_path(cpu->set.paths->map);
    return OPS_OK;
}

static ops_status plan_later(const ops_context *ctx, struct problem *problem, void *plan)
{
    (void)ctx, (void)problem, (void)plan;
    return OPS_OK;
}

static ops_status run(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)plan;
    return problem->family == FAMILY_MAP ? run_map(ctx, &problem->map) : run_product(ctx, &problem->product);
}

static const struct solver solver = {0, plan_later, run};

const struct backend opsi_cpu_backend = {
    .device = OPS_DEVICE_CPU,
    .open = open_cpu,
    .close = close_cpu,
    .solver = {[FAMILY_MAP] = &solver, [FAMILY_PRODUCT] = &solver},
    .packed_size = opsi_cpu_packed_size,
    .pack = opsi_cpu_pack,
    .alloc = opsi_host_buffer_alloc,
    .free = opsi_host_buffer_free,
    .upload = opsi_host_buffer_copy,
    .download = opsi_host_buffer_copy,
};
