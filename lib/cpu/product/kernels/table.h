/* Compiles the kernels of products, into the table product_kernels.
 *
 * Parameters: a vocabulary; and for f32 with vectors, INTEGER_TABLE. */
#include "cpu/product/kernels/dot.h"
#include "cpu/product/kernels/tile.h"

static void tile_real(struct tile *tile)
{
    tile_of_storage(tile_real, STORED_REAL, tile);
}

static void dot_real(struct tile *tile)
{
    dot_of_storage(STORED_REAL, tile);
}

#if REAL_BITS == 32 && defined(SCALAR)
#include "cpu/product/kernels/decode.h"
#endif

#ifdef SCALAR
/* Here v_multiply_add rounds twice, as fusing it may take a call to libm. */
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
#include "cpu/product/kernels/sweep.h"

static void sweep_real(struct tile *tile)
{
    sweep_of_storage(STORED_REAL, tile);
}
#endif

/* Without vectors, widening is too dear to repeat for each tile, so it is left to the copy of a panel. */
#if REAL_BITS == 32 && !defined(SCALAR)
#define WIDENS
#include "cpu/product/kernels/integer.h"
#include "cpu/product/kernels/widening.h"
#include "cpu/product/kernels/widening_strips.h"

#ifdef HAVE_CONV
#include "cpu/product/kernels/addressed.h"
#endif

#define TUNED_SLOT(dtype, name, ...) [dtype] = IS_BUILT(dtype) ? &tuned_##name : NULL,
#define IN_STRIPS_SLOT(dtype, name, ...) [dtype] = IN_STRIPS(dtype) ? &in_strips_##name : NULL,

#define DEFINE_16_BIT_KERNELS(name, storage)         \
    static void tile_##name(struct tile *tile)       \
    {                                                \
        tile_of_storage(tile_##name, storage, tile); \
    }                                                \
    static void dot_##name(struct tile *tile)        \
    {                                                \
        dot_of_storage(storage, tile);               \
    }                                                \
    static void sweep_##name(struct tile *tile)      \
    {                                                \
        sweep_of_storage(storage, tile);             \
    }
DEFINE_16_BIT_KERNELS(f16, STORED_F16)
DEFINE_16_BIT_KERNELS(bf16, STORED_BF16)
#endif

static const struct product_kernels product_kernels = {
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .dot_rows = DOT_ROWS,
    .tile[STORED_REAL] = tile_real,
    .dot[STORED_REAL] = dot_real,
#if REAL_BITS == 32 && defined(SCALAR)
    .decode = decode,
#endif
#ifdef SCALAR
    .fused_tile = tile_fused,
#else
    .fused_tile = tile_real,
    .sweep[STORED_REAL] = sweep_real,
#endif
#if defined(WIDENS) && defined(HAVE_CONV)
    .addressed_tile = tile_addressed,
#endif
#ifdef WIDENS
    .tile[STORED_F16] = tile_f16,
    .dot[STORED_F16] = dot_f16,
    .sweep[STORED_F16] = sweep_f16,
    .tile[STORED_BF16] = tile_bf16,
    .dot[STORED_BF16] = dot_bf16,
    .sweep[STORED_BF16] = sweep_bf16,
    .tuned = {EACH_TUNED_TYPE(TUNED_SLOT)},
    .in_strips = {EACH_BLOCK_TYPE(IN_STRIPS_SLOT)},
#endif
};
