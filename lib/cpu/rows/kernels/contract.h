/* Contract: the kernels of rows. They sum in the order of OPS_REPRODUCIBLE, with or without the flag. */
#ifndef OPS_CPU_ROWS_KERNELS_CONTRACT_H
#define OPS_CPU_ROWS_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"

/* The values of top k are in a patch's in[ROW_VALUES]. */
enum { ROW_VALUES = 1 };

/* Setting out on a row costs more than transposing one of this length. */
enum { SHORT_ROW = 64 };

/* The patch has whole rows. */
typedef void row_kernel(const struct rows *rows, const struct patch *patch);

/* Computes results `first` to `end` - 1, which are counted over the kept axes, from the innermost out. */
typedef void reduce_kernel(const struct rows *rows, int64_t first, int64_t end);

struct rows_kernels {
    row_kernel *softmax, *norm, *top_k, *rope;

    /* Any of the first three, with a lane for each row. Rows may be this long, or half that for log softmax;
     * gamma and beta must be the same for all. NULL and 0 without vectors. */
    row_kernel *across;
    int longest_across;

    /* Vectors lie along the terms of one result, or across the results on the first kept axis. */
    reduce_kernel *reduce_along, *reduce_across;
    /* The second, for one reduced axis of up to SHORT_ROW terms that lie together. NULL without vectors. */
    reduce_kernel *reduce_abreast;

    /* One result, in parts. All but the last have the same number of runs, a power of two. Each part leaves a
     * real at its number in `totals`. */
    void (*reduce_part)(const struct rows *rows, int64_t result, void *totals, int part, int64_t part_terms);
    void (*join_parts)(const struct rows *rows, int64_t result, const void *totals, int parts);
};

static inline int64_t term_count(const struct rows *rows)
{
    return size_of_axes(&rows->map, COLUMN, rows->reduced_axes);
}

#endif
