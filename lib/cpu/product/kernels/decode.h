/* Without vectors, blocks are multiplied as a panel of reals, which is decoded a column at a time. */
#include "cpu/elements/blocks.h"
#include "cpu/product/kernels/contract.h"

static void decode(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns)
{
    for (int column = 0; column < columns; column++)
        opsi_decode_blocks(from->dtype, (real *)to + column, pitch / REAL_SIZE,
                           (const uint8_t *)view_at(*from, 0, column).data, depth);
}
