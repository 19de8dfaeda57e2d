/* Compiles every kernel over the vocabulary that the includer chose, into the table KERNEL_TABLE. */
#include "cpu/elements/evaluate.h"
#include "cpu/product/kernels/dot.h"
#if REAL_BITS == 32
#include "cpu/product/kernels/quads.h"
#endif
#ifndef SCALAR
#include "cpu/product/kernels/sweep.h"
#endif

static void tile_real(struct tile *tile)
{
    tile_of_storage(tile_real, STORED_REAL, tile);
}
static void dot_real(struct tile *tile)
{
    dot_of_storage(STORED_REAL, tile);
}

/* Without vectors, widening is too dear to repeat for each tile: such weights are converted as they are
 * packed. */
#if REAL_BITS == 32 && !defined(SCALAR)
#define WIDENS
#include "cpu/product/kernels/integer.h"
#include "cpu/product/kernels/widening.h"

static void tile_f16(struct tile *tile)
{
    tile_of_storage(tile_f16, STORED_F16, tile);
}
static void tile_bf16(struct tile *tile)
{
    tile_of_storage(tile_bf16, STORED_BF16, tile);
}
static void dot_f16(struct tile *tile)
{
    dot_of_storage(STORED_F16, tile);
}
static void dot_bf16(struct tile *tile)
{
    dot_of_storage(STORED_BF16, tile);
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
    .tile[STORED_REAL] = tile_real,
    .dot[STORED_REAL] = dot_real,
#ifdef WIDENS
    .tile[STORED_F16] = tile_f16,
    .tile[STORED_BF16] = tile_bf16,
    .dot[STORED_F16] = dot_f16,
    .dot[STORED_BF16] = dot_bf16,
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
