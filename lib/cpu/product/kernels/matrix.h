/* The kernel for a matrix unit, on pairs of bf16. One instruction multiplies up to 16 rows of a by 16 columns
 * of b, over MATRIX_DEPTH of k. Four registers hold sums: in a row for a low tile, and in a square, which
 * loads less for each product, for a tall one.
 *
 * Parameters: a vocabulary with the M_ operations; and MATRIX_TABLE, the name of its table. */
#include "cpu/product/kernels/tile.h"

enum { SUM_0, SUM_1, SUM_2, SUM_3, A_UPPER, A_LOWER, B_EVEN, B_ODD };
enum { SUMS_PITCH = TILE_COLUMNS * REAL_SIZE, PAIR_ROWS = MATRIX_DEPTH / 2 };
_Static_assert(MATRIX_ROWS == 2 * LANES && MATRIX_DEPTH == 2 * LANES && TILE_VECTORS == 4,
               "registers are square");

static void configure_for(int rows)
{
    const uint8_t upper = (uint8_t)smaller(rows, LANES),
                  lower = (uint8_t)(rows > LANES ? rows - LANES : rows);
    m_configure((const uint8_t[]){[SUM_0] = upper,
                                  [SUM_1] = upper,
                                  [SUM_2] = lower,
                                  [SUM_3] = lower,
                                  [A_UPPER] = upper,
                                  [A_LOWER] = lower,
                                  [B_EVEN] = PAIR_ROWS,
                                  [B_ODD] = PAIR_ROWS});
}

/* The offset of a vector in a row of b. Past a narrow panel's end, its last vector repeats. */
VECTOR_FN ptrdiff_t vector_offset(const struct tile *tile, int vector)
{
    return smaller(vector * (int)VECTOR_SIZE, (int)(tile->b_pitch - VECTOR_SIZE));
}

/* A register loads all its rows, so the end of a panel is copied to where zeros follow it. */
static void copy_tail(char *to, const struct tile *tile)
{
    const ptrdiff_t size = (tile->depth % MATRIX_DEPTH + 1) / 2 * tile->b_pitch;
    const char *const from = tile->b + tile->depth / MATRIX_DEPTH * PAIR_ROWS * tile->b_pitch;
    for (ptrdiff_t at = 0; at < PAIR_ROWS * tile->b_pitch; at += VECTOR_SIZE)
        v_store(to + at, at < size ? v_load(from + at) : v_set(0));
}

/* What is prefetched beside the arithmetic. */
struct prefetches {
    struct prefetch_range b, out;
    int out_each; /* steps of out, for each quarter of a step of k */
};

VECTOR_FN void prefetch_quarter(struct prefetches *prefetches)
{
    for (int i = 0; i < PAIR_ROWS / 4 && prefetches->b.streams != 0; i++)
        prefetch_step(&prefetches->b);
    for (int i = 0; i < prefetches->out_each && prefetches->out.steps > 0; i++, prefetches->out.steps--)
        prefetch_step(&prefetches->out);
}

/* The last two sums are `second_two` bytes from the first two. */
VECTOR_FN void start_matrices(const char *sums, ptrdiff_t second_two, bool first)
{
    if (first) {
        M_CLEAR(SUM_0);
        M_CLEAR(SUM_1);
        M_CLEAR(SUM_2);
        M_CLEAR(SUM_3);
        return;
    }
    M_LOAD(SUM_0, sums, SUMS_PITCH);
    M_LOAD(SUM_1, sums + VECTOR_SIZE, SUMS_PITCH);
    M_LOAD(SUM_2, sums + second_two, SUMS_PITCH);
    M_LOAD(SUM_3, sums + second_two + VECTOR_SIZE, SUMS_PITCH);
}

VECTOR_FN void store_matrices(char *sums, ptrdiff_t second_two)
{
    M_STORE(sums, SUMS_PITCH, SUM_0);
    M_STORE(sums + VECTOR_SIZE, SUMS_PITCH, SUM_1);
    M_STORE(sums + second_two, SUMS_PITCH, SUM_2);
    M_STORE(sums + second_two + VECTOR_SIZE, SUMS_PITCH, SUM_3);
}

VECTOR_FN void multiply_row(const struct tile *tile, const char *tail, struct prefetches *prefetches)
{
    const ptrdiff_t pitch = tile->b_pitch;
    const char *a = tile->a, *b = tile->b;
    start_matrices(tile->sums, 2 * VECTOR_SIZE, tile->first);
    for (int left = tile->depth; left > 0; left -= MATRIX_DEPTH, a += VECTOR_SIZE, b += PAIR_ROWS * pitch) {
        b = left < MATRIX_DEPTH ? tail : b;
        M_LOAD(A_UPPER, a, tile->a_pitch);
        M_LOAD_ONCE(B_EVEN, b, pitch);
        M_DOT_PAIRS(SUM_0, A_UPPER, B_EVEN);
        prefetch_quarter(prefetches);
        M_LOAD_ONCE(B_ODD, b + vector_offset(tile, 1), pitch);
        M_DOT_PAIRS(SUM_1, A_UPPER, B_ODD);
        prefetch_quarter(prefetches);
        M_LOAD_ONCE(B_EVEN, b + vector_offset(tile, 2), pitch);
        M_DOT_PAIRS(SUM_2, A_UPPER, B_EVEN);
        prefetch_quarter(prefetches);
        M_LOAD_ONCE(B_ODD, b + vector_offset(tile, 3), pitch);
        M_DOT_PAIRS(SUM_3, A_UPPER, B_ODD);
        prefetch_quarter(prefetches);
    }
    store_matrices(tile->sums, 2 * VECTOR_SIZE);
}

VECTOR_FN void multiply_square(const struct tile *tile, const char *tail, struct prefetches *prefetches,
                               int vector)
{
    const ptrdiff_t pitch = tile->b_pitch, even = vector * VECTOR_SIZE, odd = vector_offset(tile, vector + 1);
    const char *a = tile->a, *b = tile->b;
    start_matrices(tile->sums + even, LANES * SUMS_PITCH, tile->first);
    for (int left = tile->depth; left > 0; left -= MATRIX_DEPTH, a += VECTOR_SIZE, b += PAIR_ROWS * pitch) {
        b = left < MATRIX_DEPTH ? tail : b;
        M_LOAD(A_UPPER, a, tile->a_pitch);
        M_LOAD_ONCE(B_EVEN, b + even, pitch);
        M_DOT_PAIRS(SUM_0, A_UPPER, B_EVEN);
        M_LOAD_ONCE(B_ODD, b + odd, pitch);
        M_DOT_PAIRS(SUM_1, A_UPPER, B_ODD);
        prefetch_quarter(prefetches);
        M_LOAD(A_LOWER, a + LANES * tile->a_pitch, tile->a_pitch);
        M_DOT_PAIRS(SUM_2, A_LOWER, B_EVEN);
        M_DOT_PAIRS(SUM_3, A_LOWER, B_ODD);
        prefetch_quarter(prefetches);
    }
    store_matrices(tile->sums + even, LANES * SUMS_PITCH);
}

static void matrix_tile(struct tile *callers)
{
    const struct tile tile = *callers;
    const int quarters = 4 * ((tile.depth + MATRIX_DEPTH - 1) / MATRIX_DEPTH);
    struct prefetches prefetches = {borrow_range(callers, tile.depth / 2), tile.out,
                                    (tile.out.steps + quarters - 1) / quarters};
    vec tail[PAIR_ROWS * TILE_VECTORS];
    if (tile.depth % MATRIX_DEPTH != 0)
        copy_tail((char *)tail, callers);
    if (tile.configured_rows != tile.rows)
        configure_for(callers->configured_rows = tile.rows);
    if (tile.rows <= LANES)
        multiply_row(&tile, (const char *)tail, &prefetches);
    else
        for (int vector = 0; vector * LANES < tile.columns; vector += 2)
            multiply_square(&tile, (const char *)tail, &prefetches, vector);
    return_range(callers, &prefetches.b);
}

static void release(void)
{
    m_release();
}

const struct matrix_kernels MATRIX_TABLE = {matrix_tile, release};
