/* Runs the plan of a map: each thread walks its share. */
#include "cpu/map/solver.h"

#include "cpu/elements/move.h"
#include "cpu/map/blocks.h"
#include "cpu/map/plan.h"
#include "cpu/map/stack.h"
#include "cpu/map/terms.h"

struct job {
    const struct kernel_set *set;
    const struct map *map;
    const struct map_plan *plan;
};

static int64_t boundary(const struct map_plan *plan, int64_t share)
{
    return least(plan->elements, round_up(share_start(plan->elements, share, plan->shares), plan->grain));
}

static void run_patch(const struct job *job, const struct patch *patch, int64_t column)
{
    const struct map_plan *const plan = job->plan;
    if (plan->method == MAP_MOVE)
        opsi_move_elements(&patch->out, &patch->in[0], patch->rows, patch->columns);
    else if (plan->method == MAP_BLOCKS)
        opsi_copy_blocks(job->set, &patch->out, &patch->in[0], patch->rows, (ptrdiff_t)column,
                         patch->columns);
    else if (HAS_VECTOR_SETS && plan->method == MAP_TERMS_FIRST)
        opsi_evaluate_terms_first(plan->kernels, job->map, patch);
    else if (plan->method == MAP_EVALUATE || !plan->kernels->map.affine(patch))
        plan->kernels->elements.evaluate(patch);
}

static void start_patch(struct patch *patch, const struct job *job)
{
    patch->program = has_program(job->map) ? &job->map->program : NULL;
    patch->sums = NULL;
    patch->streaming = job->plan->streaming;
    patch->count = job->map->count;
}

/* A patch is as many whole rows of one matrix as the share has left, or else a part of one row. */
static void patch_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const struct map_plan *const plan = job->plan;
    const int64_t rows = map->shape[ROW], columns = map->shape[COLUMN];
    const int64_t end = boundary(plan, (int64_t)share + 1);
    struct patch patch;
    start_patch(&patch, job);
    for (int64_t at = boundary(plan, (int64_t)share); at < end; at += (int64_t)patch.rows * patch.columns) {
        /* The divisions would show in a tiny call. */
        const int64_t line = at ? at / columns : 0, column = at - line * columns;
        const int64_t batch = line < rows ? 0 : line / rows, row = line - batch * rows;
        patch.columns = (ptrdiff_t)least(columns - column, end - at);
        patch.rows =
            patch.columns < columns || rows == 1 ? 1 : (ptrdiff_t)least(rows - row, (end - at) / columns);
        aim_patch(&patch, map, batch, row, plan->method == MAP_BLOCKS ? 0 : column);
        run_patch(job, &patch, column);
    }
}

/* The grain is a matrix of each layer. Layers share their cache lines, so they take turns. */
static void stack_share(void *argument, size_t share)
{
    enum { ELEMENTS_IN_TURN = 8192, FEWEST_IN_TURN = 64 };
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const struct map_plan *const plan = job->plan;
    const int64_t height = map->shape[FIRST_BATCH], end = boundary(plan, (int64_t)share + 1) / plan->grain;
    struct patch first;
    start_patch(&first, job);
    first.rows = (ptrdiff_t)map->shape[ROW];
    first.columns = (ptrdiff_t)map->shape[COLUMN];
    const int64_t most = plan->layers > 1 ? greatest(FEWEST_IN_TURN, ELEMENTS_IN_TURN / plan->grain) : height;
    for (int64_t at = boundary(plan, (int64_t)share) / plan->grain, count; at < end; at += count) {
        count = least(most, least(height - at % height, end - at));
        for (int layer = 0; layer < plan->layers; layer++) {
            aim_patch(&first, map, (at / height * plan->layers + layer) * height + at % height, 0, 0);
            if (plan->method == MAP_MOVE_STACKS)
                opsi_move_stack(map, &first, (ptrdiff_t)count);
            else
                opsi_evaluate_stack(plan->kernels, map, &first, (ptrdiff_t)count);
        }
    }
}

static void run_shares(const struct cpu *cpu, const struct map *map, const struct map_plan *plan)
{
    struct job job = {cpu->set, map, plan};
    team_run(&cpu->team, plan->shares,
             HAS_VECTOR_SETS && plan->method >= MAP_MOVE_STACKS ? stack_share : patch_share, &job);
}

void opsi_cpu_map(const struct cpu *cpu, struct map *map)
{
    const struct map_plan plan = opsi_plan_map(cpu, map);
    run_shares(cpu, map, &plan);
}

static ops_status plan_map(const ops_context *ctx, struct problem *problem, void *plan)
{
    *(struct map_plan *)plan = opsi_plan_map(ctx->handle->state, &problem->map);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *plan)
{
    const struct cpu *const cpu = ctx->handle->state;
    return ((const struct map_plan *)plan)->is_general ? cpu->set->path.general : cpu->set->path.map;
}

static ops_status run_map(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    run_shares(ctx->handle->state, &problem->map, plan);
    opsi_set_path(path_of(ctx, plan));
    return OPS_OK;
}

const struct solver opsi_cpu_map_solver = {sizeof(struct map_plan), plan_map, run_map, path_of};
