/* What a kernel set offers. Kernels know nothing of threads, allocation or errors. Pitches and steps are in
 * bytes. A "real" is the type computed in: float or double. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CONTRACT_H
#define OPS_CPU_PRODUCT_KERNELS_CONTRACT_H

#include "dispatch/core/problem.h"

enum { CACHE_LINE = 64, DOT_COLUMNS = 4 };

/* A tile kernel sums k in runs of at most this length, each from zero. OPS_REPRODUCIBLE promises
 * this length, so it is not for tuning. */
enum { RUN = 256 };

/* The pitch of staged rows of a, in reals. The excess over RUN spreads them over the cache's sets. */
enum { STAGED_PITCH = RUN + 16 };

/* A matrix unit's tile has at most these rows, and takes k in steps of this length. */
enum { MATRIX_ROWS = 32, MATRIX_DEPTH = 32 };

/* A matrix in any type, on any strides. */
struct view {
    char *data;
    int32_t dtype;
    ptrdiff_t row_step, column_step;
};

static inline struct view view_at(struct view block, ptrdiff_t row, ptrdiff_t column)
{
    block.data += row * block.row_step + column * block.column_step;
    return block;
}

/* Rows of memory that will be needed next, for a kernel to prefetch as it computes. Each step of k takes one
 * cache line from each of several rows, because memory serves several streams faster than one. */
struct ahead {
    uintptr_t at, row_end;
    uintptr_t row_bytes, pitch;
    uintptr_t streams, spread; /* 0, 1, 2 or 4, this far apart */
    uintptr_t advance;         /* at each step: a cache line, or less if there are steps to spare */
};

struct errand {
    struct ahead ahead;
    int steps; /* of the kernel, that it takes; 0 for no errand */
};

/* Which four columns of b a single row takes together. Short neighbours would be short streams for the
 * memory; one column from each quarter of the panel, and then the one after it, makes four long ones. */
enum column_order { AS_FOR_MANY_ROWS, BY_NEIGHBOURS, BY_QUARTERS };

/* sums (+)= a b, over one stretch of k. */
struct tile {
    const char *a; /* staged: rows of reals, contiguous in k */
    const char *b;
    ptrdiff_t a_pitch, b_pitch;
    char *sums; /* reals, with a pitch of tile_columns */
    int rows, columns, depth;
    int32_t b_dtype;
    bool first; /* the sums start here */
    struct ahead ahead;
    int prefetch_steps; /* until all that is ahead has been asked for */

    /* Only for a dot kernel on one row. */
    enum column_order order;
    int lead; /* how far along each column it prefetches, in place of `ahead`; 0 for not at all */

    /* Only for a matrix unit. */
    int configured_rows; /* the height that it was last set up for; 0 at first */
    struct errand out;   /* where these sums will be stored */
};

/* How a kernel finds b's elements. A pair is two bf16 that are neighbours in k, in 32 bits. */
enum storage {
    STORED_REAL,
    STORED_F16,
    STORED_BF16,
    STORED_PAIRS,      /* widened, for a in reals */
    STORED_BOTH_PAIRS, /* a is staged in pairs too, for a dot-product instruction */
    STORAGE_COUNT
};

/* out = program(in...) over rows by columns. With sums, x0 is alpha * sums + beta * in[0]. */
struct patch {
    ptrdiff_t rows, columns;
    const struct program *program; /* NULL: x0 */
    const char *sums;              /* with a pitch of tile_columns */
    double alpha, beta;
    bool streaming; /* out is too large for the caches to be worth filling */
    int count;
    struct view out, in[MAX_INPUTS];
};

/* The height of the next tile. The last two share evenly: a very low one would have too few sums in flight.
 */
static inline int next_height(int rows_left, int most)
{
    return rows_left <= most ? rows_left : rows_left < 2 * most ? (rows_left + 1) / 2 : most;
}

typedef void tile_kernel(struct tile *tile);

/* A panel of quads is how kernels like quantised weights. For each block of k it has a row of f16 scales
 * (OPS_I8 has none), and then rows of 32-bit words: word i of a column is bytes 4 i to 4 i + 3 of its codes.
 * The pitch is that of the words, in whole vectors. OPS_I8 may end inside a block, with its last word filled
 * with zeros. */
struct quantised_kernels {
    tile_kernel *tile; /* on a panel of quads */
    tile_kernel *dot;  /* on weights where they lie, contiguous in k */
    int tile_rows, dot_rows;
    /* Turns staged rows of reals into what these kernels take, in place. NULL if they take reals. */
    void (*quantise)(char *rows, ptrdiff_t pitch, int count, int depth, int32_t b_dtype);
};

/* As tile[STORED_BOTH_PAIRS], but with any a_pitch, and a staged with zeros to a whole step. Sums go on from
 * one stretch to the next as if there were no break. A thread that has used the unit releases it. */
struct matrix_kernels {
    tile_kernel *tile;
    void (*release)(void);
};

struct kernels {
    int real_size, lanes, tile_rows, tile_columns, dot_rows;
    bool slow_pairs;      /* this processor multiplies pairs more slowly than it widens and multiplies them */
    bool follows_streams; /* its own prefetcher reads a long stream faster without hints than with them */

    /* b is contiguous in n, and b_pitch steps through k. At most tile_rows by tile_columns; b is read in
     * whole vectors. a_pitch is STAGED_PITCH. */
    tile_kernel *tile[STORAGE_COUNT];

    /* b is contiguous in k, and b_pitch steps through n. At most dot_rows by tile_columns. */
    tile_kernel *dot[STORAGE_COUNT];

    /* As tile[] for the format of b_dtype, but one row by any number of columns, added to one row of sums.
     * NULL without vectors. */
    tile_kernel *sweep;

    /* As tile[STORED_REAL], but each multiply-add is certain to round only once. */
    tile_kernel *fused_tile;

    const struct matrix_kernels *matrix; /* NULL without a matrix unit */

    /* Sets without vectors have neither of these, and expand each panel. */
    struct quantised_kernels widening, integer;

    /* From quantised weights, whose rows are blocks if they have those, to a panel of quads; from that to
     * reals. */
    void (*gather)(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns);
    void (*expand)(char *to, const char *panel, ptrdiff_t pitch, int32_t dtype, int depth);

    /* Converts a block to rows of reals. Writes whole vectors, so up to lanes - 1 reals past the last row. */
    void (*load)(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns);

    /* The same from a block of bf16 to rows of pairs, half as many. An odd row is paired with zeros. */
    void (*load_pairs)(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns);

    void (*evaluate)(const struct patch *patch);
};

#endif
