/* Plans a product, and runs the plan: on OpenBLAS, or on own kernels. */
#include "cpu/product/solver.h"

#include "cpu/product/regions.h"
#include "cpu/product/thin.h"
#include "cpu/product/tiny.h"
#include "cpu/vendor/openblas.h"

/* OpenBLAS can be busy or unsafe at the moment of a run, so own kernels always have a way too. */
struct plans {
    bool on_openblas, is_thin;
    enum tiny_way tiny;
    struct plan own; /* if it is tiny, at most its method */
    struct openblas_plan openblas;
};

static ops_status plan_product(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct product *const product = &problem->product;
    struct plans *const plans = memory;
    plans->tiny = cpu->openblas ? NOT_TINY : tiny_way_of(cpu->set->f32, product);
    plans->on_openblas = plans->is_thin = false;
    if (plans->tiny == TINY_PACKED && !opsi_plan_tiny_packed(&plans->own, cpu, product))
        plans->tiny = NOT_TINY;
    if (plans->tiny != NOT_TINY)
        return OPS_OK;
    opsi_plan_product(&plans->own, cpu, product, aligned_part(ctx->workspace, CACHE_LINE).size, NULL, MATRIX);
    const bool own_is_faster =
        plans->own.set != cpu->set && ctx->handle->settings.vendor != OPS_VENDOR_ALWAYS;
    plans->on_openblas = cpu->openblas && !own_is_faster && opsi_openblas_plan(&plans->openblas, product);
    plans->is_thin = is_thin(cpu, product);
    return OPS_OK;
}

static const char *path_on_own_kernels(const struct kernel_set *set, const struct plans *plans)
{
    if (plans->is_thin || plans->tiny == TINY_DOT)
        return set->path.dot;
    return plans->tiny != NOT_TINY ? set->path.tile : own_path(&plans->own);
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct plans *const plans = memory;
    return plans->on_openblas ? "openblas" : path_on_own_kernels(cpu->set, plans);
}

static ops_status run_product(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct product *const product = &problem->product;
    const struct plans *const plans = memory;
    if (plans->on_openblas && opsi_openblas_run(cpu, product, &plans->openblas)) {
        opsi_set_path("openblas");
        return OPS_OK;
    }
    if (HAS_VECTOR_SETS && plans->tiny == TINY_PACKED)
        opsi_multiply_tiny_packed(&plans->own, product);
    else if (HAS_VECTOR_SETS && plans->tiny != NOT_TINY)
        opsi_multiply_tiny(cpu->set->f32, product, plans->tiny);
    else if (HAS_VECTOR_SETS && plans->is_thin)
        opsi_multiply_thin(cpu, product);
    else
        opsi_run_products(ctx, product, &plans->own, 1, NULL);
    opsi_set_path(path_on_own_kernels(cpu->set, plans));
    return OPS_OK;
}

const struct solver opsi_cpu_product_solver = {sizeof(struct plans), plan_product, run_product, path_of};
