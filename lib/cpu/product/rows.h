/* The source of a product whose a is a plain matrix, or a stack of them. */
#ifndef OPS_CPU_PRODUCT_ROWS_H
#define OPS_CPU_PRODUCT_ROWS_H

#include "cpu/product/loops.h"

struct matrix_rows {
    struct source source;
    const struct nest *nest;
    const struct product *product;
    struct view a; /* the region's matrix, or the top one of its stack */
};

/* For the region that the nest holds. */
void opsi_open_rows(struct matrix_rows *rows, const struct nest *nest, const struct product *product);

#endif
