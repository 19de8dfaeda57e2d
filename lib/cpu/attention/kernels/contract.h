/* Contract: the kernels of attention.
 *
 * A row is one query of one head. What it has made of some keys is a summary: their highest score, the sum of
 * their weights relative to that score, and the weighted sum of their values. Kernels summarise one part of
 * the keys at a time, and merge summaries, as ops_reproducible(7) describes. */
#ifndef OPS_CPU_ATTENTION_KERNELS_CONTRACT_H
#define OPS_CPU_ATTENTION_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"
#include "dispatch/core/order.h"

enum { MOST_TILE_ROWS = 6 };

/* A summary is reals: these two, and from SUMMARY_HEADER bytes on the values, in whole vectors. */
enum { SUMMARY_HIGHEST, SUMMARY_WEIGHT, SUMMARY_HEADER = CACHE_LINE };

/* In reals. A row of scores has room for a vector that starts at its last key. */
enum { SCORE_PITCH = KEY_PART + 16 };

/* Keys, counted from the start of their part. */
struct key_range {
    int first, end;
};

struct key_part {
    const struct attention *attention;
    struct view keys, values; /* from the start of the part */
    struct key_range seen;    /* not empty; no other key is read */
    bool has_next;            /* the keys of the next part are worth prefetching */

    /* NULL, or KEY_PART keys of `size` reals, and as many values of value_size rounded up to whole panels. */
    char *staged_keys, *staged_values;
    bool zeros_hide_values; /* they are known to be finite, so a weight of 0 is as good as not seeing */
};

/* Which rows of a part are prefetched side by side: one from each quarter, or neighbours. */
enum fetch_order { FETCH_NOTHING, FETCH_QUARTERS, FETCH_NEIGHBOURS };

/* Rows that go through a part together. Neither end of their ranges falls from one row to the next. */
struct query_tile {
    int rows;
    enum fetch_order fetches; /* the first tile of a part fetches what follows */
    struct key_range seen[MOST_TILE_ROWS];
    char *bias[MOST_TILE_ROWS]; /* at the start of the part, or NULL */
    const char *queries;        /* reals */
    char *summaries;            /* the result */
    ptrdiff_t query_pitch, summary_pitch;

    /* Scratch memory: SCORE_PITCH reals for each row, and piece_bytes. */
    char *scores, *piece;
};

struct attention_kernels {
    int tile_rows, panel_columns, piece_bytes;
    void (*stage)(struct key_part *part, bool rows_differ); /* in the keys that they see */
    void (*summarise)(const struct key_part *part, const struct query_tile *tile);

    /* A total is the summary of a sink, one element, and then of each part in order. `size` is the values'.
     */
    void (*start)(char *total, const struct view *sink, int size);
    void (*merge)(char *total, const char *summary, int size);
    void (*finish)(const struct view *out, char *total, int size);
};

#endif
