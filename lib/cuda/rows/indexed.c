/* Plans rope, gather and scatter. */
#include "cuda/rows/plan.h"

enum { BUSY_THREADS = 1280 }; /* of rope, that a multiprocessor holds */

/* All but the operation's own arguments. */
static struct indexed_arguments *plan_units(const struct map *map, const struct kernel *kernel,
                                            int64_t row_units, struct rows_plan *plan)
{
    struct indexed_arguments *arguments = &plan->arguments.indexed;
    *arguments = (struct indexed_arguments){.units = row_units * row_count(map),
                                            .out = view_of(&map->out, map->rank),
                                            .x = view_of(&map->in[ROW_X], map->rank),
                                            .index = view_of(&map->in[ROW_INDEX], map->rank)};
    set_wide_axes(arguments->axis, map);
    arguments->axis[COLUMN] = wide_axis_of(row_units);
    plan->first = launch_over(kernel, arguments->units, BLOCK_THREADS, BLOCK_THREADS);
    return arguments;
}

static bool has_whole_chunks(const struct map *map)
{
    return in_chunks(&map->out, map->rank, COLUMN) && in_chunks(&map->in[ROW_X], map->rank, COLUMN) &&
           bytes_of(map->in[ROW_X].dtype, map->shape[COLUMN]) % CHUNK == 0;
}

/* Two heads of a position share their angles, and have twice the bytes in flight. That pays once threads wait
 * for room to run. */
static bool has_twins(const struct gpu *gpu, const struct map *map, int64_t row_units)
{
    return map->rank > ROW && map->shape[ROW] % 2 == 0 && map->in[ROW_INDEX].stride[ROW] == 0 &&
           row_units * row_count(map) > (int64_t)BUSY_THREADS * gpu->multiprocessors;
}

static struct indexed_arguments *plan_rope_chunks(const struct gpu *gpu, struct map map, int64_t row_units,
                                                  struct rows_plan *plan)
{
    const int32_t dtype = map.in[ROW_X].dtype;
    if (!has_twins(gpu, &map, row_units))
        return plan_units(&map, KERNEL_FOR_TYPE(rope_chunks, dtype), row_units, plan);
    map.shape[ROW] /= 2;
    map.out.stride[ROW] *= 2;
    map.in[ROW_X].stride[ROW] *= 2;
    return plan_units(&map, KERNEL_FOR_TYPE(rope_twins, dtype), row_units, plan);
}

void opsi_cuda_plan_rope(const struct gpu *gpu, const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t units = map->shape[COLUMN] - rows->rope.pairs;
    const bool chunked = !map->is_f64 && has_whole_chunks(map) && map->shape[COLUMN] <= INDEX_LIMIT &&
                         bytes_of(dtype, rows->rope.pairs) % CHUNK == 0 &&
                         in_chunks(&rows->rope.cosines, 2, COLUMN) && in_chunks(&rows->rope.sines, 2, COLUMN);
    struct indexed_arguments *arguments =
        chunked ? plan_rope_chunks(gpu, *map, bytes_of(dtype, units) / CHUNK, plan)
                : plan_units(map, KERNEL_FOR_PRECISION(rope_strided, map->is_f64), units, plan);
    arguments->limit = rows->rope.places;
    arguments->rope.pairs = rows->rope.pairs;
    arguments->rope.interleaved = rows->rope.interleaved;
    arguments->rope.cosines = view_of(&rows->rope.cosines, 2);
    arguments->rope.sines = view_of(&rows->rope.sines, 2);
}

void opsi_cuda_plan_indexed_copy(const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const bool scatters = rows->operation == ROW_SCATTER;
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t step = bytes_of(scatters ? map->out.dtype : dtype, rows->table.stride);
    const int64_t columns = map->shape[COLUMN];
    struct indexed_arguments *arguments;
    if (has_blocks(dtype))
        arguments = plan_units(map, KERNEL_NAMED(indexed_blocks), columns / 4, plan);
    else if (dtype == map->out.dtype && has_whole_chunks(map) && step % CHUNK == 0)
        arguments = plan_units(map, KERNEL_NAMED(indexed_chunks), bytes_of(dtype, columns) / CHUNK, plan);
    else if (!map->is_f64 && !is_integer(dtype) && !is_integer(map->out.dtype) && has_whole_chunks(map) &&
             step % CHUNK == 0 && columns % CONVERTED_ELEMENTS == 0)
        arguments = plan_units(map, KERNEL_NAMED(indexed_converting), columns / CONVERTED_ELEMENTS, plan);
    else
        arguments = plan_units(map, KERNEL_FOR_PRECISION(indexed_strided, map->is_f64), columns, plan);
    arguments->limit = rows->table.count;
    arguments->copy.out_step = scatters ? step : 0;
    arguments->copy.x_step = scatters ? 0 : step;
    arguments->copy.scatters = scatters;
}
