/* Reduces a problem to as few axes as its strides allow, in the order that problem.h describes. */
#ifndef OPS_DISPATCH_CORE_SIMPLIFY_H
#define OPS_DISPATCH_CORE_SIMPLIFY_H

#include "dispatch/core/problem.h"

void opsi_map_simplify(struct map *map);
void opsi_product_simplify(struct product *product);

/* The same numbers as out' = b' a'. See may_transpose. */
void opsi_product_transpose(struct product *product);

#endif
