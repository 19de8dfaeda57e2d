/* Contract: the kernels of products.
 *
 * A tile is the few rows by tile_columns of sums that one call of a kernel computes. A panel is the columns
 * of b that a tile needs. Rows of a are always staged: copied to scratch memory, contiguous in k, or else
 * listed there by address. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CONTRACT_H
#define OPS_CPU_PRODUCT_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"

/* A tile kernel sums k in runs of at most this length, each from zero. OPS_REPRODUCIBLE promises this length,
 * so it is not for tuning. */
enum { RUN = 256 };
_Static_assert(RUN % LONGEST_BLOCK == 0, "a run never cuts a block");

/* The pitch of staged rows of a, in reals. The excess over RUN spreads them over the cache's sets. */
enum { STAGED_PITCH = RUN + 16 };

/* One run of a row that lies in pieces. All rows have the same lengths, and only a run's first and last piece
 * may be shorter than this. */
enum { SHORTEST_PIECE = 16, MOST_PIECES = RUN / SHORTEST_PIECE + 1 };
struct addressed_row {
    uint32_t skippable; /* bit i: piece i is zeros, which need not be multiplied */
    uint16_t length[MOST_PIECES];
    const char *piece[MOST_PIECES];
};

/* out = sums + bias + residual, between two bounds. All are f32, in whole vectors, and the terms may be NULL.
 */
struct ending {
    char *out;
    const char *bias, *residual;
    ptrdiff_t out_step, residual_step;
    float low, high;
};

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

/* What kernels know of a block format; see formats.h. */
struct format {
    uint8_t groups, bytes; /* of a block */
    uint8_t bits, zero;
    bool has_minimum;
    uint8_t spans; /* of a group */
};

/* See strip.h. */
struct strip;
struct groups;
struct strip_decoder {
    const struct format *format;
    void (*decode)(struct strip *strip, const struct groups *groups);
};

/* sums (+)= a b, over one run of k. */
struct tile {
    const char *a, *b;
    ptrdiff_t a_pitch, b_pitch;
    char *sums; /* reals, with a pitch of tile_columns */
    int rows, columns, depth;
    bool first;                     /* the sums start here */
    struct prefetch_range prefetch; /* the kernel advances it */

    const struct strip_decoder *decoder; /* only for a kernel on strips */

    const struct ending
        *ending; /* only for the addressed kernel: where the last run goes, if not to the sums */

    /* Only for a dot kernel on one row. */
    enum column_order order;
    int lead; /* how far along each column, or a panel of codes, it prefetches in place of the range; 0 for
                 not at all */

    /* Only for a matrix unit. */
    int configured_rows;       /* the height that it was last set up for; 0 at first */
    struct prefetch_range out; /* where these sums will be stored */
};

typedef void tile_kernel(struct tile *tile);

/* Turns staged rows of reals into what an integer kernel takes, in place. */
typedef void quantise_kernel(char *rows, ptrdiff_t pitch, int count, int depth);

/* The kernels for one type of quantised weights. Only the first is sure to be there. */
struct quantised_kernels {
    tile_kernel *tile; /* on a panel of codes */
    tile_kernel *row;  /* the same for a single row */
    tile_kernel *dot;  /* on weights where they lie, contiguous in k */
    int tile_rows, dot_rows;
    int tile_step, dot_step;           /* how much of k they take for each step of prefetching */
    quantise_kernel *quantise_for_dot; /* NULL if it takes a in reals */
};

/* Sets with vectors read quantised weights from panels of codes. For each block of k, such a panel has a row
 * for each word of a block, and one of half the length for each of its other pairs of bytes, in their order.
 * The pitch is that of the words, in whole vectors. OPS_I8 has only words, the last filled with zeros. */
struct quantised_type {
    copy_kernel *gather;                 /* from weights where they lie to a panel of codes */
    copy_kernel *expand;                 /* from that to reals, at the same pitch */
    const struct strip_decoder *decoder; /* NULL for a tuned type */
    struct quantised_kernels widening;
};

/* For OPS_FAST_MATH. A quantised type is in one of the two lists, as it is in product_kernels. */
struct integer_kernels {
    quantise_kernel *quantise; /* for a panel of any type */
    const struct quantised_kernels *tuned[DTYPE_LIMIT], *in_strips[DTYPE_LIMIT];
};

/* From two rows, these stand in for the tiles of integer_kernels. */
struct two_row_kernels {
    tile_kernel *on_strips, *tuned[DTYPE_LIMIT];
};

/* For bf16 in pairs. */
struct pair_kernels {
    tile_kernel *widening_tile; /* STORED_PAIRS; without it, weights are not packed in pairs */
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
 * only STORED_REAL, no sweep and no panels of codes. */
struct product_kernels {
    int tile_rows, tile_columns, dot_rows;

    /* b is contiguous in n, and b_pitch steps through k. At most tile_rows by tile_columns; b is read in
     * whole vectors. a_pitch is STAGED_PITCH. */
    tile_kernel *tile[PLAIN_STORAGES];

    /* As tile[STORED_REAL], but each multiply-add is certain to round only once. */
    tile_kernel *fused_tile;

    /* As fused_tile, but on any number of addressed_rows, and b has no gaps. Only for f32, in a build with
     * convolutions. */
    tile_kernel *addressed_tile;

    /* As tile, but one row by any number of columns. */
    tile_kernel *sweep[PLAIN_STORAGES];

    /* b is contiguous in k, and b_pitch steps through n. At most dot_rows by tile_columns. */
    tile_kernel *dot[PLAIN_STORAGES];

    /* Without vectors: from blocks, which are the view's rows, to a panel of reals. */
    copy_kernel *decode;

    const struct quantised_type *tuned[DTYPE_LIMIT], *in_strips[DTYPE_LIMIT];
};

/* NULL without panels of codes. */
static inline const struct quantised_type *quantised_type_in(const struct product_kernels *kernels,
                                                             int32_t dtype)
{
    return kernels->tuned[dtype] ? kernels->tuned[dtype] : kernels->in_strips[dtype];
}

#endif
