/* Plans softmax and the norms. */
#include "cuda/rows/plan.h"

enum {
    TEAMS_THREADS = 128, /* small teams share a block up to this size: fewer to start, and more to wait for */
    FEW_THREADS = 1024   /* per multiprocessor: while all run at once, the time is one thread's */
};

static enum normaliser normaliser_of(const struct rows *rows)
{
    return (enum normaliser)(SOFTMAX + (rows->operation - ROW_SOFTMAX));
}

static bool is_norm(const struct rows *rows)
{
    return normaliser_of(rows) >= RMS_NORM;
}

/* Softmax has neither term. */
static struct view term_view(const struct rows *rows, int term)
{
    return is_norm(rows) ? view_of(&rows->map.in[term], rows->map.rank) : (struct view){.data = NULL};
}

static bool can_be_chunked(const struct map *map)
{
    for (int i = 0; i < map->count; i++) {
        if (map->in[i].data && !in_chunks(&map->in[i], map->rank, COLUMN))
            return false;
    }
    return !map->is_f64 && !(map->flags & OPS_REPRODUCIBLE) && in_chunks(&map->out, map->rank, COLUMN) &&
           bytes_of(map->in[ROW_X].dtype, map->shape[COLUMN]) % CHUNK == 0 &&
           larger(map->shape[COLUMN], row_count(map)) <= INDEX_LIMIT;
}

static int64_t team_of(int64_t threads)
{
    return threads <= WARP ? power_of_two_from(threads) : round_up(threads, WARP);
}

static void plan_chunked(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t columns = map->shape[COLUMN], count = row_count(map);
    const struct kernel *kernel = KERNEL_FOR_TYPE(few_rows, dtype);
    int64_t team = team_of(divide_up(columns, FEW_ROWS_ELEMENTS));
    if (team > MOST_THREADS || team * count > (int64_t)FEW_THREADS * gpu->multiprocessors) {
        team = team_of(divide_up(bytes_of(dtype, columns) / CHUNK, MANY_ROWS_CHUNKS));
        kernel = team > MOST_THREADS ? KERNEL_FOR_TYPE(long_rows, dtype) : KERNEL_FOR_TYPE(many_rows, dtype);
        team = smaller(team, MOST_THREADS);
    }
    const int64_t teams = larger(1, TEAMS_THREADS / team);
    plan->first = launch_over(kernel, count, teams, teams * team);
    plan->arguments.chunked =
        (struct chunked_arguments){.normaliser = (int32_t)normaliser_of(rows),
                                   .columns = (int32_t)columns,
                                   .rows = (uint32_t)count,
                                   .teams = (uint32_t)teams,
                                   .team_size = divisor_of(team),
                                   .epsilon = is_norm(rows) ? (float)rows->epsilon : 0,
                                   .inverse_columns = (float)(1 / (double)columns),
                                   .constant_gamma = is_norm(rows) && map->in[ROW_GAMMA].constant,
                                   .constant_beta = is_norm(rows) && map->in[ROW_BETA].constant,
                                   .axes = axes_of(map->shape, ROW, map->rank),
                                   .out = view_of(&map->out, map->rank),
                                   .x = view_of(&map->in[ROW_X], map->rank),
                                   .gamma = term_view(rows, ROW_GAMMA),
                                   .beta = term_view(rows, ROW_BETA)};
}

/* A warp for each run keeps the rows in flight few, and so in the cache from one pass to the next. */
static void plan_ordered(const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int64_t team = block_of(divide_up(map->shape[COLUMN], SUM_RUN) * WARP);
    const int64_t threads = team == WARP ? TEAMS_THREADS : team;
    plan->first =
        launch_over(KERNEL_FOR_PRECISION(ordered_rows, map->is_f64), row_count(map), threads / team, threads);
    plan->arguments.ordered = (struct ordered_arguments){.normaliser = (int32_t)normaliser_of(rows),
                                                         .team_size = (int32_t)team,
                                                         .rows = row_count(map),
                                                         .epsilon = is_norm(rows) ? rows->epsilon : 0,
                                                         .out = view_of(&map->out, map->rank),
                                                         .x = view_of(&map->in[ROW_X], map->rank),
                                                         .gamma = term_view(rows, ROW_GAMMA),
                                                         .beta = term_view(rows, ROW_BETA)};
    set_wide_axes(plan->arguments.ordered.axis, map);
}

void opsi_cuda_plan_normalise(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan)
{
    if (can_be_chunked(&rows->map))
        plan_chunked(gpu, rows, plan);
    else
        plan_ordered(rows, plan);
}
