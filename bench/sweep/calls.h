/* Random calls of every operator, in any type and layout. */
#ifndef OPS_BENCH_SWEEP_CALLS_H
#define OPS_BENCH_SWEEP_CALLS_H

#include "kit/work.h"

enum { MOST_INPUTS = 5, MOST_OPERAND_BYTES = 64 << 20, FEWEST_ELEMENTS = 100000 };

struct call {
    struct work work;
    struct operands operands; /* with no data yet; the expression is temporary */
    double bytes; /* that it must move, with its short gaps; what is computed on counts as at least f32 */
    double operations;  /* multiply-adds, and the arithmetic of its functions */
    bool is_contiguous; /* each operand is, along some axis */
    char text[512];
};

/* The same for the same seed. The library may refuse it. */
void draw_call(struct call *call, uint64_t seed);

#endif
