/* Reduces a problem to as few axes as its strides allow, in the order that problem.h describes. */
#ifndef OPS_DISPATCH_CORE_AXES_H
#define OPS_DISPATCH_CORE_AXES_H

#include "dispatch/core/problem.h"

void opsi_map_simplify(struct map *map);
void opsi_product_simplify(struct product *product);

#endif
