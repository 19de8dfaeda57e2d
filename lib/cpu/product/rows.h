/* The source of a product whose a is a plain matrix, or a stack of them. */
#ifndef OPS_CPU_PRODUCT_ROWS_H
#define OPS_CPU_PRODUCT_ROWS_H

#include "cpu/product/loops.h"

struct matrix_rows {
    struct source source;
    const struct product *product;
    struct view a; /* the region's matrix, or the top one of its stack */
};

extern const struct source opsi_plain_rows, opsi_stacked_rows;

/* As the plan's method wants them, and at its pitch. */
void opsi_stage_rows(const struct plan *plan, char *to, const struct view *a, int rows, int depth);

/* For the region that the nest holds. */
static inline void open_rows(struct matrix_rows *rows, const struct nest *nest, const struct product *product)
{
    *rows = (struct matrix_rows){
        nest->plan->extent.stacked > 1 ? opsi_stacked_rows : opsi_plain_rows, product,
        view_of_elements(&product->a, batch_start(&product->map, &product->a, nest->region.batch))};
}

#endif
