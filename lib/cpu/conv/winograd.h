/* 3 by 3 layers under OPS_FAST_MATH, by Winograd's minimal filtering. A square of pixels and a filter are
 * both transformed, so that one product for each place in the square gives all the outputs inside it. */
#ifndef OPS_CPU_CONV_WINOGRAD_H
#define OPS_CPU_CONV_WINOGRAD_H

#include "cpu/conv/tasks.h"

struct winograd {
    const struct kernels *kernels;
    struct tasks tasks;
    int side;
    int64_t across, down, squares; /* in an image, and in all */
    int64_t stacks, bands;         /* the squares are cut into the first, and the panels into the second */
    int height;                    /* the most squares in a stack */
    int held_runs;                 /* of channels, that are transformed at once: all, or 1 */
};

void opsi_plan_winograd(struct winograd *plan, const ops_context *ctx, const struct conv *conv);

void opsi_winograd_task(const struct conv *conv, const struct winograd *plan, int64_t number, char *scratch);

#endif
