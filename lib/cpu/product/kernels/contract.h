/* Contract: the kernels of products.
 *
 * A tile is the few rows by tile_columns of sums that one call of a kernel computes. A panel is the columns
 * of b that a tile needs. Rows of a are always staged: copied to scratch memory, contiguous in k. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CONTRACT_H
#define OPS_CPU_PRODUCT_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"

/* A tile kernel sums k in runs of at most this length, each from zero. OPS_REPRODUCIBLE promises this length,
 * so it is not for tuning. */
enum { RUN = 256 };
_Static_assert(RUN % LONGEST_BLOCK == 0, "a run never cuts a block");

/* The pitch of staged rows of a, in reals. The excess over RUN spreads them over the cache's sets. */
enum { STAGED_PITCH = RUN + 16 };

/* A dot kernel takes these many columns of b side by side. */
enum { DOT_COLUMNS = 4 };

/* A matrix unit's tile has at most these rows, and takes k in steps of this length. */
enum { MATRIX_ROWS = 32, MATRIX_DEPTH = 32 };

/* Rows of memory that will be needed next, for a kernel to prefetch as it computes. Each step of k takes one
 * cache line from each of several rows, because memory serves several streams faster than one. */
struct prefetch_range {
    uintptr_t at, row_end;
    uintptr_t row_bytes, pitch;
    uintptr_t streams, spread; /* 0, 1, 2 or 4, this far apart */
    uintptr_t advance;         /* at each step: a cache line, or less if there are steps to spare */
    int steps;                 /* that are left; with none, the rest means nothing */
};

/* Which four columns of b a single row takes together. Short neighbours would be short streams for the
 * memory; one column from each quarter of the panel, and then the one after it, makes four long ones. */
enum column_order { AS_FOR_MANY_ROWS, BY_NEIGHBOURS, BY_QUARTERS };

/* sums (+)= a b, over one run of k. */
struct tile {
    const char *a, *b;
    ptrdiff_t a_pitch, b_pitch;
    char *sums; /* reals, with a pitch of tile_columns */
    int rows, columns, depth;
    bool first;                     /* the sums start here */
    struct prefetch_range prefetch; /* the kernel advances it */

    /* Only for a dot kernel on one row. */
    enum column_order order;
    int lead; /* how far along each column it prefetches, in place of the range; 0 for not at all */

    /* Only for a matrix unit. */
    int configured_rows;       /* the height that it was last set up for; 0 at first */
    struct prefetch_range out; /* where these sums will be stored */
};

typedef void tile_kernel(struct tile *tile);

/* Turns staged rows of reals into what an integer kernel takes, in place. */
typedef void quantise_kernel(char *rows, ptrdiff_t pitch, int count, int depth);

/* Kernels that are tuned for one type of quantised weights. */
struct quantised_kernels {
    tile_kernel *tile; /* on a panel of codes */
    tile_kernel *dot;  /* on weights where they lie, contiguous in k */
    int tile_rows, dot_rows;
    int tile_step, dot_step;   /* how much of k they take for each step of prefetching */
    quantise_kernel *quantise; /* NULL if they take a in reals */
};

/* A tuned type has panels of codes. For each block of k, such a panel has a row of f16 scales (OPS_I8 has
 * none), and then rows of 32-bit words: word i of a column is bytes 4 i to 4 i + 3 of its codes. The pitch is
 * that of the words, in whole vectors. OPS_I8 may end inside a word, which is filled with zeros. */
struct tuned_type {
    copy_kernel *gather; /* from weights where they lie to a panel of codes */
    copy_kernel *expand; /* from that to reals, at the same pitch */
    struct quantised_kernels widening;
};

/* For OPS_FAST_MATH, by dtype. Only a tuned type can have them. */
struct integer_kernels {
    const struct quantised_kernels *of[DTYPE_LIMIT];
};

/* For bf16 in pairs. */
struct pair_kernels {
    tile_kernel *widening_tile; /* STORED_PAIRS */
    tile_kernel *tile, *dot;    /* STORED_BOTH_PAIRS */
    copy_kernel *load;          /* to rows of pairs, half as many; an odd row is paired with zeros */
};

/* As the tile of pair_kernels, but with any a_pitch, and a staged with zeros to a whole step. Sums go on from
 * one run to the next as if there were no break. A thread that has used the unit releases it. */
struct matrix_kernels {
    tile_kernel *tile;
    void (*release)(void);
};

/* A slot that is NULL is done without: such weights are copied to a panel of reals. Sets without vectors have
 * only STORED_REAL, no sweep and no tuned types. */
struct product_kernels {
    int tile_rows, tile_columns, dot_rows;

    /* b is contiguous in n, and b_pitch steps through k. At most tile_rows by tile_columns; b is read in
     * whole vectors. a_pitch is STAGED_PITCH. */
    tile_kernel *tile[PLAIN_STORAGES];

    /* As tile[STORED_REAL], but each multiply-add is certain to round only once. */
    tile_kernel *fused_tile;

    /* As tile, but one row by any number of columns. */
    tile_kernel *sweep[PLAIN_STORAGES];

    /* b is contiguous in k, and b_pitch steps through n. At most dot_rows by tile_columns. */
    tile_kernel *dot[PLAIN_STORAGES];

    /* From any type with blocks, which are the view's rows, to a panel of reals. */
    copy_kernel *decode;

    const struct tuned_type *tuned[DTYPE_LIMIT];
};

#endif
