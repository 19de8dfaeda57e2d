/* Contract: the table that table.h makes of one vocabulary, for one type of real. */
#ifndef OPS_CPU_ISA_KERNELS_H
#define OPS_CPU_ISA_KERNELS_H

#include "cpu/map/kernels/contract.h"
#include "cpu/product/kernels/contract.h"

struct kernels {
    int real_size, lanes;
    struct element_kernels elements;
    struct map_kernels map;

    /* NULL for a family that is not built, and for the last three in f64 with vectors. */
    const struct product_kernels *product;
    const struct rows_kernels *rows;
    const struct attention_kernels *attention;
    const struct conv_kernels *conv;
};

#endif
