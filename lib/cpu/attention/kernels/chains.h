/* The product of a few rows and one panel, for scores and for values alike. Every sum is one chain of
 * multiply-adds in order. Unlike a product's tile, it has any pitches, and can go on with an earlier chain.
 *
 * Parameters: a vocabulary. */
#ifndef OPS_CPU_ATTENTION_KERNELS_CHAINS_H
#define OPS_CPU_ATTENTION_KERNELS_CHAINS_H

#include "cpu/attention/kernels/lookahead.h"
#include "cpu/product/kernels/tile.h"

enum chain_mode {
    CHAIN_SET,      /* sums = a b */
    CHAIN_CONTINUE, /* the chains start from the sums */
    CHAIN_ADD       /* they start from 0, and are then added to the sums */
};

/* a is rows by depth, and b depth by columns. Those are read and written in whole vectors. */
struct chains {
    enum chain_mode mode;
    enum storage storage; /* of b */
    bool reproducible;
    int rows, depth, columns;
    const char *a, *b;
    char *sums;
    ptrdiff_t a_pitch, b_pitch, sums_pitch;
    struct lookahead ahead;
};

/* Hides where a pointer came from. Otherwise the compiler works out every address beforehand, in more
 * registers than there are. */
VECTOR_FN char *opaque(const char *pointer)
{
    __asm__("" : "+r"(pointer));
    return (char *)pointer;
}

VECTOR_FN void load_sums(int rows, int vectors, bool adding, vec sum[TILE_ROWS][TILE_VECTORS],
                         const char *from, ptrdiff_t pitch)
{
    UNROLL
    for (int i = 0; i < rows; i++, from += pitch) {
        from = opaque(from);
        UNROLL
        for (int j = 0; j < vectors; j++)
            if (adding)
                sum[i][j] += v_load(from + j * VECTOR_SIZE);
            else
                sum[i][j] = v_load(from + j * VECTOR_SIZE);
    }
}

VECTOR_FN void store_sums(int rows, int vectors, vec sum[TILE_ROWS][TILE_VECTORS], char *to, ptrdiff_t pitch)
{
    UNROLL
    for (int i = 0; i < rows; i++, to += pitch) {
        to = opaque(to);
        UNROLL
        for (int j = 0; j < vectors; j++)
            v_store(to + j * VECTOR_SIZE, sum[i][j]);
    }
}

/* Rows of a that one pointer reaches: x86 can add a pitch to it once or twice. */
enum { ROWS_IN_REACH = 3 };

/* Only the portable set has multiply-adds that are not fused. */
VECTOR_FN void chains_body(int rows, int vectors, enum storage storage, bool fused, struct chains *chains,
                           int column)
{
    vec sum[TILE_ROWS][TILE_VECTORS];
    tile_clear(rows, vectors, sum);
    if (chains->mode == CHAIN_CONTINUE)
        load_sums(rows, vectors, false, sum, chains->sums + column * REAL_SIZE, chains->sums_pitch);
    struct lookahead ahead = chains->ahead;
    const ptrdiff_t a_pitch = chains->a_pitch, b_pitch = chains->b_pitch;
    const char *a = chains->a, *const end = a + chains->depth * REAL_SIZE;
    for (ptrdiff_t at = column * stored_size(storage); a < end; a += REAL_SIZE, at += b_pitch) {
        look_ahead(&ahead, vectors * LANES * (int)stored_size(storage));
        vec row[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < vectors; j++)
            row[j] = load_as(storage, chains->b + at + j * stored_size(storage) * LANES, LANES);
        const char *const from[] = {a, rows > ROWS_IN_REACH ? opaque(a + ROWS_IN_REACH * a_pitch) : a};
        UNROLL
        for (int i = 0; i < rows; i++) {
            const vec element = v_set(*(const real *)(from[i / ROWS_IN_REACH] + i % ROWS_IN_REACH * a_pitch));
            UNROLL
            for (int j = 0; j < vectors; j++)
                sum[i][j] =
                    fused ? v_fma(element, row[j], sum[i][j]) : v_multiply_add(element, row[j], sum[i][j]);
        }
    }
    chains->ahead.at = ahead.at;
    chains->ahead.row_end = ahead.row_end;
    char *const sums = chains->sums + column * REAL_SIZE;
    if (chains->mode == CHAIN_ADD)
        load_sums(rows, vectors, true, sum, sums, chains->sums_pitch);
    store_sums(rows, vectors, sum, sums, chains->sums_pitch);
}

/* Heads come in multiples of this size, which is a whole panel where vectors are short. */
enum { USUAL_HEAD_STEP = 16 };

/* Two vectors get code of their own only where that is a common head size, or the end of one. */
VECTOR_FN void chains_of_storage(enum storage storage, bool fused, int vectors, struct chains *chains,
                                 int column)
{
    if (TILE_VECTORS == 1 || vectors == TILE_VECTORS ||
        (storage != STORED_REAL && TILE_COLUMNS == USUAL_HEAD_STEP))
        WITH_HEIGHT(chains->rows, TILE_ROWS, chains_body, TILE_VECTORS, storage, fused, chains, column);
    else if (LANES > 8 && vectors == 2)
        WITH_HEIGHT(chains->rows, TILE_ROWS, chains_body, 2, storage, fused, chains, column);
    else
        WITH_HEIGHT(chains->rows, TILE_ROWS, chains_body, 1, storage, fused, chains, column);
}

/* Without vectors, widening is too long to repeat for each shape. */
enum { WIDENS_IN_REGISTERS = REAL_BITS == 32 && LANES > 1 };

/* Whether kernels can read a view's rows where they lie. */
VECTOR_FN bool has_vector_rows(const struct view *view, int columns)
{
    return view->column_step == dtype_size(view->dtype) &&
           (view->dtype == REAL_DTYPE ? columns % LANES == 0
                                      : WIDENS_IN_REGISTERS && columns % USUAL_HEAD_STEP == 0);
}

/* Inlined in a loop, it would first work out the addresses of every shape. */
__attribute__((noinline)) static void chains_of_panel(struct chains *chains, int column, int vectors)
{
    if (WIDENS_IN_REGISTERS && chains->storage == STORED_F16)
        chains_of_storage(STORED_F16, true, vectors, chains, column);
    else if (WIDENS_IN_REGISTERS && chains->storage == STORED_BF16)
        chains_of_storage(STORED_BF16, true, vectors, chains, column);
    else if (LANES > 1 || (REAL_BITS == 32 && chains->reproducible))
        chains_of_storage(STORED_REAL, true, vectors, chains, column);
    else
        chains_of_storage(STORED_REAL, false, vectors, chains, column);
}

static void run_chains(struct chains *chains)
{
    for (int column = 0, vectors; column < chains->columns; column += vectors * LANES) {
        const int left = chains->columns - column;
        vectors = left > TILE_COLUMNS - LANES ? TILE_VECTORS : LANES > 8 && left > LANES ? 2 : 1;
        chains_of_panel(chains, column, vectors);
    }
}

/* What is neither staged nor read where it lies is copied a piece at a time: so many rows of a panel. */
enum { PIECE_DEPTH = KEY_RUN };
#define PANEL_PITCH (TILE_COLUMNS * REAL_SIZE)

#endif
