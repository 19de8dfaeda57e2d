/* Layer norm, and RMS norm as the same with a centre of 0. The mean is taken of x - x[0], which keeps a large
 * one from cancelling the variance.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/tally.h"

/* A part of gamma or beta. */
VECTOR_FN struct array read_term(const struct view *term, ptrdiff_t row, ptrdiff_t at, int count,
                                 struct array absent, real *buffer)
{
    if (!term->data)
        return absent;
    const struct view line = view_at(*term, row, 0);
    return read_array(&line, at, count, buffer);
}

VECTOR_FN struct array array_repeating(real value, enum storage storage, vec *room)
{
    const struct array array = {(char *)room, 0, storage, false};
    array_put(MIXED, array, 0, v_set(value), LANES);
    return array;
}

struct norm_part {
    struct array out, gamma, beta;
    const real *x;
    real shift, mean, scale;
    bool fused;
    struct later_row later;
};

/* RMS norm has neither centre nor beta, and to skip them changes no bit. */
VECTOR_FN void normalise_vector(bool centres, int known, const struct norm_part *part, ptrdiff_t at,
                                int lanes)
{
    prefetch_later(part->later, at);
    const vec x = load_reals(part->x + at, lanes), gamma = array_get(known, part->gamma, at, lanes);
    vec y = x * v_set(part->scale) * gamma;
    if (centres)
        y = multiply_add_if(part->fused, (x - v_set(part->shift) - v_set(part->mean)) * v_set(part->scale),
                            gamma, array_get(known, part->beta, at, lanes));
    array_put(known, part->out, at, y, lanes);
}

/* What the rows of a patch share. */
struct norm {
    const struct patch *patch;
    bool centres;
    struct array no_gamma, no_beta; /* in the output's storage, so that they do not make the arrays differ */
};

struct norm_row {
    const struct view *x;
    struct terms centre;
    real scale;
    struct later_row later;
};

static void write_norm(struct writer *writer, const struct norm *norm, ptrdiff_t number,
                       const struct norm_row *row, real buffer[3][PART])
{
    const struct patch *const patch = norm->patch;
    for (ptrdiff_t first = 0; first < patch->columns; first += PART) {
        const int count = part_length(patch->columns, first);
        const struct norm_part part = {
            .out = place_for_part(writer, first, buffer[0]),
            .gamma = read_term(&patch->in[ROW_GAMMA], number, first, count, norm->no_gamma, buffer[1]),
            .beta = read_term(&patch->in[ROW_BETA], number, first, count, norm->no_beta, buffer[2]),
            .x = read_part(row->x, first, count, buffer[0]),
            .shift = row->centre.shift,
            .mean = row->centre.mean,
            .scale = row->scale,
            .fused = LANES > 1 || row->centre.fused,
            .later = later_at(row->later, 0, first),
        };
        const int shared = shared_storage(shared_storage((int)part.out.storage, part.gamma), part.beta);
        if (norm->centres)
            EACH_STORED_VECTOR(shared, count, normalise_vector(true, known, &part, at, lanes));
        else
            EACH_STORED_VECTOR(shared, count, normalise_vector(false, known, &part, at, lanes));
        write_part(writer, first, part.out, count);
    }
}

static void norm_rows(const struct rows *rows, const struct patch *patch)
{
    const ptrdiff_t length = patch->columns;
    const real epsilon = (real)rows->epsilon;
    const struct later_row later = later_rows(patch, NEAR_LEAD_BYTES);
    _Alignas(vec) real held[HELD_ROW], buffer[3][PART];
    struct row_group group;
    struct norm_row each[MOST_GROUPED];
    struct writer writer;
    open_writer(&writer, patch, patch->streaming, 0);
    const enum storage written = writer.direct ? storage_of(patch->out.dtype) : STORED_REAL;
    vec room[2];
    const struct norm norm = {patch, rows->operation == ROW_LAYER_NORM, array_repeating(1, written, room),
                              array_repeating((real)-0.0F, written, room + 1)};
    for (ptrdiff_t row = 0; row < patch->rows; row += group.count) {
        open_group(&group, patch, row, held);
        for (int i = 0; i < group.count; i++) {
            struct terms *const centre = &each[i].centre;
            each[i].x = &group.x[i];
            each[i].later = later_at(later, row + i, 0);
            *centre = (struct terms){.kind = TALLY_SUM, .fused = must_fuse(rows)};
            if (norm.centres) {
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
            write_norm(&writer, &norm, row + i, &each[i], buffer);
        }
    }
    close_writer(&writer);
}
