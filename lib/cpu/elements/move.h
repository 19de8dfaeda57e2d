/* Copies within one type, which never look at a value. */
#ifndef OPS_CPU_ELEMENTS_MOVE_H
#define OPS_CPU_ELEMENTS_MOVE_H

#include "cpu/elements/view.h"

/* A row that repeats one element is filled quickly from this length on. */
enum { LEAST_FILLED = 512 };

/* The type has no blocks. The views are apart, or the very same. */
void opsi_move_elements(const struct view *to, const struct view *from, ptrdiff_t rows, ptrdiff_t columns);

#endif
