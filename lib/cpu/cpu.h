/* The CPU backend's state, and what its files offer each other. */
#ifndef OPS_CPU_CPU_H
#define OPS_CPU_CPU_H

#include "cpu/isa/kernel_set.h"
#include "cpu/runtime/host.h"
#include "dispatch/core/simplify.h"

struct cpu {
    struct team team;
    struct kernel_set set;
    struct openblas *openblas; /* NULL unless it is to be used */
};

void opsi_cpu_map(const struct cpu *cpu, const struct map *map);
/* A copy from `first` columns into a patch, one side of which has blocks. */
void opsi_cpu_copy_blocks(const struct kernels *kernels, const struct patch *patch, ptrdiff_t first);
void opsi_cpu_product(const struct cpu *cpu, ops_workspace workspace, const struct product *product);

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* To a multiple of a power of two. */
static inline int64_t round_up(int64_t a, int64_t unit)
{
    return (a + unit - 1) & -unit;
}

/* Along the axis of a type's blocks, a step is a whole block. */
static inline struct view view_from(const struct operand *operand, char *start)
{
    int64_t rows = operand->stride[ROW], columns = operand->stride[COLUMN];
    if (has_blocks(operand->dtype)) {
        rows /= rows == 1 ? 1 : 32;
        columns /= columns == 1 ? 1 : 32;
    }
    const int64_t size = dtype_size(operand->dtype);
    return (struct view){start, operand->dtype, (ptrdiff_t)(rows * size), (ptrdiff_t)(columns * size)};
}

/* Where b is at this depth of k. */
static inline struct view weights_at(struct view b, int64_t depth, int64_t column)
{
    return view_at(b, (ptrdiff_t)(has_blocks(b.dtype) ? depth / 32 : depth), (ptrdiff_t)column);
}

static inline struct view view_of(const struct map *map, const struct operand *operand, int64_t batch)
{
    return view_from(operand, batch_start(map, operand, batch));
}

/* Points a patch's operands at one place in one matrix of the batch. */
static inline void aim_patch(struct patch *patch, const struct map *map, int64_t batch, int64_t row,
                             int64_t column)
{
    patch->out = view_at(view_of(map, &map->out, batch), (ptrdiff_t)row, (ptrdiff_t)column);
    for (int i = 0; i < map->count; i++) {
        const struct view in = view_of(map, &map->in[i], batch);
        patch->in[i] = in.data ? view_at(in, (ptrdiff_t)row, (ptrdiff_t)column) : in;
    }
}

#endif
