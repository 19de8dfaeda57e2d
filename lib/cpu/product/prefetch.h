/* What a kernel is told to prefetch while it multiplies. */
#ifndef OPS_CPU_PRODUCT_PREFETCH_H
#define OPS_CPU_PRODUCT_PREFETCH_H

#include "cpu/product/plan.h"

/* For a panel like `b`, but at address 0, while `rows` rows meet another. */
struct prefetch_range opsi_panel_range(const struct plan *plan, const struct view *b, int rows, int depth);

/* For a few rows, of a or of the output, a line at each step. */
struct prefetch_range opsi_rows_range(const struct view *corner, int rows, int columns);

/* For so many contiguous bytes, over these steps, and likewise with no place yet. */
struct prefetch_range opsi_stream_range(ptrdiff_t bytes, int steps);

#endif
