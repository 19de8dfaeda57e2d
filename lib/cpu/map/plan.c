/* Every choice that a map involves, and the thresholds behind them. */
#include "cpu/map/plan.h"

/* A thread's least share, in elements: about what waking it costs. */
enum { LEAST_SHARE = 16384 };

static enum map_method choose_method(const struct kernels *kernels, const struct map *map, bool streaming)
{
    if (has_program(map))
        return map->program.form.is_affine && kernels->map.affine ? MAP_AFFINE : MAP_EVALUATE;
    const bool same_rows =
        map->in[0].dtype == map->out.dtype && map->in[0].stride[COLUMN] == 1 && map->out.stride[COLUMN] == 1;
    return same_rows && !streaming ? MAP_MOVE : MAP_EVALUATE;
}

struct map_plan opsi_plan_map(const struct cpu *cpu, const struct map *map)
{
    const int64_t elements = map->shape[COLUMN] * map->shape[ROW] * batch_count(map);
    const int shares = team_share_count(&cpu->team, (double)elements, LEAST_SHARE);
    /* With a grain of CACHE_LINE elements, two threads seldom write to one line. No grain may cut a block. */
    if (map_has_blocks(map)) {
        const int64_t length =
            greatest(type_of(map->out.dtype)->block_length, type_of(map->in[0].dtype)->block_length);
        return (struct map_plan){cpu->set->f32, MAP_BLOCKS, false,
                                 elements,      shares,     (int)greatest(CACHE_LINE, length)};
    }
    const struct kernels *const kernels = kernels_for(cpu->set, map->is_f64);
    const bool streaming = is_worth_streaming(&cpu->tuning, map, elements);
    return (struct map_plan){kernels,   choose_method(kernels, map, streaming), streaming, elements, shares,
                             CACHE_LINE};
}
