/* Layer norm, and RMS norm as the same with a centre of 0. The mean is taken of x - x[0], which keeps a large
 * one from cancelling the variance.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

/* A part of gamma or beta. */
VECTOR_FN struct array read_term(const struct view *term, ptrdiff_t row, ptrdiff_t at, int count,
                                 const vec *absent, real *buffer)
{
    if (!term->data)
        return (struct array){(char *)absent, 0, STORED_REAL, false};
    const struct view line = view_at(*term, row, 0);
    return read_array(&line, at, count, buffer);
}

struct norm_part {
    struct array out, gamma, beta;
    const real *x;
    real shift, mean, scale;
    bool fused;
    struct later_row later;
};

VECTOR_FN void normalise_vector(bool plain, const struct norm_part *part, ptrdiff_t at, int lanes)
{
    prefetch_later(part->later, at);
    const vec centred = load_reals(part->x + at, lanes) - v_set(part->shift) - v_set(part->mean);
    const vec y =
        multiply_add_if(part->fused, centred * v_set(part->scale), array_get(plain, part->gamma, at, lanes),
                        array_get(plain, part->beta, at, lanes));
    array_put(plain, part->out, at, y, lanes);
}

struct norm_row {
    const struct view *x;
    struct terms centre;
    real scale;
    struct later_row later;
};

static void write_norm(struct writer *writer, const struct patch *patch, ptrdiff_t number,
                       const struct norm_row *row, real buffer[3][PART])
{
    const vec no_gamma = v_set(1), no_beta = v_set((real)-0.0F);
    for (ptrdiff_t first = 0; first < patch->columns; first += PART) {
        const int count = part_length(patch->columns, first);
        const struct norm_part part = {
            .out = place_for_part(writer, first, buffer[0]),
            .gamma = read_term(&patch->in[ROW_GAMMA], number, first, count, &no_gamma, buffer[1]),
            .beta = read_term(&patch->in[ROW_BETA], number, first, count, &no_beta, buffer[2]),
            .x = read_part(row->x, first, count, buffer[0]),
            .shift = row->centre.shift,
            .mean = row->centre.mean,
            .scale = row->scale,
            .fused = LANES > 1 || row->centre.fused,
            .later = later_at(row->later, 0, first),
        };
        EACH_STORED_VECTOR(is_plain(part.out) && is_plain(part.gamma) && is_plain(part.beta), count,
                           normalise_vector(plain, &part, at, lanes));
        write_part(writer, first, part.out, count);
    }
}

static void norm_rows(const struct rows *rows, const struct patch *patch)
{
    const ptrdiff_t length = patch->columns;
    const real epsilon = (real)rows->epsilon;
    const struct later_row later = later_rows(patch);
    _Alignas(vec) real held[HELD_ROW], buffer[3][PART];
    struct row_group group;
    struct norm_row each[MOST_GROUPED];
    struct writer writer;
    open_writer(&writer, patch, patch->streaming, 0);
    for (ptrdiff_t row = 0; row < patch->rows; row += group.count) {
        open_group(&group, patch, row, held);
        for (int i = 0; i < group.count; i++) {
            struct terms *const centre = &each[i].centre;
            each[i].x = &group.x[i];
            each[i].later = later_at(later, row + i, 0);
            *centre = (struct terms){.kind = TALLY_SUM, .fused = must_fuse(rows)};
            if (rows->operation == ROW_LAYER_NORM) {
                centre->shift = *read_part(each[i].x, 0, 1, buffer[0]);
                centre->mean = tally_row(centre, each[i].x, length, buffer[0]) / (real)length;
            }
        }
        for (int i = 0; i < group.count; i++) {
            each[i].centre.kind = TALLY_SQUARES;
            const real variance = tally_row(&each[i].centre, each[i].x, length, buffer[0]) / (real)length;
            each[i].scale = 1 / v_first(v_sqrt(v_set(variance + epsilon)));
        }
        for (int i = 0; i < group.count; i++) {
            writer.row = view_at(patch->out, row + i, 0);
            write_norm(&writer, patch, row + i, &each[i], buffer);
        }
    }
    close_writer(&writer);
}
