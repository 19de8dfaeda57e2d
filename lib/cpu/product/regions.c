/* Threads take regions of the grid through the loop nest. */
#include "cpu/product/regions.h"

#include "cpu/product/epilogue.h"
#include "cpu/product/rows.h"
#include "dispatch/core/argument.h"

#include <stdatomic.h>

struct job { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    const struct product *products;
    const struct plan *plans;
    int count;
    const struct source *source;
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t regions_taken;
};

/* In whole panels. Regions that share their columns of b come together. */
static inline struct region region_at(const struct plan *plan, int64_t index)
{
    const struct extent *const extent = &plan->extent;
    const struct grid *const grid = &plan->grid;
    const int64_t width = plan->panel.width;
    if (grid->regions == 1) /* the divisions would show in a tiny call */
        return (struct region){.end_column = grid->panels * width, .rows = (int)extent->m};
    const int64_t down = index % grid->down, across = index / grid->down % grid->across;
    const int64_t row = share_start(extent->m, down, grid->down);
    return (struct region){
        .batch = index / grid->down / grid->across * extent->stacked,
        .row = row,
        .rows = (int)(share_start(extent->m, down + 1, grid->down) - row),
        .first_column = share_start(grid->panels, across, grid->across) * width,
        .end_column = share_start(grid->panels, across + 1, grid->across) * width,
    };
}

/* What one product has of it, in its own columns. */
static struct region part_of(struct region region, const struct plan *plan)
{
    region.first_column = greatest(0, region.first_column - plan->first_column);
    region.end_column = least(plan->extent.n, region.end_column - plan->first_column);
    return region;
}

/* One for each product that has columns in the region. Returns how many. */
HOT_PATH int open_nests(struct nest *nests, struct epilogue *epilogues, const struct job *job, int products,
                        struct region whole, const struct source *source, char *scratch)
{
    int count = 0;
    for (int i = 0; i < products; i++) {
        const struct product *const product = &job->products[i];
        const struct region part = part_of(whole, &job->plans[i]);
        if (products > 1 && part.first_column >= part.end_column)
            continue;
        const struct view b = view_of(&product->map, &product->b, part.batch);
        nests[count] = (struct nest){&job->plans[i], part, source, b, &epilogues[count].sink, scratch};
        open_epilogue(&epilogues[count], &nests[count], product);
        count++;
    }
    return count;
}

/* A thread starts on the region of its own number, which is then likely to be in its cache, and goes on to
 * whichever is next. It is written out, since the calls of opsi_run_tasks would show in a tiny product. */
HOT_PATH void take_regions(struct job *job, int products, size_t thread, char *scratch)
{
    const struct plan *const plan = job->plans;
    struct matrix_rows rows;
    const struct source *const source = job->source ? job->source : &rows.source;
    struct epilogue epilogues[products]; /* a call on its own has no stack to spare */
    struct nest nests[products];
    for (int64_t index = (int64_t)thread; index < plan->grid.regions;) {
        const int count =
            open_nests(nests, epilogues, job, products, region_at(plan, index), source, scratch);
        if (count > 0) {
            if (!job->source)
                open_rows(&rows, nests, job->products);
            opsi_multiply_region(nests, count);
        }
        if (plan->grid.regions == plan->threads)
            break;
        index = (int64_t)atomic_fetch_add_explicit(&job->regions_taken, 1, memory_order_relaxed);
    }
}

/* A product on its own may be tiny, so it gets code of its own. */
static void run_regions(struct job *job, size_t thread, char *scratch)
{
    if (job->count == 1)
        take_regions(job, 1, thread, scratch);
    else
        take_regions(job, job->count, thread, scratch);
}

static void run_in_workspace(void *argument, size_t thread)
{
    struct job *const job = argument;
    run_regions(job, thread, job->workspace + thread * job->plans->workspace_share);
}

/* Not inlined, so that a call with a workspace never has this frame. */
__attribute__((noinline)) static void run_on_stack(void *argument, size_t thread)
{
    _Alignas(CACHE_LINE) char scratch[STACK_SCRATCH];
    run_regions(argument, thread, scratch);
}

void opsi_run_products(const ops_context *ctx, const struct product *products, const struct plan *plans,
                       int count, const struct source *source)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct job job;
    job.products = products;
    job.plans = plans;
    job.count = count;
    job.source = source;
    job.workspace = aligned_part(ctx->workspace, CACHE_LINE).data;
    atomic_init(&job.regions_taken, (size_t)plans->threads);
    team_run(&cpu->team, plans->threads, plans->workspace_share ? run_in_workspace : run_on_stack, &job);
}
