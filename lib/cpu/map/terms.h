/* A term is a costly part of an expression whose inputs are all one row, or all one column, of a patch. It is
 * computed once, and then read as one more input. */
#ifndef OPS_CPU_MAP_TERMS_H
#define OPS_CPU_MAP_TERMS_H

#include "cpu/isa/kernels.h"

bool opsi_has_broadcast_term(const struct map *map);

/* As the kernels' evaluate, with the same bits, for a patch of this map. */
void opsi_evaluate_terms_first(const struct kernels *kernels, const struct map *map,
                               const struct patch *patch);

#endif
