/* Rope: turns the pairs of each row by the angles of its position.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/parts.h"

#include <math.h>

/* The pairs in a part of a row. If they are interleaved, only from[0] and to[0] count. */
struct turn {
    const real *from[2], *cosines, *sines;
    real *to[2];
    bool fused;
    struct later_row later[2];
};

VECTOR_FN void turn_vector(bool interleaved, const struct turn *turn, ptrdiff_t at, int lanes)
{
    /* Interleaved, the two vectors are neighbours, and the second may be empty. */
    const ptrdiff_t start[2] = {interleaved ? 2 * at : at,
                                interleaved ? 2 * at + smaller(LANES, 2 * lanes) : at};
    const int count[2] = {interleaved ? smaller(LANES, 2 * lanes) : lanes,
                          interleaved ? 2 * lanes - smaller(LANES, 2 * lanes) : lanes};
    vec x[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        prefetch_later(turn->later[interleaved ? 0 : i], start[i]);
        x[i] = load_reals(turn->from[interleaved ? 0 : i] + start[i], count[i]);
    }
    if (interleaved)
        v_unzip(x);
    const vec cosine = load_reals(turn->cosines + at, lanes), sine = load_reals(turn->sines + at, lanes);
    vec y[2] = {multiply_add_if(turn->fused, x[0], cosine, -(x[1] * sine)),
                multiply_add_if(turn->fused, x[1], cosine, x[0] * sine)};
    if (interleaved)
        v_zip(y);
    UNROLL
    for (int i = 0; i < 2; i++)
        store_reals(turn->to[interleaved ? 0 : i] + start[i], y[i], count[i]);
}

VECTOR_FN struct view angles_at(const struct operand *table, ptrdiff_t position)
{
    return view_at(view_of_elements(table, table->data), position, 0);
}

VECTOR_FN void turn_row(const struct rows *rows, const struct patch *patch, ptrdiff_t row, ptrdiff_t position,
                        struct writer *writer, real buffer[4 * PART])
{
    const ptrdiff_t pairs = (ptrdiff_t)rows->rope.pairs;
    const struct view x = view_at(patch->in[ROW_X], row, 0),
                      cosines = angles_at(&rows->rope.cosines, position),
                      sines = angles_at(&rows->rope.sines, position);
    for (ptrdiff_t first = 0; first < pairs; first += PART) {
        const int count = part_length(pairs, first);
        struct turn turn = {.cosines = read_part(&cosines, first, count, buffer + 2 * (ptrdiff_t)PART),
                            .sines = read_part(&sines, first, count, buffer + 3 * (ptrdiff_t)PART),
                            .fused = must_fuse(rows)};
        if (rows->rope.interleaved) {
            turn.from[0] = read_part(&x, 2 * first, 2 * count, buffer);
            turn.to[0] = place_for_part(writer, 2 * first, buffer);
            turn.later[0] = later_row(patch, row, 2 * first);
            EACH_VECTOR(count, turn_vector(true, &turn, at, lanes));
            write_part(writer, 2 * first, turn.to[0], 2 * count);
            continue;
        }
        UNROLL
        for (ptrdiff_t i = 0; i < 2; i++) {
            turn.from[i] = read_part(&x, first + i * pairs, count, buffer + i * PART);
            turn.to[i] = place_for_part(writer, first + i * pairs, buffer + i * PART);
            turn.later[i] = later_row(patch, row, first + i * pairs);
        }
        EACH_VECTOR(count, turn_vector(false, &turn, at, lanes));
        write_part(writer, first, turn.to[0], count);
        write_part(writer, first + pairs, turn.to[1], count);
    }
}

static void copy_rest(struct writer *writer, const struct view *from, ptrdiff_t first, ptrdiff_t length,
                      real *buffer)
{
    for (; first < length; first += PART) {
        const int count = part_length(length, first);
        write_part(writer, first, read_part(from, first, count, buffer), count);
    }
}

static void rope_rows(const struct rows *rows, const struct patch *patch)
{
    static const real nan = (real)NAN;
    const struct view positions = patch->in[ROW_INDEX], spoiled = {(char *)&nan, REAL_DTYPE, 0, 0};
    const ptrdiff_t turned = 2 * (ptrdiff_t)rows->rope.pairs;
    _Alignas(vec) real buffer[4 * PART];
    struct writer writer;
    open_writer(&writer, patch);
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        writer.row = view_at(patch->out, row, 0);
        const int64_t position = load_integer(positions.dtype, view_at(positions, row, 0).data);
        if (position < 0 || position >= rows->rope.places) {
            copy_rest(&writer, &spoiled, 0, patch->columns, buffer);
            continue;
        }
        turn_row(rows, patch, row, (ptrdiff_t)position, &writer, buffer);
        if (turned < patch->columns) {
            const struct view x = view_at(patch->in[ROW_X], row, 0);
            copy_rest(&writer, &x, turned, patch->columns, buffer);
        }
    }
    close_writer(&writer);
}
