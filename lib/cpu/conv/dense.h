/* A dense or grouped convolution, as a product whose source is the windows of x. */
#ifndef OPS_CPU_CONV_DENSE_H
#define OPS_CPU_CONV_DENSE_H

#include "cpu/product/plan.h"

struct dense {
    struct plan product;
    bool has_windows;              /* or a is a plain matrix */
    int64_t width, height, images; /* of the output, whose map has merged them */
    const bool *finite;            /* with packed filters: whether all their weights are */
};

/* The filters have strides, or are in the panels of ops_pack. */
void opsi_plan_dense(struct dense *plan, const ops_context *ctx, struct conv *conv);

void opsi_run_dense(const ops_context *ctx, const struct conv *conv, const struct dense *plan);

#endif
