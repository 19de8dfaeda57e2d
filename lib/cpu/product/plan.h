/* How a product is computed on own kernels: by which method, in which blocks, on how many threads. */
#ifndef OPS_CPU_PRODUCT_PLAN_H
#define OPS_CPU_PRODUCT_PLAN_H

#include "cpu/product/packed.h"

/* Scratch memory for a thread: what gives full speed, and what it takes from its stack when it has less. */
enum { FULL_SCRATCH = 1 << 20, STACK_SCRATCH = 32 << 10 };

/* Where the kernel finds b. */
enum method {
    METHOD_PACKED, /* in panels made by ops_pack */
    METHOD_COPY,   /* in a panel copied to scratch memory, once for a whole block of rows */
    METHOD_STREAM, /* in place, contiguous in n: a few rows of b at a time, each from end to end */
    METHOD_SWEEP,  /* the same for one row of a, with no panels */
    METHOD_DOT     /* in place, contiguous in k */
};

struct plan {
    /* These decide the order of the arithmetic, so they depend on neither threads nor workspace. */
    const struct kernels *kernels;
    enum method method;
    int run;                                   /* how much of k a kernel takes in one call */
    bool pairs;                                /* a is staged in pairs, and so is a copy of b */
    bool matrix;                               /* on the matrix unit */
    const struct quantised_kernels *quantised; /* NULL unless b is */

    /* The kernels for a panel where it lies, if that is possible, and for a copy. Both give the same bits. */
    tile_kernel *in_place, *on_copy;
    bool expands; /* a copy of quantised weights is in reals, not in quads */
    int height;   /* of a tile */
    int step;     /* how much of k a kernel takes for each step of prefetching */

    bool finish_by_tile; /* with its operands prefetched; or else by the panel */
    bool prefetch_rows;  /* of a */
    int lookahead;       /* how many panels ahead to prefetch; 0 for not at all */
    enum column_order order;
    int lead; /* see struct tile */

    /* The output is cut into blocks, each computed by one thread, from start to finish. */
    int threads;
    int depth; /* of a stretch of k, in whole runs */
    int width; /* of a panel */
    int64_t panels, row_blocks, column_blocks, blocks;

    /* A thread's scratch memory holds the copied panel (quads first, then reals), then the staged rows of a,
     * then the sums. */
    size_t scratch; /* its size; 0 for the stack */
    ptrdiff_t quads_size, copy_size, sums_pitch;
    ptrdiff_t a_pitch, staged_row; /* the bytes of a row in one run, and in all the runs of a stretch */
};

/* Whether out' = b' a' suits the kernels better. */
bool opsi_plan_prefers_transpose(const struct product *product);

/* `workspace` is in bytes that start on a cache line. */
void opsi_plan(struct plan *plan, const struct cpu *cpu, const struct product *product, size_t workspace);

#endif
