/* Runs the plan of a map: each thread walks its share. */
#include "cpu/map/solver.h"

#include "cpu/map/blocks.h"
#include "cpu/map/plan.h"

#include <string.h>

struct job {
    const struct map *map;
    const struct map_plan *plan;
};

static int64_t boundary(const struct map_plan *plan, int64_t share)
{
    return least(plan->elements, round_up(share_start(plan->elements, share, plan->shares), plan->grain));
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
    patch.program = has_program(map) ? &map->program : NULL;
    patch.sums = NULL;
    patch.streaming = plan->streaming;
    patch.count = map->count;
    for (int64_t at = boundary(plan, (int64_t)share); at < end; at += (int64_t)patch.rows * patch.columns) {
        /* The divisions would show in a tiny call. */
        const int64_t line = at ? at / columns : 0, column = at - line * columns;
        const int64_t batch = line < rows ? 0 : line / rows, row = line - batch * rows;
        patch.columns = (ptrdiff_t)least(columns - column, end - at);
        patch.rows =
            patch.columns < columns || rows == 1 ? 1 : (ptrdiff_t)least(rows - row, (end - at) / columns);
        aim_patch(&patch, map, batch, row, plan->method == MAP_BLOCKS ? 0 : column);
        if (plan->method == MAP_BLOCKS)
            opsi_copy_blocks(&plan->kernels->elements, &patch, (ptrdiff_t)column);
        else if (plan->method == MAP_EVALUATE || !plan->kernels->map.affine(&patch))
            plan->kernels->elements.evaluate(&patch);
    }
}

/* Rows can be very short, as when windows are gathered for a convolution, so they are walked by counting,
 * with no division or set-up for each. */
static void move_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const int64_t size = dtype_size(map->out.dtype), columns = map->shape[COLUMN];
    const int64_t start = boundary(job->plan, (int64_t)share);
    int64_t index[OPS_MAX_RANK], column = start % columns, to = 0, from = 0;
    for (int64_t axis = ROW, line = start / columns; axis < map->rank; line /= map->shape[axis++]) {
        index[axis] = line % map->shape[axis];
        to += index[axis] * map->out.stride[axis];
        from += index[axis] * map->in[0].stride[axis];
    }
    for (int64_t left = boundary(job->plan, (int64_t)share + 1) - start; left > 0; column = 0) {
        const int64_t count = least(columns - column, left);
        memmove(map->out.data + (to + column) * size, map->in[0].data + (from + column) * size,
                (size_t)(count * size));
        left -= count;
        for (int axis = ROW; axis < map->rank; axis++) {
            const int64_t step = index[axis] + 1 < map->shape[axis] ? 1 : -index[axis];
            index[axis] += step;
            to += step * map->out.stride[axis];
            from += step * map->in[0].stride[axis];
            if (step == 1)
                break;
        }
    }
}

static void run_shares(const struct cpu *cpu, const struct map *map, const struct map_plan *plan)
{
    struct job job = {map, plan};
    team_run(&cpu->team, plan->shares, plan->method == MAP_MOVE ? move_share : patch_share, &job);
}

void opsi_cpu_map(const struct cpu *cpu, const struct map *map)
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
    (void)plan;
    return cpu->set->path.map;
}

static ops_status run_map(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    run_shares(ctx->handle->state, &problem->map, plan);
    opsi_set_path(path_of(ctx, plan));
    return OPS_OK;
}

const struct solver opsi_cpu_map_solver = {sizeof(struct map_plan), plan_map, run_map, path_of};
