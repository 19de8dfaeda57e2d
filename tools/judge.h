/* Guards a timing against a call that did the wrong thing. The exact bounds are opstool check's. */
#ifndef OPS_TOOLS_JUDGE_H
#define OPS_TOOLS_JUDGE_H

#include "work.h"

/* For the last rows of a work's output. All are dense. */
struct judge {
    const struct work *work;
    ops_tensor wanted;                 /* the oracle's, in f64 */
    ops_tensor arguments[MOST_INPUTS]; /* of the expression, if there is one */
};

/* Asks the oracle, and quits if the library refuses the work. It starts no thread. */
struct judge judge_prepare(const struct work *work);
void judge_release(struct judge *judge);

/* The output is on the context's device. */
bool judge_accepts(const struct judge *judge, const ops_context *ctx, ops_tensor out);

#endif
