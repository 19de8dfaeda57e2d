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
    const struct view *x;
    ptrdiff_t length;
    real *kept; /* where the weights wait for their sum; NULL if they are not needed, or are computed again */
    real largest, total;
    struct later_row later;
};

static real largest_in_row(const struct view *x, ptrdiff_t length, real buffer[PART])
{
    static const struct terms extreme = {.kind = TALLY_LARGEST, .sign = 1};
    const real found = tally_row(&extreme, x, length, buffer);
    return found < LOWEST_REAL ? LOWEST_REAL : found;
}

static void sum_softmax_weights(struct softmax_row *row, real buffer[PART])
{
    static const struct terms sum = {.kind = TALLY_SUM};
    struct tally tally;
    open_tally(&tally);
    for (ptrdiff_t first = 0; first < row->length; first += PART) {
        const int count = part_length(row->length, first);
        real *const weights = row->kept ? row->kept + first : buffer;
        softmax_weights(weights, read_part(row->x, first, count, buffer), count, row->largest,
                        later_at(row->later, 0, first));
        row->total = tally_part(&tally, &sum, weights, count, first + count == row->length);
    }
}

/* Both results are (from - shift) * scale - offset, where `from` is the weights or x. */
static void write_softmax(struct writer *writer, const struct softmax_row *row, bool logarithm,
                          real buffer[PART])
{
    const vec shift = v_set(logarithm ? row->largest : 0);
    const vec scale = v_set(logarithm || row->total == 0 ? 1 : 1 / row->total);
    const vec offset = v_set(logarithm && row->total != 0 ? log_of_total(row->total) : 0);
    for (ptrdiff_t first = 0; first < row->length; first += PART) {
        const int count = part_length(row->length, first);
        const real *from = row->kept ? row->kept + first : read_part(row->x, first, count, buffer);
        if (!row->kept && !logarithm) {
            softmax_weights(buffer, from, count, row->largest, later_at(row->later, 0, first));
            from = buffer;
        }
        const struct array to = place_for_part(writer, first, buffer);
        EACH_STORED_VECTOR(
            is_plain(to), count,
            array_put(plain, to, at, (load_reals(from + at, lanes) - shift) * scale - offset, lanes));
        write_part(writer, first, to, count);
    }
}

static void softmax_rows(const struct rows *rows, const struct patch *patch)
{
    const bool logarithm = rows->operation == ROW_LOG_SOFTMAX;
    const bool kept_in_out = !logarithm && patch->columns > HELD_ROW && has_real_rows(&patch->out);
    const struct later_row later = later_rows(patch);
    _Alignas(vec) real held[HELD_ROW], buffer[PART];
    struct row_group group;
    struct softmax_row each[MOST_GROUPED];
    struct writer writer;
    open_writer(&writer, patch, patch->streaming && !kept_in_out, 0);
    for (ptrdiff_t row = 0; row < patch->rows; row += group.count) {
        open_group(&group, patch, row, held);
        for (int i = 0; i < group.count; i++)
            each[i] = (struct softmax_row){
                .x = &group.x[i],
                .length = patch->columns,
                .kept = kept_in_out ? (real *)view_at(patch->out, row + i, 0).data
                        : logarithm ? NULL
                                    : group.held[i],
                .largest = largest_in_row(&group.x[i], patch->columns, buffer),
                .later = later_at(later, row + i, 0),
            };
        for (int i = 0; i < group.count; i++)
            sum_softmax_weights(&each[i], buffer);
        for (int i = 0; i < group.count; i++) {
            writer.row = view_at(patch->out, row + i, 0);
            write_softmax(&writer, &each[i], logarithm, buffer);
        }
    }
    close_writer(&writer);
}
