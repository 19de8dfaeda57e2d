/* Says which results are right: those within their family's bound of the oracle's. */
#ifndef OPS_KIT_JUDGE_H
#define OPS_KIT_JUDGE_H

#include "kit/work.h"

/* The result on dense f64 operands, which stay as they are. */
double *ask_oracle(struct work work, struct operands exact);

/* For each output, in row-major order. */
struct answer {
    const double *wanted, *slack; /* the slack is NULL for none */
    double *low, *high;           /* the ends of what may be stored */
};

/* The slack comes before one rounding to the type. With none, that is exact equality. */
struct answer answer_within(ops_dtype dtype, int64_t count, const double *wanted, const double *slack);
struct answer answer_to(const struct job *job);

bool answer_allows(const struct answer *answer, int64_t index, double got);

#endif
