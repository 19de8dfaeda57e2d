/* Plans a product, and runs the plan: on OpenBLAS, or on own kernels. */
#include "cpu/product/solver.h"

#include "cpu/product/regions.h"
#include "cpu/vendor/openblas.h"

/* OpenBLAS can be busy or unsafe at the moment of a run, so own kernels always have a plan too. */
struct plans {
    struct plan own;
    bool on_openblas;
    struct openblas_plan openblas;
};

static ops_status plan_product(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct plans *const plans = memory;
    opsi_plan_product(&plans->own, cpu, &problem->product, aligned_part(ctx->workspace, CACHE_LINE).size,
                      NULL, MATRIX);
    const bool own_is_faster =
        plans->own.set != cpu->set && ctx->handle->settings.vendor != OPS_VENDOR_ALWAYS;
    plans->on_openblas =
        cpu->openblas && !own_is_faster && opsi_openblas_plan(&plans->openblas, &problem->product);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct plans *const plans = memory;
    (void)ctx;
    return plans->on_openblas ? "openblas" : own_path(&plans->own);
}

static ops_status run_product(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct plans *const plans = memory;
    if (plans->on_openblas && opsi_openblas_run(cpu, &problem->product, &plans->openblas))
        opsi_set_path("openblas");
    else
        opsi_run_products(ctx, &problem->product, &plans->own, 1, NULL);
    return OPS_OK;
}

const struct solver opsi_cpu_product_solver = {sizeof(struct plans), plan_product, run_product, path_of};
