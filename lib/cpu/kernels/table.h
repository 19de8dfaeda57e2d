/* Compiles every kernel over the vocabulary that the includer chose, into the table KERNEL_TABLE. */
#include "cpu/kernels/dot.h"
#include "cpu/kernels/evaluate.h"

static void tile_real(struct tile *tile)
{
    tile_of_format(FORMAT_REAL, tile);
}
static void dot_real(struct tile *tile)
{
    dot_of_format(FORMAT_REAL, tile);
}

/* Without vectors, widening is too dear to repeat for each tile: such weights are converted as they are
 * packed. */
#if REAL_BITS == 32 && !defined(SCALAR)
#define WIDENS
static void tile_f16(struct tile *tile)
{
    tile_of_format(FORMAT_F16, tile);
}
static void tile_bf16(struct tile *tile)
{
    tile_of_format(FORMAT_BF16, tile);
}
static void dot_f16(struct tile *tile)
{
    dot_of_format(FORMAT_F16, tile);
}
static void dot_bf16(struct tile *tile)
{
    dot_of_format(FORMAT_BF16, tile);
}
#endif

const struct kernels KERNEL_TABLE = {
    .real_size = sizeof(real),
    .lanes = LANES,
    .tile_rows = TILE_ROWS,
    .dot_rows = DOT_ROWS,
    .tile_columns = TILE_COLUMNS,
    .tile[FORMAT_REAL] = tile_real,
    .dot[FORMAT_REAL] = dot_real,
#ifdef WIDENS
    .tile[FORMAT_F16] = tile_f16,
    .tile[FORMAT_BF16] = tile_bf16,
    .dot[FORMAT_F16] = dot_f16,
    .dot[FORMAT_BF16] = dot_bf16,
#endif
    .load = load,
    .evaluate = evaluate,
};
