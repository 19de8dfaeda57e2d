/* Runs the plan of a problem of rows: each thread walks its share. */
#include "cpu/rows/solver.h"

#include "cpu/rows/index.h"
#include "cpu/rows/plan.h"

struct job {
    const struct kernel_set *set;
    const struct rows *rows;
    const struct rows_plan *plan;
};

/* A patch is as many rows of one matrix as the share has left. */
static void rows_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = &job->rows->map;
    const struct rows_plan *const plan = job->plan;
    const bool scatters = plan->method == ROWS_SCATTER;
    const int64_t height = map->shape[ROW];
    const int64_t end = scatters ? plan->count : share_start(plan->count, (int64_t)share + 1, plan->shares);
    struct patch patch;
    patch.columns = (ptrdiff_t)map->shape[COLUMN];
    patch.streaming = plan->streaming;
    for (int64_t line = scatters ? 0 : share_start(plan->count, (int64_t)share, plan->shares); line < end;
         line += patch.rows) {
        const int64_t batch = line < height ? 0 : line / height, row = line - batch * height;
        patch.rows = (ptrdiff_t)least(height - row, end - line);
        aim_patch(&patch, map, batch, row, 0);
        if (plan->method == ROWS_KERNEL)
            plan->kernel(job->rows, &patch);
        else if (scatters)
            opsi_scatter_rows(job->set, job->rows, &patch, (int)share, plan->shares);
        else
            opsi_gather_rows(job->set, job->rows, &patch);
    }
}

static int64_t first_result(const struct rows_plan *plan, int64_t share)
{
    return least(plan->count, round_up(share_start(plan->count, share, plan->shares), plan->grain));
}

static void results_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    job->plan->reduce(job->rows, first_result(job->plan, (int64_t)share),
                      first_result(job->plan, (int64_t)share + 1));
}

struct split_job {
    const struct rows *rows;
    const struct rows_plan *plan;
    int64_t result;
    char totals[MOST_PARTS * sizeof(double)];
};

static void parts_share(void *argument, size_t share)
{
    struct split_job *const job = argument;
    const struct rows_plan *const plan = job->plan;
    const int64_t end = share_start(plan->parts, (int64_t)share + 1, plan->shares);
    for (int64_t part = share_start(plan->parts, (int64_t)share, plan->shares); part < end; part++)
        plan->kernels->rows->reduce_part(job->rows, job->result, job->totals, (int)part, plan->part_terms);
}

/* Not inlined, so that no other method has this frame. */
__attribute__((noinline)) static void run_split(const struct cpu *cpu, const struct rows *rows,
                                                const struct rows_plan *plan)
{
    struct split_job job = {.rows = rows, .plan = plan};
    for (; job.result < plan->count; job.result++) {
        team_run(&cpu->team, plan->shares, parts_share, &job);
        plan->kernels->rows->join_parts(rows, job.result, job.totals, plan->parts);
    }
}

static ops_status plan_rows(const ops_context *ctx, struct problem *problem, void *plan)
{
    *(struct rows_plan *)plan = opsi_plan_rows(ctx->handle->state, &problem->rows);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *plan)
{
    const struct cpu *const cpu = ctx->handle->state;
    return ((const struct rows_plan *)plan)->is_general ? cpu->set->path.general : cpu->set->path.rows;
}

static ops_status run_rows(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct rows_plan *const plan = memory;
    struct job job = {cpu->set, &problem->rows, plan};
    if (plan->method == ROWS_SPLIT)
        run_split(cpu, &problem->rows, plan);
    else
        team_run(&cpu->team, plan->shares, plan->method == ROWS_REDUCE ? results_share : rows_share, &job);
    opsi_set_path(path_of(ctx, plan));
    return OPS_OK;
}

const struct solver opsi_cpu_rows_solver = {sizeof(struct rows_plan), plan_rows, run_rows, path_of};
