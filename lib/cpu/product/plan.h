/* How a product is computed on own kernels: by which method, in which parts, on how many threads. */
#ifndef OPS_CPU_PRODUCT_PLAN_H
#define OPS_CPU_PRODUCT_PLAN_H

#include "cpu/product/method.h"
#include "cpu/product/packed.h"

/* What is fetched before it is needed. */
struct prefetching {
    int panels_ahead;        /* of b; 0 for none */
    enum column_order order; /* this and the next: see struct tile */
    int lead;
    bool rows; /* the next rows of a */
    bool sink; /* what the sink will touch; it then takes each tile as it ends, and otherwise whole panels */
};

/* A thread's scratch memory holds the copy of a panel, then the staged rows of a k block, then the sums. */
struct panel_layout {
    int width;
    ptrdiff_t codes_size, copy_size; /* of the copy's first step, and of both */
    ptrdiff_t sums_pitch;
};

struct k_layout {
    int depth;                   /* of a k block, in whole runs */
    ptrdiff_t a_pitch, row_size; /* the bytes of a staged row in one run, and in all the runs of a k block */
};

/* The output is cut into regions, each computed by one thread from start to finish. */
struct grid {
    int64_t panels;
    int64_t down, across; /* regions in one matrix */
    int64_t regions;      /* in all */
};

struct plan {
    const struct kernel_set *set;
    const struct kernels *kernels;
    struct extent extent;
    struct method method;
    struct packed_layout packed; /* of b, with ACCESS_PACKED */
    struct prefetching prefetching;
    struct panel_layout panel;
    struct k_layout k_block;
    struct grid grid;
    int64_t first_column; /* in the grid */
    int threads;
    size_t workspace_share; /* a thread's scratch memory; 0 if that is on its stack */
};

bool opsi_prefers_transpose(const struct product *product);

/* May rewrite the product as an equivalent one. `workspace` is in bytes that start on a cache line. A product
 * on its own has no placing. */
void opsi_plan_product(struct plan *plan, const struct cpu *cpu, struct product *product, size_t workspace,
                       const struct placing *placing, enum origin origin);

/* The last two tiles share their rows evenly: a very low one would have too few sums in flight. */
static inline int next_height(int rows_left, int most)
{
    return rows_left <= most ? rows_left : rows_left < 2 * most ? (rows_left + 1) / 2 : most;
}

static inline const char *own_path(const struct plan *plan)
{
    return plan->method.access == ACCESS_DOT ? plan->set->path.dot : plan->set->path.tile;
}

#endif
