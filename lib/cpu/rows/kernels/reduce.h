/* Reductions. The evaluator turns the inputs into terms, unless they already are an array of them.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

/* The offset of the element with this number, counted from an axis outwards. */
static inline int64_t offset_by_number(const struct map *map, const struct operand *operand, int axis,
                                       int64_t number)
{
    int64_t offset = 0;
    for (; number != 0 && number >= map->shape[axis]; number /= map->shape[axis++])
        offset += number % map->shape[axis] * operand->stride[axis];
    return number == 0 ? offset : offset + number * operand->stride[axis];
}

/* Some terms: from one term of one result, rows along ROW by columns along an axis. */
struct term_patch {
    int64_t result, term;
    int axis, rows, columns;
};

static struct view view_of_terms(const struct rows *rows, const struct operand *operand,
                                 const struct term_patch *terms)
{
    const int64_t size = dtype_size(operand->dtype);
    const int64_t offset = offset_by_number(&rows->map, operand, COLUMN, terms->term) +
                           offset_by_number(&rows->map, operand, rows->reduced_axes, terms->result);
    return (struct view){operand->data + offset * size, operand->dtype,
                         (ptrdiff_t)(operand->stride[ROW] * size),
                         (ptrdiff_t)(operand->stride[terms->axis] * size)};
}

/* Returns where they are, which is `buffer` unless they may be left in place. It may write up to a vector
 * past their end. */
static const real *read_terms(const struct rows *rows, const struct term_patch *terms, bool may_leave,
                              real *buffer)
{
    const struct map *const map = &rows->map;
    const ptrdiff_t pitch = terms->columns * REAL_SIZE;
    if (!has_program(map)) {
        const struct view x = view_of_terms(rows, &map->in[0], terms);
        if (may_leave && has_real_rows(&x))
            return (const real *)x.data;
        load((char *)buffer, pitch, &x, terms->rows, terms->columns);
        return buffer;
    }
    struct patch patch;
    patch.rows = terms->rows;
    patch.columns = terms->columns;
    patch.program = &map->program;
    patch.sums = NULL;
    patch.streaming = false;
    patch.count = map->count;
    patch.out = (struct view){(char *)buffer, REAL_DTYPE, pitch, REAL_SIZE};
    for (int i = 0; i < map->count; i++)
        patch.in[i] = view_of_terms(rows, &map->in[i], terms);
    evaluate_in_chunks(&patch);
    return buffer;
}

static inline struct terms terms_of(const struct rows *rows)
{
    return (struct terms){.kind = rows->operation <= ROW_MEAN ? TALLY_SUM : TALLY_LARGEST,
                          .sign = rows->operation == ROW_MIN ? -1 : 1};
}

/* How many of these results are on one line of the first kept axis. */
static int neighbours(const struct rows *rows, int64_t first, int64_t end)
{
    if (end - first == 1) /* as when there is no kept axis */
        return 1;
    const int64_t kept = rows->map.shape[rows->reduced_axes];
    return (int)least(end - first, kept - first % kept);
}

/* Turns totals into results, which are neighbours on the first kept axis. */
static void store_results(const struct rows *rows, int64_t first, real *totals, int count)
{
    const struct terms terms = terms_of(rows);
    const real divisor = rows->operation == ROW_MEAN ? (real)term_count(rows) : 1;
    EACH_VECTOR(count, store_reals(totals + at,
                                   terms.kind == TALLY_SUM
                                       ? load_reals(totals + at, lanes) / v_set(divisor)
                                       : load_reals(totals + at, lanes) * v_set(terms.sign) + v_set(0),
                                   lanes));
    const struct term_patch place = {.result = first, .axis = count > 1 ? rows->reduced_axes : COLUMN};
    const struct view out = view_of_terms(rows, &rows->map.out, &place);
    store(&out, totals, 1, count);
}

/* ---- Along the terms of one result ---- */

/* A part may span several rows of the reduced axes. */
static const real *read_part_of_terms(const struct rows *rows, int64_t result, int64_t first, int count,
                                      real buffer[PART + LANES])
{
    const int64_t columns = rows->map.shape[COLUMN], height = rows->map.shape[ROW];
    for (int done = 0;;) {
        const int64_t term = first + done, line = term < columns ? 0 : term / columns;
        struct term_patch terms = {result, term, COLUMN, 1,
                                   (int)least(count - done, (line + 1) * columns - term)};
        if (terms.columns == count)
            return read_terms(rows, &terms, true, buffer);
        if (terms.columns == columns)
            terms.rows = (int)least(height - line % height, (count - done) / columns);
        read_terms(rows, &terms, false, buffer + done);
        done += terms.rows * terms.columns;
        if (done == count)
            return buffer;
    }
}

static real tally_terms(const struct rows *rows, int64_t result, int64_t first, int64_t end)
{
    const struct terms terms = terms_of(rows);
    _Alignas(vec) real buffer[PART + LANES];
    struct tally tally;
    real total = v_first(tally_of_nothing(terms.kind));
    open_tally(&tally);
    for (; first < end; first += PART) {
        const int count = (int)least(PART, end - first);
        const real *const x = read_part_of_terms(rows, result, first, count, buffer);
        total = tally_part(&tally, &terms, x, count, first + count == end);
    }
    return total;
}

/* Results are stored a few at a time, so that short rows share the cost. */
static void reduce_along(const struct rows *rows, int64_t first, int64_t end)
{
    enum { AT_ONCE = 16 };
    const int64_t count = term_count(rows);
    while (first < end) {
        real totals[AT_ONCE];
        const int width = neighbours(rows, first, least(end, first + AT_ONCE));
        for (int i = 0; i < width; i++)
            totals[i] = tally_terms(rows, first + i, 0, count);
        store_results(rows, first, totals, width);
        first += width;
    }
}

static void reduce_part(const struct rows *rows, int64_t result, void *totals, int part, int64_t part_terms)
{
    const int64_t first = part * part_terms;
    const real total = tally_terms(rows, result, first, least(first + part_terms, term_count(rows)));
    memcpy((char *)totals + part * REAL_SIZE, &total, sizeof total);
}

static void join_parts(const struct rows *rows, int64_t result, const void *totals, int parts)
{
    const enum tally_kind kind = terms_of(rows).kind;
    struct tally tally;
    real total;
    open_tally(&tally);
    for (int part = 0; part < parts; part++) {
        memcpy(&total, (const char *)totals + part * REAL_SIZE, sizeof total);
        tally_run(&tally, kind, total);
    }
    total = close_tally(&tally, kind, v_first(tally_of_nothing(kind)));
    store_results(rows, result, &total, 1);
}

/* ---- Across results ----
 *
 * To keep all the lanes of many results would take too much memory. But folding lanes is the same as adding
 * them pairwise in the order of their numbers' bits reversed: 0, 16, 8, 24 and so on. So they are summed one
 * after another in that order, and wait with the runs, on one stack of totals. */

static inline int next_reversed(int lane, int lane_count)
{
    int bit = lane_count / 2;
    for (; lane & bit; bit /= 2)
        lane ^= bit;
    return lane | bit;
}

/* Joins x * sign to totals, which are in whole vectors. It prefetches `lead` bytes past x. */
static void join_across(enum tally_kind kind, real *totals, const real *x, real sign, int count,
                        uintptr_t lead)
{
    const struct later_row later = {(uintptr_t)x + lead, sizeof(real)};
    if (kind == TALLY_SUM)
        EACH_VECTOR(count, (prefetch_later(later, at),
                            v_store(totals + at, v_load(totals + at) + load_reals(x + at, lanes))));
    else
        EACH_VECTOR(count, (prefetch_later(later, at),
                            v_store(totals + at,
                                    math_max(load_reals(x + at, lanes) * v_set(sign), v_load(totals + at)))));
}

/* `room` has an array for terms and then the stack, each `pitch` reals apart. */
static void reduce_strip(const struct rows *rows, struct term_patch strip, int lane_count, real *room,
                         ptrdiff_t pitch)
{
    const struct terms terms = terms_of(rows);
    const int64_t count = term_count(rows);
    const uintptr_t lead = (uintptr_t)rows->map.in[0].stride[COLUMN] * SUM_LANES * sizeof(real);
    real *top = room;
    int64_t joined = 0;
    for (int64_t run = 0; run < count; run += SUM_RUN)
        for (int i = 0, lane = 0; i < lane_count; i++, lane = next_reversed(lane, lane_count)) {
            top += pitch;
            for (ptrdiff_t at = 0; at < strip.columns; at += LANES)
                v_store(top + at, tally_of_nothing(terms.kind));
            for (strip.term = run + lane; strip.term < least(count, run + SUM_RUN); strip.term += SUM_LANES) {
                const real *const x = read_terms(rows, &strip, true, room);
                join_across(terms.kind, top, x, terms.sign, strip.columns, x == room ? 0 : lead);
            }
            for (int64_t carry = joined++; carry & 1; carry >>= 1, top -= pitch)
                join_across(terms.kind, top - pitch, top, 1, strip.columns, 0);
        }
    for (; top > room + pitch; top -= pitch)
        join_across(terms.kind, top - pitch, top, 1, strip.columns, 0);
    store_results(rows, strip.result, top, strip.columns);
}

/* There is at least one term, and a kept axis. */
static void reduce_across(const struct rows *rows, int64_t first, int64_t end)
{
    _Alignas(vec) real room[HELD_ROW];
    const int64_t count = term_count(rows);
    int lane_count = 1, arrays = 2;
    for (; lane_count < least(count, SUM_LANES); lane_count *= 2)
        arrays++;
    for (int64_t covered = SUM_RUN; covered < count; covered *= 2)
        arrays++;
    const int pitch = HELD_ROW / LANES / arrays * LANES;
    while (first < end) {
        const int width = neighbours(rows, first, least(end, first + pitch));
        reduce_strip(rows, (struct term_patch){first, 0, rows->reduced_axes, 1, width}, lane_count, room,
                     pitch);
        first += width;
    }
}
