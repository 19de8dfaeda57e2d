/* Products that share a run as one wide product: a region stages its rows once for them all, and the threads
 * meet once. Each keeps the method of its direct call, and so its bits.
 *
 * One that reads the product before it lies on that one's columns. The same thread then computes both, in
 * order. Norms, ropes and scatters are declined: a step of their own costs no launch here. */
#include "cpu/product/bundler.h"

#include "cpu/product/regions.h"
#include "cpu/vendor/openblas.h"

struct wide_product {
    int count;
    struct product products[MOST_BRANCHES];
    struct plan plans[MOST_BRANCHES];
};

static bool may_join(const struct cpu *cpu, const struct branch *branch)
{
    struct openblas_plan unused;
    return !branch->rope.rows && !branch->scatter.rows && !opsi_prefers_transpose(branch->product) &&
           !(cpu->openblas && opsi_openblas_plan(&unused, branch->product));
}

/* Whether one's staged rows, scratch memory and grid serve the other. A sweep has no panels to share out. */
static bool agree(const struct plan *one, const struct plan *other)
{
    const struct method *const first = &one->method, *const second = &other->method;
    return one->kernels == other->kernels && first->access == second->access &&
           first->access != ACCESS_SWEEP && first->staging == second->staging && first->run == second->run &&
           first->quantise == second->quantise && one->panel.width == other->panel.width &&
           one->panel.copy_size == other->panel.copy_size && one->workspace_share == other->workspace_share;
}

__attribute__((cold)) static bool plan_bundle(const ops_context *ctx, const struct bundle *bundle,
                                              void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    if (bundle->norm)
        return false;
    const int width = kernels_for(cpu->set, bundle->branch->product->map.is_f64)->product->tile_columns;
    const bool layered = bundle->count == 2 && bundle->branch[1].reads_previous;
    int64_t first_column[MOST_BRANCHES], columns = 0;
    for (int i = 0; i < bundle->count; i++) {
        const struct branch *const branch = &bundle->branch[i];
        if (!may_join(cpu, branch) || (branch->reads_previous && !layered))
            return false;
        first_column[i] = layered ? 0 : columns;
        columns = first_column[i] + round_up(branch->product->map.shape[COLUMN], width);
    }

    struct wide_product *const wide = memory;
    wide->count = bundle->count;
    for (int i = 0; i < bundle->count; i++) {
        struct plan *const plan = &wide->plans[i];
        wide->products[i] = *bundle->branch[i].product;
        opsi_plan_product(plan, cpu, &wide->products[i], aligned_part(ctx->workspace, CACHE_LINE).size,
                          &(struct placing){first_column[i], columns, layered ? 2 : 1}, MATRIX);
        if (!agree(wide->plans, plan))
            return false;
        /* These may differ with the type of b, but only as a matter of speed. */
        plan->k_block = wide->plans->k_block;
        plan->grid = wide->plans->grid;
    }
    return true;
}

static ops_status run_bundle(const ops_context *ctx, const void *memory)
{
    const struct wide_product *const wide = memory;
    opsi_run_products(ctx, wide->products, wide->plans, wide->count, NULL);
    opsi_set_path(own_path(wide->plans));
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct wide_product *const wide = memory;
    (void)ctx;
    return own_path(wide->plans);
}

const struct bundler opsi_cpu_bundler = {sizeof(struct wide_product), plan_bundle, run_bundle, path_of};
