/* Contract: consecutive steps of a graph that a backend may run as one. They are products of one input, the
 * norm that makes that input, and what is then done to each output, row by row.
 *
 * A value passes from one member to another only in the ways named here. Apart from that, no member touches
 * what another writes, so they may run in any order. All their outputs are still stored. */
#ifndef OPS_DISPATCH_CORE_BUNDLE_H
#define OPS_DISPATCH_CORE_BUNDLE_H

#include "dispatch/core/problem.h"

enum { MOST_BRANCHES = 3 };

/* A rope or a scatter of a product's whole output. It cuts each row into heads of its own shape[COLUMN]. */
struct tail {
    const struct rows *rows;   /* NULL if absent */
    struct operand out, index; /* by COLUMN of a head, the product's ROW, and HEAD */
};

struct branch {
    const struct product *product; /* one matrix, with k > 0 */
    /* Its in[1] is the output of the branch before, as its own output may be. Then neither has a tail. */
    bool reads_previous;
    /* The rope may be in place, and its heads lie end to end. The scatter takes the later of the two. */
    struct tail rope, scatter;
};

struct bundle {
    const struct rows *norm; /* NULL, or an RMS or layer norm of rank 2 whose output is a; never in place */
    int count;
    struct branch branch[MOST_BRANCHES];
};

/* As a solver, for a bundle of two members or more. */
struct bundler {
    size_t plan_size;
    /* Says whether it takes the bundle. The problems last only for this call. Each then goes to its solver,
     * which checks it. */
    bool (*plan)(const ops_context *ctx, const struct bundle *bundle, void *plan);
    ops_status (*run)(const ops_context *ctx, const void *plan);
    const char *(*path)(const ops_context *ctx, const void *plan);
};

#endif
