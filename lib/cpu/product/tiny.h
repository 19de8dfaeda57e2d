/* A tiny product is one run of k for one thread, in f32. Planning it would take as long as multiplying. */
#ifndef OPS_CPU_PRODUCT_TINY_H
#define OPS_CPU_PRODUCT_TINY_H

#include "cpu/product/plan.h"

/* Its staged rows, its sums and one copied panel fit on the stack. */
enum { MOST_TINY_ROWS = 16, DEEPEST_TINY_COPY = 64 };

enum tiny_way { NOT_TINY, TINY_DOT, TINY_IN_PLACE, TINY_COPY, TINY_PACKED };

static inline enum tiny_way tiny_way_of(const struct kernels *kernels, const struct product *product)
{
    enum { MOST_WEIGHTS = 16384, MOST_MULTIPLY_ADDS = 49152 };
    const struct map *const map = &product->map;
    const struct operand *const b = &product->b;
    const int64_t m = map->shape[ROW], n = map->shape[COLUMN], k = product->k;
    /* Without vectors, the stack of a microcontroller is the limit. */
    if (!HAS_VECTOR_SETS || m > MOST_TINY_ROWS || n > MOST_WEIGHTS || k > RUN || k == 0 ||
        n * k > MOST_WEIGHTS || m * n * k > MOST_MULTIPLY_ADDS || map->rank > 2 || kernels->lanes == 1)
        return NOT_TINY;
    if (b->packed && !map->is_f64)
        return TINY_PACKED;
    if (b->dtype != OPS_F32 || map->flags & OPS_REPRODUCIBLE)
        return NOT_TINY;
    if (b->stride[ROW] == 1 && 2 * k >= m * kernels->lanes)
        return TINY_DOT;
    if (b->stride[COLUMN] == 1 && (n & (kernels->lanes - 1)) == 0)
        return TINY_IN_PLACE;
    return k <= DEEPEST_TINY_COPY && n >= m / 2 ? TINY_COPY : NOT_TINY;
}

void opsi_multiply_tiny(const struct kernels *kernels, const struct product *product, enum tiny_way way);

/* Packed weights need the first part of a plan: its method. Says whether that suits a tiny product. */
bool opsi_plan_tiny_packed(struct plan *plan, const struct cpu *cpu, const struct product *product);
void opsi_multiply_tiny_packed(const struct plan *plan, const struct product *product);

#endif
