/* A recipe for an operator on rows, which is run on every target and judged. What it leaves open is drawn. */
#ifndef OPS_KIT_FAMILIES_ROWS_CASE_H
#define OPS_KIT_FAMILIES_ROWS_CASE_H

#include "kit/check.h"
#include "kit/families/rows.h"

struct rows_case {
    enum row_op op;
    struct shape shape; /* of x */
    ops_dtype dtype;
    bool awkward; /* any views, broadcasts and mix of types; else dense, and in dtype as a model has them */
    bool in_place;
    unsigned flags;
    int64_t k; /* of top k */

    ops_reduction reduction;
    unsigned reduced; /* bit i: axis i from the end */
    const char *expression;
    bool lossless; /* the inputs are small integers, in any type, and the expression keeps them whole */
};

/* It names the case for a failure to print. */
struct job rows_job(const struct rows_case *c);
void check_rows(const struct rows_case *c);
/* Holds top k's values to its indices: an `after` for check_job. */
void check_top_values(const struct job *job, const struct target *target);

#endif
