/* Finds one step's output among the inputs of another, which has merged its axes differently. */
#ifndef OPS_DISPATCH_GRAPH_MATCHING_H
#define OPS_DISPATCH_GRAPH_MATCHING_H

#include "dispatch/core/problem.h"

/* Each of the output's axes is some steps along one of the reader's. */
struct matching {
    int axis[OPS_MAX_RANK];
    int64_t steps[OPS_MAX_RANK];
};

/* Whether the reader's input is the output, element for element. */
bool opsi_match(struct matching *matching, const struct operand *out, const int64_t shape[OPS_MAX_RANK],
                const struct map *reader, const struct operand *input);

/* Another of the reader's operands, with strides by the output's axes. */
struct operand opsi_on_matched_axes(const struct matching *matching, const struct operand *operand);

#endif
