/* Runs planned products on own kernels. */
#ifndef OPS_CPU_PRODUCT_REGIONS_H
#define OPS_CPU_PRODUCT_REGIONS_H

#include "cpu/product/loops.h"

/* They share a. Their plans agree in how it is staged, in the layout of scratch memory and in the grid. The
 * source is NULL if a is a matrix. */
void opsi_run_products(const ops_context *ctx, const struct product *products, const struct plan *plans,
                       int count, const struct source *source);

#endif
