/* Plans softmax and the norms. */
#include "cuda/rows/plan.h"

enum {
    TEAMS_THREADS = 128, /* small teams share a block up to this size: fewer to start, and more to wait for */
    FEW_THREADS = 1024,  /* per multiprocessor: while all run at once, the time is one thread's */
    MOST_UNSPLIT = 2048, /* columns: with more, a cluster's faster loads outweigh its slower totals */
    RESIDENT_PARTS = 3,  /* of long rows, per multiprocessor: one loads, one is summed and one is stored */
    FIXED_BYTES = 3072   /* at least the shared memory that a kernel has for its totals */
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

/* Whole cache lines. */
static int64_t part_columns(const struct map *map, int64_t blocks)
{
    return round_up(divide_up(map->shape[COLUMN], blocks), CACHE_LINE / 2);
}

/* A cluster for each row, with parts that leave room for other blocks on a multiprocessor. */
static struct launch launch_long_rows(const struct gpu *gpu, const struct map *map)
{
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t count = row_count(map), room = gpu->shared_per_multiprocessor;
    const int64_t beside = gpu->shared_reserved + FIXED_BYTES;
    int64_t blocks = 1;
    while (blocks < most_in_cluster(gpu) &&
           (bytes_of(dtype, part_columns(map, blocks)) + beside > room / RESIDENT_PARTS ||
            count * blocks < gpu->multiprocessors))
        blocks *= 2;
    const int64_t bytes = bytes_of(dtype, part_columns(map, blocks));
    const bool is_staged = bytes + FIXED_BYTES <= gpu->shared_per_block;
    const int64_t resident =
        is_staged ? smaller(room / (bytes + beside), divide_up(count * blocks, gpu->multiprocessors)) : 1;
    return (struct launch){.kernel = is_staged ? KERNEL_FOR_TYPE(staged_rows, dtype)
                                               : KERNEL_FOR_TYPE(long_rows, dtype),
                           .blocks = count,
                           .block_rows = blocks,
                           .threads = MOST_THREADS / WARP / resident * WARP,
                           .shared_bytes = is_staged ? bytes : 0,
                           .clustered = blocks > 1};
}

/* With idle multiprocessors, a cluster holds a row sooner than a block does. */
static bool should_split(const struct gpu *gpu, const struct map *map)
{
    const int64_t blocks = most_in_cluster(gpu);
    return blocks > 1 && row_count(map) * blocks <= gpu->multiprocessors &&
           map->shape[COLUMN] > MOST_UNSPLIT &&
           part_columns(map, blocks) <= (int64_t)MOST_THREADS * FEW_ROWS_ELEMENTS;
}

static struct launch launch_split_rows(const struct gpu *gpu, const struct map *map)
{
    const int64_t blocks = most_in_cluster(gpu);
    return (struct launch){.kernel = KERNEL_FOR_TYPE(split_rows, map->in[ROW_X].dtype),
                           .blocks = row_count(map),
                           .block_rows = blocks,
                           .threads = round_up(part_columns(map, blocks) / FEW_ROWS_ELEMENTS, WARP),
                           .clustered = true};
}

/* Returns the size of a team. */
static int64_t plan_teams(const struct gpu *gpu, const struct map *map, struct launch *launch)
{
    if (should_split(gpu, map)) {
        *launch = launch_split_rows(gpu, map);
        return launch->threads;
    }
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t columns = map->shape[COLUMN], count = row_count(map);
    const struct kernel *kernel = KERNEL_FOR_TYPE(few_rows, dtype);
    int64_t team = team_of(divide_up(columns, FEW_ROWS_ELEMENTS));
    if (team > MOST_THREADS || team * count > (int64_t)FEW_THREADS * gpu->multiprocessors) {
        team = team_of(divide_up(bytes_of(dtype, columns) / CHUNK, MANY_ROWS_CHUNKS));
        kernel = KERNEL_FOR_TYPE(many_rows, dtype);
    }
    if (team > MOST_THREADS) {
        *launch = launch_long_rows(gpu, map);
        return launch->threads;
    }
    const int64_t teams = larger(1, TEAMS_THREADS / team);
    *launch = launch_over(kernel, count, teams, teams * team);
    return team;
}

static void plan_chunked(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int64_t columns = map->shape[COLUMN], team = plan_teams(gpu, map, &plan->first);
    plan->arguments.chunked =
        (struct chunked_arguments){.normaliser = (int32_t)normaliser_of(rows),
                                   .columns = (int32_t)columns,
                                   .part_columns = (int32_t)part_columns(map, plan->first.block_rows),
                                   .rows = (uint32_t)row_count(map),
                                   .teams = (uint32_t)(plan->first.threads / team),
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
    const int64_t lanes = divide_up(map->shape[COLUMN], LOADS_IN_FLIGHT / (map->is_f64 ? 2 : 1));
    const bool is_short = lanes <= WARP;
    const int64_t team = is_short ? team_of(lanes) : block_of(divide_up(map->shape[COLUMN], SUM_RUN) * WARP);
    const int64_t threads = team <= WARP ? TEAMS_THREADS : team;
    const struct kernel *const kernel = is_short ? KERNEL_FOR_PRECISION(short_rows, map->is_f64)
                                                 : KERNEL_FOR_PRECISION(ordered_rows, map->is_f64);
    plan->first = launch_over(kernel, row_count(map), threads / team, threads);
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
