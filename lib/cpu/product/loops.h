/* The loop nest of products. Rows of a come from a source, and finished sums go to a sink. */
#ifndef OPS_CPU_PRODUCT_LOOPS_H
#define OPS_CPU_PRODUCT_LOOPS_H

#include "cpu/product/plan.h"

/* Some rows by some panels of one batch's output. */
struct region {
    int64_t batch, row, first_column, end_column;
    int rows;
};

struct nest;

/* A source or a sink is the first member of its own state. Rows count from the region's first. */
struct source {
    /* Stages all the region's rows, over one run of k, as the plan's method wants them. */
    void (*stage)(const struct nest *nest, char *to, int64_t start, int depth);

    /* The memory that as many rows will be staged from, `row` rows on. Only if the plan prefetches rows. */
    struct prefetch_range (*locate)(const struct nest *nest, int row, int64_t start, int depth);

    /* Copies the tile's run of a panel to the start of scratch memory, as reals. NULL if b is a matrix. */
    void (*copy_panel)(const struct nest *nest, const struct tile *tile, int64_t start, int64_t column);
};

struct sink {
    /* Takes a tile's sums, which are complete. */
    void (*take)(struct sink *sink, const struct tile *tile, int row, int64_t column);

    /* Prefetches for that, before the tile's last run. Only if the plan prefetches for the sink. */
    void (*expect)(const struct sink *sink, struct tile *tile, int row, int64_t column);

    /* Whether an ending says all that it would do with a panel's sums. May be NULL. */
    bool (*as_ending)(const struct sink *sink, struct ending *ending, int64_t column);
};

struct nest {
    const struct plan *plan;
    struct region region;
    const struct source *source;
    struct view b;
    struct sink *sink;
    char *scratch;
};

/* One nest for each product that has columns in the region. They share their source and scratch memory. */
void opsi_multiply_region(const struct nest *nests, int count);

#endif
