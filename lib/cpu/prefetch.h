/* What a kernel is told to prefetch while it multiplies. */
#ifndef OPS_CPU_PREFETCH_H
#define OPS_CPU_PREFETCH_H

#include "cpu/plan.h"

struct errand {
    struct ahead ahead;
    int steps; /* of the kernel, that it takes; 0 for no errand */
};

/* For a panel like `b`, but at address 0, while `rows` rows meet another. `size` is that of a packed one. */
struct errand opsi_panel_errand(const struct plan *plan, const struct block *b, ptrdiff_t size, int rows,
                                int depth);

/* For the rows of a that will be staged next. */
struct errand opsi_rows_errand(const struct block *a, int rows, int depth);

#endif
