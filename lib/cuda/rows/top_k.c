/* Plans top k. */
#include "cuda/rows/plan.h"

enum {
    LEAST_PART = 2048,             /* columns: a block takes about as long over fewer */
    LEAST_CUT = 16384,             /* columns: with fewer, the second launch costs more than parts save */
    BUSY_BLOCKS = 2,               /* per multiprocessor */
    MOST_CHUNKED_K = 256,          /* that a cluster's finalists have room for */
    CLUSTER_PART_BYTES = 256 << 10 /* past this, more multiprocessors make up for a second launch */
};

/* Each thread loads its share at once if it can, and there are two of them for each result of a round. */
static struct launch plan_ranking(const struct kernel *kernel, int64_t jobs, int64_t shares, int64_t k,
                                  size_t entry_size)
{
    const int64_t threads = block_of(larger(shares, 2 * k));
    struct launch launch = launch_over(kernel, jobs, 1, threads);
    launch.shared_bytes = CANDIDATES_PER_THREAD * threads * (int64_t)entry_size;
    return launch;
}

/* No more than leaves the second kernel as many entries as a part has. So each has k or more. */
static int64_t part_count(const struct gpu *gpu, const struct rows *rows, int64_t room)
{
    const int64_t columns = rows->map.shape[COLUMN], count = row_count(&rows->map), k = rows->top.k;
    const int64_t busy = (int64_t)BUSY_BLOCKS * gpu->multiprocessors;
    int64_t parts = smaller(smaller(columns / LEAST_PART, busy / count), room / count / k);
    while (parts > 1 && parts * parts > columns / k)
        parts--;
    return parts > 1 && columns >= LEAST_CUT ? parts : 1;
}

/* The parts of a row, if they are to be one cluster. */
static int64_t cluster_size(const struct gpu *gpu, const struct map *map)
{
    const int64_t wanted = smaller(map->shape[COLUMN] / LEAST_PART, gpu->multiprocessors / row_count(map));
    return smaller(power_of_two_below(larger(wanted, 1) + 1), most_in_cluster(gpu));
}

void opsi_cuda_plan_top_k(const struct call *call, const struct rows *rows, struct rows_plan *plan)
{
    const struct map *map = &rows->map;
    const int32_t dtype = map->in[ROW_X].dtype;
    const int64_t columns = map->shape[COLUMN], count = row_count(map), k = rows->top.k;
    /* The f64 kernels read any type, and have 64 bits for a column. */
    const bool is_f64 = map->is_f64 || columns > INDEX_LIMIT;
    const size_t entry_size = 2 * (is_f64 ? sizeof(double) : sizeof(float));
    const ops_workspace workspace = aligned_part(call->workspace, CHUNK);
    const bool chunked = !is_f64 && k <= MOST_CHUNKED_K && count <= INDEX_LIMIT &&
                         in_chunks(&map->in[ROW_X], map->rank, COLUMN);
    const int64_t cut = part_count(call->gpu, rows, (int64_t)(workspace.size / entry_size));
    const int64_t cluster = chunked ? cluster_size(call->gpu, map) : 1;
    const bool clustered =
        cluster > 1 && (cut <= cluster || bytes_of(dtype, columns) / cluster <= CLUSTER_PART_BYTES);
    const int64_t parts = clustered ? cluster : cut;
    const int64_t part_columns =
        chunked && parts > 1 ? columns / parts / (CHUNK / 2) * (CHUNK / 2) : columns / parts;
    const int64_t last_part = columns - (parts - 1) * part_columns;

    if (chunked) {
        plan->first =
            plan_ranking(KERNEL_FOR_TYPE(top_k_chunks, dtype), count,
                         divide_up(bytes_of(dtype, last_part), (int64_t)TOP_K_CHUNKS * CHUNK), k, entry_size);
        plan->first.block_rows = parts;
        plan->first.clustered = clustered;
        plan->first.shared_bytes += clustered ? parts * k * (int64_t)entry_size : 0;
    } else {
        plan->first = plan_ranking(KERNEL_FOR_PRECISION(top_k, is_f64), count * parts,
                                   divide_up(last_part, LOADS_IN_FLIGHT), k, entry_size);
    }
    if (parts > 1 && !clustered) {
        plan->second = plan_ranking(KERNEL_FOR_PRECISION(top_k_parts, is_f64), count,
                                    divide_up(parts * k, LOADS_IN_FLIGHT), k, entry_size);
        plan->used = (ops_workspace){workspace.data, (size_t)(count * parts * k) * entry_size};
    }
    plan->arguments.top_k = (struct top_k_arguments){.rows = count,
                                                     .k = k,
                                                     .part_columns = part_columns,
                                                     .parts = wide_axis_of(parts),
                                                     .finalists = plan->used.data,
                                                     .indices = view_of(&map->out, map->rank),
                                                     .values = view_of(&rows->top.values, map->rank),
                                                     .x = view_of(&map->in[ROW_X], map->rank)};
    set_wide_axes(plan->arguments.top_k.axis, map);
}
