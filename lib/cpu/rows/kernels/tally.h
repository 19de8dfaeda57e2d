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

VECTOR_FN real fold_tally(enum tally_kind kind, vec lane[TALLY_VECTORS])
{
    for (int half = TALLY_VECTORS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            lane[i] = join_totals(kind, lane[i], lane[i + half]);
    if (kind != TALLY_LARGEST)
        return v_fold(lane[0]);
    return v_all(v_equal(lane[0], lane[0])) ? v_largest(lane[0]) : (real)NAN;
}

/* With vectors, whole sets of lanes are taken in registers. Returns how many terms that is. */
VECTOR_FN int tally_in_registers(enum tally_kind kind, struct tally *tally, const struct terms *terms,
                                 const real *x, int count)
{
    vec lane[TALLY_VECTORS];
    int at = 0;
    UNROLL
    for (int i = 0; i < TALLY_VECTORS; i++)
        lane[i] = tally->in_run ? tally->lane[i] : tally_of_nothing(kind);
    for (; at + SUM_LANES <= count; at += SUM_LANES) {
        UNROLL
        for (int i = 0; i < TALLY_VECTORS; i++)
            lane[i] = take_term(kind, terms, lane[i], v_load(x + at + i * (ptrdiff_t)LANES));
    }
    UNROLL
    for (int i = 0; i < TALLY_VECTORS; i++)
        tally->lane[i] = lane[i];
    return at;
}

VECTOR_FN void tally_of_kind(enum tally_kind kind, struct tally *tally, struct terms terms, const real *x,
                             int count)
{
    static const real number[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int at = 0;
    if (LANES > 1)
        at = tally_in_registers(kind, tally, &terms, x, count);
    else
        for (int i = 0; i < TALLY_VECTORS && tally->in_run == 0; i++)
            tally->lane[i] = tally_of_nothing(kind);
    for (; at < count; at += LANES) {
        vec *const lane = &tally->lane[(unsigned)at / LANES % TALLY_VECTORS];
        const int lanes = smaller(LANES, count - at);
        const vec taken = take_term(kind, &terms, *lane, load_reals(x + at, lanes));
        *lane = LANES > 1 ? v_select(v_less(v_load(number), v_set((real)lanes)), taken, *lane) : taken;
    }
}

/* Every part but the last has PART terms. */
static void tally_part(struct tally *tally, const struct terms *terms, const real *x, int count)
{
    if (terms->kind == TALLY_SUM)
        tally_of_kind(TALLY_SUM, tally, *terms, x, count);
    else if (terms->kind == TALLY_SQUARES)
        tally_of_kind(TALLY_SQUARES, tally, *terms, x, count);
    else
        tally_of_kind(TALLY_LARGEST, tally, *terms, x, count);
    tally->in_run = (tally->in_run + count) & (SUM_RUN - 1);
    if (tally->in_run == 0)
        tally_run(tally, terms->kind, fold_tally(terms->kind, tally->lane));
}

static real close_tally(struct tally *tally, enum tally_kind kind)
{
    real total = tally->in_run ? fold_tally(kind, tally->lane) : v_first(tally_of_nothing(kind));
    while (tally->depth > 0)
        total = v_first(join_totals(kind, v_set(tally->total[--tally->depth]), v_set(total)));
    return total;
}

static real tally_row(const struct terms *terms, const struct view *row, ptrdiff_t length, real buffer[PART])
{
    struct tally tally;
    open_tally(&tally);
    for (ptrdiff_t at = 0; at < length; at += PART) {
        const int count = part_length(length, at);
        tally_part(&tally, terms, read_part(row, at, count, buffer), count);
    }
    return close_tally(&tally, terms->kind);
}

#endif
