/* A tally takes terms a part at a time, and sums them in the order of OPS_REPRODUCIBLE: in lanes within a
 * run, and the runs pairwise. It finds extremes the same way.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#ifndef OPS_CPU_ROWS_KERNELS_TALLY_H
#define OPS_CPU_ROWS_KERNELS_TALLY_H

#include "cpu/rows/kernels/parts.h"

#include <math.h>

/* A term is x - shift; the square of x - shift - mean; or x * sign, so that a minimum is a maximum too. */
enum tally_kind { TALLY_SUM, TALLY_SQUARES, TALLY_LARGEST };

struct terms {
    enum tally_kind kind;
    bool fused;
    real shift, mean, sign;
};

enum { TALLY_VECTORS = SUM_LANES / LANES };

/* Pairwise addition is counting in binary: there is a total for each bit that is set in the count of runs. */
enum { TALLY_LEVELS = 64 - __builtin_ctz(SUM_RUN) };

struct tally {
    vec lane[TALLY_VECTORS];
    int in_run, depth;
    int64_t runs;
    real total[TALLY_LEVELS];
};

VECTOR_FN vec tally_of_nothing(enum tally_kind kind)
{
    return v_set(kind == TALLY_LARGEST ? (real)-INFINITY : 0);
}

VECTOR_FN vec join_totals(enum tally_kind kind, vec a, vec b)
{
    if (kind == TALLY_LARGEST)
        return math_max(b, a);
    return a + b;
}

VECTOR_FN vec take_term(enum tally_kind kind, const struct terms *terms, vec total, vec x)
{
    if (kind != TALLY_SQUARES)
        return join_totals(kind, total, kind == TALLY_SUM ? x - v_set(terms->shift) : x * v_set(terms->sign));
    const vec centred = x - v_set(terms->shift) - v_set(terms->mean);
    return multiply_add_if(terms->fused, centred, centred, total);
}

VECTOR_FN void open_tally(struct tally *tally)
{
    tally->in_run = tally->depth = 0;
    tally->runs = 0;
}

/* Adds a run's total to those that wait. */
VECTOR_FN void tally_run(struct tally *tally, enum tally_kind kind, real total)
{
    for (int64_t carry = tally->runs++; carry & 1; carry >>= 1)
        total = v_first(join_totals(kind, v_set(tally->total[--tally->depth]), v_set(total)));
    tally->total[tally->depth++] = total;
}

/* Joins the last run's total with all that wait. */
VECTOR_FN real close_tally(struct tally *tally, enum tally_kind kind, real total)
{
    while (tally->depth > 0)
        total = v_first(join_totals(kind, v_set(tally->total[--tally->depth]), v_set(total)));
    return total;
}

/* Without vectors, the lanes are too many for registers, and their loops too long to unroll. */
#ifdef SCALAR
#define UNROLL_LANES
#else
#define UNROLL_LANES UNROLL
#endif

VECTOR_FN real fold_tally(enum tally_kind kind, vec lane[TALLY_VECTORS])
{
    UNROLL_LANES
    for (int step = 1; step <= __builtin_ctz(TALLY_VECTORS); step++) {
        const int half = TALLY_VECTORS >> step;
        UNROLL_LANES
        for (int i = 0; i < half; i++)
            lane[i] = join_totals(kind, lane[i], lane[i + half]);
    }
    if (kind != TALLY_LARGEST)
        return v_fold(lane[0]);
    return v_all(v_equal(lane[0], lane[0])) ? v_largest(lane[0]) : (real)NAN;
}

VECTOR_FN void copy_tally(vec to[TALLY_VECTORS], const vec from[TALLY_VECTORS])
{
    UNROLL_LANES
    for (int i = 0; i < TALLY_VECTORS; i++)
        to[i] = from[i];
}

/* Fewer terms than there are lanes. */
VECTOR_FN void tally_rest(enum tally_kind kind, vec *lane, const struct terms *terms, const real *x,
                          int count)
{
    static const real number[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (; count > 0; count -= LANES, x += LANES, lane++) {
        const vec taken = take_term(kind, terms, *lane, load_reals(x, smaller(LANES, count)));
        *lane = v_select(v_less(v_load(number), v_set((real)count)), taken, *lane);
    }
}

VECTOR_FN real tally_of_kind(enum tally_kind kind, struct tally *tally, struct terms terms, const real *x,
                             int count, bool last)
{
    vec lane[TALLY_VECTORS];
    UNROLL_LANES
    for (int i = 0; i < TALLY_VECTORS; i++)
        lane[i] = tally_of_nothing(kind);
    if (tally->in_run > 0)
        copy_tally(lane, tally->lane);
    tally->in_run += count;
    for (; count >= SUM_LANES; count -= SUM_LANES, x += SUM_LANES) {
        UNROLL_LANES
        for (ptrdiff_t i = 0; i < TALLY_VECTORS; i++)
            lane[i] = take_term(kind, &terms, lane[i], v_load(x + i * LANES));
    }
    copy_tally(tally->lane, lane);
    if (count > 0) {
        tally_rest(kind, tally->lane, &terms, x, count);
        copy_tally(lane, tally->lane);
    }
    if (!last && tally->in_run < SUM_RUN)
        return 0;
    const real total = fold_tally(kind, lane);
    if (last)
        return close_tally(tally, kind, total);
    tally_run(tally, kind, total);
    tally->in_run = 0;
    return 0;
}

/* Every part has PART terms but the last, which returns the total. */
static real tally_part(struct tally *tally, const struct terms *terms, const real *x, int count, bool last)
{
    if (terms->kind == TALLY_SUM)
        return tally_of_kind(TALLY_SUM, tally, *terms, x, count, last);
    if (terms->kind == TALLY_SQUARES)
        return tally_of_kind(TALLY_SQUARES, tally, *terms, x, count, last);
    return tally_of_kind(TALLY_LARGEST, tally, *terms, x, count, last);
}

VECTOR_FN real tally_row(const struct terms *terms, const struct view *row, ptrdiff_t length,
                         real buffer[PART])
{
    struct tally tally;
    real total = 0;
    open_tally(&tally);
    for (ptrdiff_t at = 0; at < length; at += PART) {
        const int count = part_length(length, at);
        total = tally_part(&tally, terms, read_part(row, at, count, buffer), count, at + count == length);
    }
    return total;
}

#endif
