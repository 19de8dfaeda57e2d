/* How a map is computed: by which method, and in how many shares. A share is a range of its elements. */
#ifndef OPS_CPU_MAP_PLAN_H
#define OPS_CPU_MAP_PLAN_H

#include "cpu/cpu.h"

enum map_method {
    MAP_EVALUATE, /* patch by patch, through the evaluator */
    MAP_AFFINE,   /* the same, but for the patches that the affine kernel takes */
    MAP_BLOCKS,   /* a copy to or from a type with blocks */
    MAP_MOVE      /* a copy of contiguous rows within one type */
};

struct map_plan {
    const struct kernels *kernels;
    enum map_method method;
    bool streaming; /* see struct patch */
    int64_t elements;
    int shares;
    int grain; /* shares start at multiples of this many elements */
};

/* An output that would push itself out of the last-level cache is not put there. In place, its lines are in
 * the cache anyway. */
static inline bool is_worth_streaming(const struct tuning *tuning, const struct map *map, int64_t elements)
{
    if (bytes_of(map->out.dtype, elements) < tuning->shared_cache)
        return false;
    for (int i = 0; i < map->count; i++)
        if (map->in[i].data == map->out.data)
            return false;
    return true;
}

struct map_plan opsi_plan_map(const struct cpu *cpu, const struct map *map);

#endif
