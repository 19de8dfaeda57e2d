/* Plans reductions. */
#include "cuda/rows/plan.h"
#include "cuda/runtime/script.h"

enum {
    BUSY_BLOCKS =
        16, /* per multiprocessor: with fewer, outputs are cut into parts, at the cost of a launch */
    LEAST_ACROSS = 8, /* outputs: with fewer, too many of a warp's lanes would be idle */
    REDUCE_WARPS = REDUCE_THREADS / WARP
};

/* Whether neighbouring outputs lie closer in the inputs than neighbouring terms do, or the terms are too few
 * for a warp. */
static bool goes_across(const struct rows *rows, int64_t terms)
{
    const struct map *map = &rows->map;
    const int kept = rows->reduced_axes;
    if (kept >= map->rank || map->shape[kept] < LEAST_ACROSS)
        return false;
    int votes = 0;
    for (int i = 0; i < map->count; i++) {
        const int64_t along = llabs(map->in[i].stride[COLUMN]), across = llabs(map->in[i].stride[kept]);
        votes += (along > 1 && across < along) - (across > 1 && along < across);
    }
    return votes > 0 || terms <= WARP;
}

void opsi_cuda_plan_reduce(const struct call *call, const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int64_t terms = size_of_axes(map, COLUMN, rows->reduced_axes);
    const int64_t outputs = size_of_axes(map, rows->reduced_axes, map->rank);
    const int64_t runs = divide_up(terms, SUM_RUN);
    const bool across = goes_across(rows, terms);
    const int64_t team = across || runs >= REDUCE_WARPS - 1 ? REDUCE_THREADS : WARP;
    const int64_t bands = across ? divide_up(outputs, WARP) : outputs;

    const ops_workspace workspace = aligned_part(call->workspace, CHUNK);
    const size_t total_size = map->is_f64 ? sizeof(double) : sizeof(float);
    const int64_t room = (int64_t)(workspace.size / total_size) / outputs;
    const int64_t most_parts =
        larger(1, smaller(room, (int64_t)BUSY_BLOCKS * call->gpu->multiprocessors / bands));
    const int64_t part_runs =
        power_of_two_from(larger(divide_up(runs, most_parts), across ? 1 : REDUCE_WARPS));
    const int64_t parts = larger(1, divide_up(runs, part_runs));

    plan->first = launch_over(KERNEL_FOR_PRECISION(reduce, map->is_f64), bands * parts, REDUCE_THREADS / team,
                              REDUCE_THREADS);
    if (parts > 1) {
        plan->second =
            launch_over(KERNEL_FOR_PRECISION(reduce_parts, map->is_f64), outputs, 1, block_of(parts));
        plan->used = (ops_workspace){workspace.data, (size_t)(outputs * parts) * total_size};
    }
    struct reduce_arguments *arguments = &plan->arguments.reduce;
    *arguments = (struct reduce_arguments){.reduction = REDUCE_SUM + (int32_t)(rows->operation - ROW_SUM),
                                           .reduced_axes = rows->reduced_axes,
                                           .team_size = (int32_t)team,
                                           .across = across,
                                           .outputs = outputs,
                                           .terms = terms,
                                           .part_runs = part_runs,
                                           .parts = wide_axis_of(parts),
                                           .totals = plan->used.data,
                                           .out = view_of(&map->out, map->rank)};
    set_wide_axes(arguments->axis, map);
    for (int i = 0; i < map->count; i++)
        arguments->in[i] = view_of(&map->in[i], map->rank);
    opsi_cuda_encode_map(&arguments->script, map);
}
