/* Softmax and log softmax, in three passes over a row: its maximum, the sum of its weights, and the result.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

#include <float.h>

/* to = exp(x - largest) */
static void softmax_weights(real *to, const real *x, int count, real largest, struct later_row later)
{
#if REAL_BITS == 32
    EACH_VECTOR(count,
                (prefetch_later(later, at),
                 store_reals(to + at, exp_of_minus_abs(load_reals(x + at, lanes) - v_set(largest)), lanes)));
#else
    for (int at = 0; at < count; at++) {
        prefetch_later(later, at);
        to[at] = exp(x[at] - largest);
    }
#endif
}

static real log_of_total(real total)
{
#if REAL_BITS == 32
    return v_first(math_log(v_set(total)));
#else
    return log(total);
#endif
}

/* Where the weights can wait for their sum, or NULL if they must be computed again. */
static real *room_for_weights(const struct view *out, ptrdiff_t length, real held[HELD_ROW])
{
    return length <= HELD_ROW ? held : has_real_rows(out) ? (real *)out->data : NULL;
}

/* to = (x - shift) * scale - offset, which is the last pass of both. */
VECTOR_FN void softmax_result(struct array to, const real *x, int count, vec shift, vec scale, vec offset)
{
    EACH_STORED_VECTOR(is_plain(to), count,
                       array_put(plain, to, at, (load_reals(x + at, lanes) - shift) * scale - offset, lanes));
}

static void softmax_rows(const struct rows *rows, const struct patch *patch)
{
    static const struct terms extreme = {.kind = TALLY_LARGEST, .sign = 1}, sum = {.kind = TALLY_SUM};
    const real lowest = (real)(REAL_BITS == 32 ? -FLT_MAX : -DBL_MAX);
    const bool logarithm = rows->operation == ROW_LOG_SOFTMAX;
    const ptrdiff_t length = patch->columns;
    const uintptr_t lead = lead_of(patch);
    _Alignas(vec) real held[HELD_ROW], buffer[PART];
    struct writer writer;
    const bool kept_in_out = !logarithm && length > HELD_ROW && has_real_rows(&patch->out);
    open_writer(&writer, patch, patch->streaming && !kept_in_out, 0);
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        writer.row = view_at(patch->out, row, 0);
        const struct view x = hold_row(patch, row, held);
        const real found = tally_row(&extreme, &x, length, buffer), largest = found < lowest ? lowest : found;

        real *const kept = logarithm ? NULL : room_for_weights(&writer.row, length, held);
        struct tally tally;
        real total = 0;
        open_tally(&tally);
        for (ptrdiff_t first = 0; first < length; first += PART) {
            const int count = part_length(length, first);
            real *const weights = kept ? kept + first : buffer;
            softmax_weights(weights, read_part(&x, first, count, buffer), count, largest,
                            later_row(patch, lead, row, first));
            total = tally_part(&tally, &sum, weights, count, first + count == length);
        }

        const real shift = logarithm ? largest : 0, scale = logarithm || total == 0 ? 1 : 1 / total;
        const real offset = logarithm && total != 0 ? log_of_total(total) : 0;
        for (ptrdiff_t first = 0; first < length; first += PART) {
            const int count = part_length(length, first);
            const real *from = kept ? kept + first : read_part(&x, first, count, buffer);
            if (!kept && !logarithm) {
                softmax_weights(buffer, from, count, largest, later_row(patch, lead, row, first));
                from = buffer;
            }
            const struct array to = place_for_part(&writer, first, buffer);
            softmax_result(to, from, count, v_set(shift), v_set(scale), v_set(offset));
            write_part(&writer, first, to, count);
        }
    }
    close_writer(&writer);
}
