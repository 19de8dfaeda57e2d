/* A stack is small matrices that are neighbours on the first axis of the batch. One patch for each would cost
 * more to set up than to compute. */
#ifndef OPS_CPU_MAP_STACK_H
#define OPS_CPU_MAP_STACK_H

#include "cpu/isa/kernels.h"

/* One matrix of every operand must fit in this, even in f64. */
enum { STAGED_BYTES = 16384 };

/* `first` is the whole of its first matrix. */
void opsi_move_stack(const struct map *map, const struct patch *first, ptrdiff_t matrices);
void opsi_evaluate_stack(const struct kernels *kernels, const struct map *map, const struct patch *first,
                         ptrdiff_t matrices);

#endif
