/* How a map is computed: by which method, and in how many shares. A share is a range of its elements. */
#ifndef OPS_CPU_MAP_PLAN_H
#define OPS_CPU_MAP_PLAN_H

#include "cpu/cpu.h"

enum map_method {
    MAP_EVALUATE,    /* patch by patch, through the evaluator */
    MAP_AFFINE,      /* the same, but for the patches that the affine kernel takes */
    MAP_TERMS_FIRST, /* the same, once the terms that are broadcast have been computed */
    MAP_BLOCKS,      /* a copy to or from a type with blocks */
    MAP_MOVE,        /* a copy within one type, with no use for vectors */
    MAP_MOVE_STACKS, /* these two take small matrices many at a time */
    MAP_EVALUATE_STACKS
};

struct map_plan {
    const struct kernels *kernels;
    enum map_method method;
    bool streaming;  /* see struct patch */
    bool is_general; /* some of it goes one element at a time */
    int64_t elements;
    int shares;
    int grain;  /* shares start at multiples of this many elements */
    int layers; /* stacks whose matrices lie between one another's; they follow each other in the batch */
};

/* In elements: vectors take steps up to this in every kernel set. */
enum { SHORT_STEP = 4 };

/* Whether an input is read, or an output written, one element at a time. */
static inline bool is_scattered(const struct operand *operand, bool is_written)
{
    const int64_t step = operand->stride[COLUMN];
    return step != 1 && (is_written || step > SHORT_STEP || step < -SHORT_STEP);
}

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

/* It may reorder the axes, and give a copy another type of the same size. */
struct map_plan opsi_plan_map(const struct cpu *cpu, struct map *map);

#endif
