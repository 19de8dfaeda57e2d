/* The integer tiles of an instruction that takes two rows of a at once.
 *
 * Parameters: a vocabulary with HOLDS_CODES; and TWO_ROW_TABLE, the name of their table. */
#include "cpu/product/kernels/integer_held.h"

#define DEFINE_TWO_ROW_TILE(dtype, name, ...)          \
    static void integer_tile_##name(struct tile *tile) \
    {                                                  \
        integer_tile(name##_coding, tile);             \
    }
EACH_TUNED_TYPE(DEFINE_TWO_ROW_TILE)

#define TWO_ROW_SLOT(dtype, name, ...) [dtype] = IS_BUILT(dtype) ? integer_tile_##name : NULL,
const struct two_row_kernels TWO_ROW_TABLE = {integer_on_strips, {EACH_TUNED_TYPE(TWO_ROW_SLOT)}};
