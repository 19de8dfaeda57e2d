/* ops_copy to and from the types with blocks. */
#ifndef OPS_CPU_MAP_BLOCKS_H
#define OPS_CPU_MAP_BLOCKS_H

#include "cpu/isa/kernel_set.h"

/* Copies so many columns, from `first` on. One side has blocks. */
void opsi_copy_blocks(const struct kernel_set *set, const struct view *to, const struct view *from,
                      ptrdiff_t rows, ptrdiff_t first, ptrdiff_t columns);

#endif
