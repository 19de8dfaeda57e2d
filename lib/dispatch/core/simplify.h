/* Reduces a problem to as few axes as its strides allow, in the order that problem.h describes. */
#ifndef OPS_DISPATCH_CORE_SIMPLIFY_H
#define OPS_DISPATCH_CORE_SIMPLIFY_H

#include "dispatch/core/problem.h"

/* Only merges, and keeps the order. */
void opsi_merge_axes(struct map *map);

void opsi_map_simplify(struct map *map);
void opsi_product_simplify(struct product *product);

/* Merges the first `inner` axes among themselves, and the rest likewise. Returns how many the first have
 * become. */
int opsi_rows_simplify(struct rows *rows, int inner);

/* Moves an axis inwards; those that it passes keep their order. */
void opsi_rows_move_axis(struct rows *rows, int from, int to);

/* Merges what it can of a convolution's ACROSS, DOWN and IMAGE, in its map alone. Pixels keep their order. */
void opsi_merge_pixels(struct map *map);

/* Swaps two axes of a map. */
void opsi_swap_axes(struct map *map, int first, int second);

/* Swaps COLUMN and CHANNEL_GROUP, so that a depthwise layer has all its channels side by side. */
void opsi_swap_groups_and_filters(struct product *product);

/* The same numbers as out' = b' a'. See may_transpose. */
void opsi_product_transpose(struct product *product);

#endif
