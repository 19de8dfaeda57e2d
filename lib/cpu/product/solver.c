/* Plans a product, and runs the plan: on OpenBLAS, or on threads, through the loop nest. */
#include "cpu/product/solver.h"

#include "cpu/product/epilogue.h"
#include "cpu/product/rows.h"
#include "cpu/vendor/openblas.h"

#include <stdatomic.h>

/* OpenBLAS can be busy or unsafe at the moment of a run, so own kernels always have a plan too. */
struct plans {
    struct plan own;
    bool on_openblas;
    struct openblas_plan openblas;
};

struct job { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    const struct product *product;
    const struct plan *plan;
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t regions_taken;
};

/* Regions that share their columns of b come together. */
static struct region region_at(const struct plan *plan, int64_t index)
{
    const struct extent *const extent = &plan->extent;
    const struct grid *const grid = &plan->grid;
    if (grid->regions == 1) /* the divisions would show in a tiny call */
        return (struct region){.end_column = extent->n, .rows = (int)extent->m};
    const int64_t down = index % grid->down, across = index / grid->down % grid->across;
    const int64_t row = share_start(extent->m, down, grid->down), width = plan->panel.width;
    return (struct region){
        .batch = index / grid->down / grid->across * extent->stacked,
        .row = row,
        .rows = (int)(share_start(extent->m, down + 1, grid->down) - row),
        .first_column = share_start(grid->panels, across, grid->across) * width,
        .end_column = least(extent->n, share_start(grid->panels, across + 1, grid->across) * width),
    };
}

/* A thread starts on the region of its own number, which is then likely to be in its cache, and goes on to
 * whichever is next. */
static void run_regions(struct job *job, size_t thread, char *scratch)
{
    const struct product *const product = job->product;
    const struct plan *const plan = job->plan;
    struct matrix_rows rows;
    struct epilogue epilogue;
    for (int64_t index = (int64_t)thread; index < plan->grid.regions;) {
        const struct region region = region_at(plan, index);
        const struct view b = view_of(&product->map, &product->b, region.batch);
        const struct nest nest = {plan, region, &rows.source, b, &epilogue.sink, scratch};
        open_rows(&rows, &nest, product);
        open_epilogue(&epilogue, &nest, product);
        opsi_multiply_region(&nest);
        if (plan->grid.regions == plan->threads)
            break;
        index = (int64_t)atomic_fetch_add_explicit(&job->regions_taken, 1, memory_order_relaxed);
    }
}

static void run_in_workspace(void *argument, size_t thread)
{
    struct job *const job = argument;
    run_regions(job, thread, job->workspace + thread * job->plan->workspace_share);
}

/* Not inlined, so that a call with a workspace never has this frame. */
__attribute__((noinline)) static void run_on_stack(void *argument, size_t thread)
{
    _Alignas(CACHE_LINE) char scratch[STACK_SCRATCH];
    run_regions(argument, thread, scratch);
}

static ops_status plan_product(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct plans *const plans = memory;
    opsi_plan_product(&plans->own, cpu, &problem->product, aligned_part(ctx->workspace, CACHE_LINE).size);
    plans->on_openblas = cpu->openblas && opsi_openblas_plan(&plans->openblas, &problem->product);
    return OPS_OK;
}

static const char *own_path(const struct plan *plan)
{
    return plan->method.access == ACCESS_DOT ? plan->set->path.dot : plan->set->path.tile;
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
    if (plans->on_openblas && opsi_openblas_run(cpu, &problem->product, &plans->openblas)) {
        opsi_set_path("openblas");
        return OPS_OK;
    }
    const struct plan *const plan = &plans->own;
    struct job job;
    job.product = &problem->product;
    job.plan = plan;
    job.workspace = aligned_part(ctx->workspace, CACHE_LINE).data;
    atomic_init(&job.regions_taken, (size_t)plan->threads);
    team_run(&cpu->team, plan->threads, plan->workspace_share ? run_in_workspace : run_on_stack, &job);
    opsi_set_path(own_path(plan));
    return OPS_OK;
}

const struct solver opsi_cpu_product_solver = {sizeof(struct plans), plan_product, run_product, path_of};
