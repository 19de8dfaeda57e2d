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

/* Some terms: from one term of one result, columns along an axis, by rows along ROW or else COLUMN. */
struct term_patch {
    int64_t result, term;
    int axis, rows, columns;
    bool rows_are_terms;
};

static struct view view_of_terms(const struct rows *rows, const struct operand *operand,
                                 const struct term_patch *terms)
{
    const int64_t size = dtype_size(operand->dtype);
    const int64_t offset = offset_by_number(&rows->map, operand, COLUMN, terms->term) +
                           offset_by_number(&rows->map, operand, rows->reduced_axes, terms->result);
    return (struct view){operand->data + offset * size, operand->dtype,
                         (ptrdiff_t)(operand->stride[terms->rows_are_terms ? COLUMN : ROW] * size),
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
        struct term_patch terms = {
            result, term, COLUMN, 1, (int)least(count - done, (line + 1) * columns - term), false};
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

/* Rows of terms that are joined in one pass. More would compete for a set of the cache. */
enum { JOINED_ROWS = 8 };

/* Rows that are `pitch` bytes apart, each to be multiplied by `sign`. */
struct joined {
    struct array first;
    ptrdiff_t pitch;
    int rows;
    real sign;
    uintptr_t lead; /* of prefetching, in bytes */
};

VECTOR_FN void join_vector(enum tally_kind kind, int known, real *totals, struct joined x, ptrdiff_t at,
                           int lanes)
{
    const struct terms terms = {.sign = x.sign};
    vec total = v_load(totals + at);
    for (ptrdiff_t row = 0; row < x.rows; row++) {
        struct array line = x.first;
        line.data += row * x.pitch;
        prefetch_later((struct later_row){(uintptr_t)line.data + x.lead, 0, (uintptr_t)line.step, false}, at);
        total = take_term(kind, &terms, total, array_get(known, line, at, lanes));
    }
    v_store(totals + at, total);
}

/* The totals are in whole vectors. */
static void join_across(enum tally_kind kind, real *totals, const struct joined *rows, int count)
{
    const struct joined x = *rows;
    if (kind == TALLY_SUM)
        EACH_STORED_VECTOR(x.first.storage, count, join_vector(TALLY_SUM, known, totals, x, at, lanes));
    else
        EACH_STORED_VECTOR(x.first.storage, count, join_vector(TALLY_LARGEST, known, totals, x, at, lanes));
}

static void join_array(enum tally_kind kind, real *totals, const real *x, real sign, int count)
{
    join_across(kind, totals, &(struct joined){array_of_reals(x), 0, 1, sign, 0}, count);
}

/* Sums one lane: every SUM_LANES-th term from the strip's to `end`. The next lane starts `skip` terms on. */
static void sum_lane(const struct rows *rows, struct term_patch strip, int64_t end, int skip, real *totals,
                     real *buffer)
{
    const struct terms terms = terms_of(rows);
    for (ptrdiff_t at = 0; at < strip.columns; at += LANES)
        v_store(totals + at, tally_of_nothing(terms.kind));
    const struct operand *const input = &rows->map.in[0];
    const bool regular = !has_program(&rows->map) && rows->reduced_axes == 1 && is_float(input->dtype);
    const ptrdiff_t step = (ptrdiff_t)(input->stride[COLUMN] * dtype_size(input->dtype));
    while (strip.term < end) {
        const struct view x = view_of_terms(rows, input, &strip);
        int count = 1;
        if (regular && rows_are_arrays(&x)) {
            count = (int)least(JOINED_ROWS, divide_up(end - strip.term, SUM_LANES));
            const struct joined lane = {array_in_place(&x, 0), count > 1 ? step * SUM_LANES : 0, count,
                                        terms.sign, (uintptr_t)step * (uintptr_t)skip};
            join_across(terms.kind, totals, &lane, strip.columns);
        } else {
            join_array(terms.kind, totals, read_terms(rows, &strip, true, buffer), terms.sign, strip.columns);
        }
        strip.term += (int64_t)count * SUM_LANES;
    }
}

/* `room` has an array for terms and then the stack, each `pitch` reals apart. */
static void reduce_strip(const struct rows *rows, struct term_patch strip, int lane_count, real *room,
                         ptrdiff_t pitch)
{
    const enum tally_kind kind = terms_of(rows).kind;
    const int64_t count = term_count(rows);
    real *top = room;
    int64_t joined = 0;
    for (int64_t run = 0; run < count; run += SUM_RUN)
        for (int lane = 0, next; lane < SUM_RUN; lane = next) {
            next = lane + 1 < lane_count ? next_reversed(lane, lane_count) : SUM_RUN;
            strip.term = run + lane;
            top += pitch;
            sum_lane(rows, strip, least(count, run + SUM_RUN), next - lane, top, room);
            for (int64_t carry = joined++; carry & 1; carry >>= 1, top -= pitch)
                join_array(kind, top - pitch, top, 1, strip.columns);
        }
    for (; top > room + pitch; top -= pitch)
        join_array(kind, top - pitch, top, 1, strip.columns);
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
        reduce_strip(rows, (struct term_patch){first, 0, rows->reduced_axes, 1, width, false}, lane_count,
                     room, pitch);
        first += width;
    }
}
