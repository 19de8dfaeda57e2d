/* Softmax and log softmax, in three passes over a row: its maximum, the sum of its weights, and the result.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

#include "cpu/elements/decay.h"

/* to = exp(x - largest) */
static void softmax_weights(real *to, const real *x, int count, real largest, struct later_row later)
{
    EACH_VECTOR(count, (prefetch_later(later, at),
                        store_reals(to + at, decay(load_reals(x + at, lanes) - v_set(largest)), lanes)));
}

static real log_of_total(real total)
{
#if REAL_BITS == 32
    return v_first(math_log(v_set(total)));
#else
    return log(total);
#endif
}

struct softmax_row {
    struct view x, out;
    ptrdiff_t length;
    real *kept; /* where the weights wait for their sum; NULL if they are not needed, or are computed again */
    real largest;
    struct later_row later;

    /* Both results are (from - shift) * scale - offset, where `from` is the weights or x. */
    bool logarithm;
    real scale, offset;
};

static real largest_in_row(const struct view *x, ptrdiff_t length, real buffer[PART])
{
    static const struct terms extreme = {.kind = TALLY_LARGEST, .sign = 1};
    const real found = tally_row(&extreme, x, length, buffer);
    return found < LOWEST_REAL ? LOWEST_REAL : found;
}

static void write_softmax_part(struct writer *writer, const struct softmax_row *row, ptrdiff_t first,
                               real buffer[PART])
{
    const vec shift = v_set(row->logarithm ? row->largest : 0), scale = v_set(row->scale),
              offset = v_set(row->offset);
    const int count = part_length(row->length, first);
    const real *from = row->kept ? row->kept + first : read_part(&row->x, first, count, buffer);
    if (!row->kept && !row->logarithm) {
        softmax_weights(buffer, from, count, row->largest, later_at(row->later, 0, first));
        from = buffer;
    }
    writer->row = row->out;
    const struct array to = place_for_part(writer, first, buffer);
    EACH_STORED_VECTOR(
        to.storage, count,
        array_put(known, to, at, (load_reals(from + at, lanes) - shift) * scale - offset, lanes));
    write_part(writer, first, to, count);
}

static void write_softmax(struct writer *writer, const struct softmax_row *rows, int count, real buffer[PART])
{
    for (int i = 0; i < count; i++)
        for (ptrdiff_t first = 0; first < rows[i].length; first += PART)
            write_softmax_part(writer, &rows[i], first, buffer);
}

/* An earlier row, if there is one, has its weights in the same place. Each part of it is written just before
 * it is overwritten. */
static void weigh_softmax_row(struct softmax_row *row, struct writer *writer,
                              const struct softmax_row *earlier, real buffer[PART])
{
    static const struct terms sum = {.kind = TALLY_SUM};
    struct tally tally;
    real total = 0;
    open_tally(&tally);
    for (ptrdiff_t first = 0; first < row->length; first += PART) {
        if (earlier)
            write_softmax_part(writer, earlier, first, buffer);
        const int count = part_length(row->length, first);
        real *const weights = row->kept ? row->kept + first : buffer;
        softmax_weights(weights, read_part(&row->x, first, count, buffer), count, row->largest,
                        later_at(row->later, 0, first));
        total = tally_part(&tally, &sum, weights, count, first + count == row->length);
    }
    row->scale = row->logarithm || total == 0 ? 1 : 1 / total;
    row->offset = row->logarithm && total != 0 ? log_of_total(total) : 0;
}

/* Streaming stores take as long as the exponentials. So that the two overlap, a group's output waits for the
 * next group, unless that would convert its rows into the place where the weights are. */
static void softmax_rows(const struct rows *rows, const struct patch *patch)
{
    const bool logarithm = rows->operation == ROW_LOG_SOFTMAX;
    const bool kept_in_out = !logarithm && patch->columns > HELD_ROW && has_real_rows(&patch->out);
    const struct later_row later = later_rows(patch, NEAR_LEAD_BYTES);
    _Alignas(vec) real held[HELD_ROW], buffer[PART];
    struct row_group group;
    struct softmax_row groups[2][MOST_GROUPED];
    struct writer writer;
    open_writer(&writer, patch, patch->streaming && !kept_in_out, 0);
    const bool defers = BYPASSES_CACHES && writer.streams && has_real_rows(&patch->in[ROW_X]);
    int waiting = 0, turn = 0;
    for (ptrdiff_t row = 0; row < patch->rows; row += group.count, turn ^= 1) {
        struct softmax_row *const each = groups[turn], *const earlier = groups[turn ^ 1];
        open_group(&group, patch, row, held);
        for (int i = 0; i < group.count; i++) {
            const struct view out = view_at(patch->out, row + i, 0);
            each[i] = (struct softmax_row){
                .x = group.x[i],
                .out = out,
                .length = patch->columns,
                .kept = kept_in_out ? (real *)out.data
                        : logarithm ? NULL
                                    : group.held[i],
                .largest = largest_in_row(&group.x[i], patch->columns, buffer),
                .later = later_at(later, row + i, 0),
                .logarithm = logarithm,
            };
        }
        for (int i = 0; i < group.count; i++)
            weigh_softmax_row(&each[i], &writer, i < waiting ? &earlier[i] : NULL, buffer);
        write_softmax(&writer, earlier + group.count, waiting - group.count, buffer);
        waiting = defers && row + group.count < patch->rows ? group.count : 0;
        write_softmax(&writer, each, group.count - waiting, buffer);
    }
    close_writer(&writer);
}
