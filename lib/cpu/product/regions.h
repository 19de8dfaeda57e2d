/* Runs planned products on own kernels. */
#ifndef OPS_CPU_PRODUCT_REGIONS_H
#define OPS_CPU_PRODUCT_REGIONS_H

#include "cpu/product/plan.h"

/* They share a. Their plans agree in how it is staged, in the layout of scratch memory and in the grid. */
void opsi_run_products(const ops_context *ctx, const struct product *products, const struct plan *plans,
                       int count);

#endif
