/* ops_copy to and from the types with blocks. */
#ifndef OPS_CPU_MAP_BLOCKS_H
#define OPS_CPU_MAP_BLOCKS_H

#include "cpu/elements/contract.h"

/* A copy from `first` columns into a patch, one side of which has blocks. The kernels are those for f32. */
void opsi_copy_blocks(const struct element_kernels *kernels, const struct patch *patch, ptrdiff_t first);

#endif
