/* Shares a map out among threads, as stretches of its elements. */
#include "cpu/cpu.h"

#include <string.h>

/* A thread's least share, in elements: about what waking it costs. */
enum { LEAST_SHARE = 16384 };
/* Shares start at multiples of this many elements, so that none cuts a block, and two threads seldom write to
 * one cache line. */
enum { SHARE_GRAIN = 64 };
/* An output of this many bytes would push itself out of the last-level cache, so it is not put there. */
enum { STREAMING_BYTES = 16 << 20 };

struct job {
    const struct map *map;
    const struct kernels *kernels;
    int64_t elements;
    int shares;
    bool blocks;
};

static int64_t boundary(const struct job *job, int64_t share)
{
    return least(job->elements, round_up(share_start(job->elements, share, job->shares), SHARE_GRAIN));
}

/* In place, the lines are in the cache anyway. */
static bool is_worth_streaming(const struct map *map, int64_t elements)
{
    for (int i = 0; i < map->count; i++)
        if (map->in[i].data == map->out.data)
            return false;
    return elements * dtype_size(map->out.dtype) >= STREAMING_BYTES;
}

static void run_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const int64_t rows = map->shape[ROW], columns = map->shape[COLUMN],
                  end = boundary(job, (int64_t)share + 1);
    struct patch patch = {.program = has_program(map) ? &map->program : NULL,
                          .count = map->count,
                          .streaming = is_worth_streaming(map, job->elements)};
    for (int64_t at = boundary(job, (int64_t)share); at < end; at += (int64_t)patch.rows * patch.columns) {
        const int64_t line = at / columns, column = at % columns, row = line % rows;
        patch.columns = (ptrdiff_t)least(columns - column, end - at);
        patch.rows = patch.columns < columns ? 1 : (ptrdiff_t)least(rows - row, (end - at) / columns);
        aim_patch(&patch, map, line / rows, row, job->blocks ? 0 : column);
        if (job->blocks)
            opsi_cpu_copy_blocks(job->kernels, &patch, (ptrdiff_t)column);
        else
            job->kernels->evaluate(&patch);
    }
}

/* A copy of contiguous rows within one type has nothing to evaluate. Its rows can be very short, as when
 * windows are gathered for a convolution, so they are walked by counting, with no division or set-up for
 * each. */
static void copy_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const int64_t size = dtype_size(map->out.dtype), columns = map->shape[COLUMN];
    const int64_t start = boundary(job, (int64_t)share);
    int64_t index[OPS_MAX_RANK], column = start % columns, to = 0, from = 0;
    for (int64_t axis = ROW, line = start / columns; axis < map->rank; line /= map->shape[axis++]) {
        index[axis] = line % map->shape[axis];
        to += index[axis] * map->out.stride[axis];
        from += index[axis] * map->in[0].stride[axis];
    }
    for (int64_t left = boundary(job, (int64_t)share + 1) - start; left > 0; column = 0) {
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

static bool is_plain_copy(const struct job *job)
{
    const struct map *const map = job->map;
    return !has_program(map) && !job->blocks && map->in[0].dtype == map->out.dtype &&
           map->in[0].stride[COLUMN] == 1 && map->out.stride[COLUMN] == 1 &&
           !is_worth_streaming(map, job->elements);
}

void opsi_cpu_map(const struct cpu *cpu, const struct map *map)
{
    const int64_t elements = map->shape[COLUMN] * map->shape[ROW] * batch_count(map);
    const bool blocks = map_has_blocks(map);
    struct job job = {map, map->is_f64 && !blocks ? &cpu->set.f64 : &cpu->set.f32, elements,
                      team_share_count(&cpu->team, (double)elements, LEAST_SHARE), blocks};
    team_run(&cpu->team, job.shares, is_plain_copy(&job) ? copy_share : run_share, &job);
}
