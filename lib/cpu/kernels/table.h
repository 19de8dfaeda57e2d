/* Compiles every kernel over the vocabulary that the includer chose, into the table KERNEL_TABLE. */
#include "cpu/kernels/dot.h"
#include "cpu/kernels/evaluate.h"
#if REAL_BITS == 32
#include "cpu/kernels/quads.h"
#endif
#ifndef SCALAR
#include "cpu/kernels/sweep.h"
#endif

static void tile_real(struct tile *tile)
{
    tile_of_format(tile_real, FORMAT_REAL, tile);
}
static void dot_real(struct tile *tile)
{
    dot_of_format(FORMAT_REAL, tile);
}

/* Without vectors, widening is too dear to repeat for each tile: such weights are converted as they are
 * packed. */
#if REAL_BITS == 32 && !defined(SCALAR)
#define WIDENS
#include "cpu/kernels/integer.h"
#include "cpu/kernels/widening.h"

static void tile_f16(struct tile *tile)
{
    tile_of_format(tile_f16, FORMAT_F16, tile);
}
static void tile_bf16(struct tile *tile)
{
    tile_of_format(tile_bf16, FORMAT_BF16, tile);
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

#ifdef SCALAR
/* Here a multiply-add rounds twice, as fusing it may take a call to libm. */
static void tile_fused(struct tile *tile)
{
    for (ptrdiff_t i = 0; i < tile->rows; i++)
        for (ptrdiff_t j = 0; j < tile->columns; j++) {
            real run = 0, *const total = (real *)tile->sums + i * TILE_COLUMNS + j;
            for (ptrdiff_t p = 0; p < tile->depth; p++)
                run = v_fma(((const real *)tile->a)[i * STAGED_PITCH + p],
                            ((const real *)(tile->b + p * tile->b_pitch))[j], run);
            *total = (tile->first ? 0 : *total) + run;
        }
}
#else
#define tile_fused tile_real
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
    .widening = {widening_tile, widening_dot, WIDENING_ROWS, QUANTISED_DOT_ROWS, NULL},
    .integer = INTEGER_KERNELS,
#endif
#ifndef SCALAR
    .sweep = sweep,
#endif
#if REAL_BITS == 32
    .gather = gather,
    .expand = expand,
#endif
    .fused_tile = tile_fused,
    .load = load,
    .evaluate = evaluate,
};
