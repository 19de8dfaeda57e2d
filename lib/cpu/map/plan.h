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

struct map_plan opsi_plan_map(const struct cpu *cpu, const struct map *map);

#endif
