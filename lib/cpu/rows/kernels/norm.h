/* Layer norm, and RMS norm as the same with a centre of 0. The mean is taken of x - x[0], which keeps a large
 * one from cancelling the variance.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

/* A part of gamma or beta. One that is absent or the same all along the row is a single vector. */
VECTOR_FN struct source read_term(const struct view *term, ptrdiff_t row, ptrdiff_t at, int count,
                                  real absent, real *buffer)
{
    if (!term->data) {
        v_store(buffer, v_set(absent));
        return (struct source){buffer, 0};
    }
    const struct view line = view_at(*term, row, 0);
    const bool repeats = line.column_step == 0;
    return (struct source){read_part(&line, at, repeats ? 1 : count, buffer), repeats ? 0 : -1};
}

VECTOR_FN vec normalised(const struct terms *centre, real scale, const real *x, struct source gamma,
                         struct source beta, ptrdiff_t at, int lanes)
{
    const vec centred = load_reals(x + at, lanes) - v_set(centre->shift) - v_set(centre->mean);
    return multiply_add_if(centre->fused, centred * v_set(scale),
                           load_reals(gamma.data + (at & gamma.mask), lanes),
                           load_reals(beta.data + (at & beta.mask), lanes));
}

static void norm_rows(const struct rows *rows, const struct patch *patch)
{
    const ptrdiff_t length = patch->columns;
    const real epsilon = (real)rows->epsilon;
    _Alignas(vec) real held[HELD_ROW], buffer[3][PART];
    struct writer writer;
    open_writer(&writer, patch);
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        writer.row = view_at(patch->out, row, 0);
        const struct view x = hold_row(patch, row, held);
        struct terms terms = {.kind = TALLY_SUM, .fused = must_fuse(rows)};
        if (rows->operation == ROW_LAYER_NORM) {
            terms.shift = *read_part(&x, 0, 1, buffer[0]);
            terms.mean = tally_row(&terms, &x, length, buffer[0]) / (real)length;
        }
        terms.kind = TALLY_SQUARES;
        const real variance = tally_row(&terms, &x, length, buffer[0]) / (real)length;
        const real scale = 1 / v_first(v_sqrt(v_set(variance + epsilon)));

        const struct terms centre = terms; /* which the stores cannot alias */
        for (ptrdiff_t first = 0; first < length; first += PART) {
            const int count = part_length(length, first);
            const real *const from = read_part(&x, first, count, buffer[0]);
            const struct source gamma = read_term(&patch->in[ROW_GAMMA], row, first, count, 1, buffer[1]),
                                beta = read_term(&patch->in[ROW_BETA], row, first, count, (real)-0.0F,
                                                 buffer[2]);
            const struct later_row later = later_row(patch, row, first);
            real *const to = place_for_part(&writer, first, buffer[0]);
            EACH_VECTOR(count, (prefetch_later(later, at),
                                store_reals(to + at, normalised(&centre, scale, from, gamma, beta, at, lanes),
                                            lanes)));
            write_part(&writer, first, to, count);
        }
    }
    close_writer(&writer);
}
