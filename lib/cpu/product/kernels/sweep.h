/* A single row of a against weights that are contiguous in n. It takes four distant rows of b at a time, each
 * from end to end and then the one below it, so the memory sees four long streams.
 *
 * Parameters: a vocabulary with vectors. */
#include "cpu/elements/storage.h"
#include "cpu/product/kernels/contract.h"

enum { SWEEP_ROWS = 4 };

VECTOR_FN void sweep_step(enum storage storage, int rows, real *sums, const vec a[SWEEP_ROWS], const char *b,
                          ptrdiff_t pitch, int count)
{
    vec sum = a[0] * load_as(storage, b, count);
    UNROLL
    for (int p = 1; p < rows; p++)
        sum = v_multiply_add(a[p], load_as(storage, b + p * pitch, count), sum);
    v_store(sums, v_load(sums) + sum);
}

VECTOR_FN void sweep_rows(enum storage storage, int rows, const struct tile *tile, ptrdiff_t first,
                          ptrdiff_t apart)
{
    const ptrdiff_t size = stored_size(storage), tail = tile->columns % LANES, whole = tile->columns - tail;
    const char *const b = tile->b + first * tile->b_pitch;
    real *const sums = (real *)tile->sums;
    vec a[SWEEP_ROWS];
    UNROLL
    for (int p = 0; p < rows; p++)
        a[p] = v_set(((const real *)tile->a)[first + p * apart]);
    for (ptrdiff_t at = 0; at < whole; at += LANES)
        sweep_step(storage, rows, sums + at, a, b + at * size, apart * tile->b_pitch, LANES);
    if (tail != 0)
        sweep_step(storage, rows, sums + whole, a, b + whole * size, apart * tile->b_pitch, (int)tail);
}

VECTOR_FN void sweep_of_storage(enum storage storage, const struct tile *callers)
{
    const struct tile tile = *callers; /* which the stores cannot alias */
    const ptrdiff_t apart = tile.depth / SWEEP_ROWS;
    for (ptrdiff_t at = 0; tile.first && at < tile.columns; at += LANES)
        v_store((real *)tile.sums + at, v_set(0));
    for (ptrdiff_t row = 0; row < apart; row++)
        sweep_rows(storage, SWEEP_ROWS, &tile, row, apart);
    for (ptrdiff_t row = apart * SWEEP_ROWS; row < tile.depth; row++)
        sweep_rows(storage, 1, &tile, row, 0);
}
