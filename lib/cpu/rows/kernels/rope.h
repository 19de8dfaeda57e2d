/* Rope: turns the pairs of each row by the angles of its position.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/parts.h"

#include <math.h>

/* The pairs in a part of a row. Element i of x[0] goes with element i of x[1]; if they are interleaved, x[1]
 * is x[0] again. */
struct turn {
    struct array x[2], out[2], cosines, sines;
    struct later_row later[2];
    bool fused;
};

VECTOR_FN void turn_vector(bool interleaved, int known, const struct turn *turn, ptrdiff_t at, int lanes)
{
    /* Interleaved, the two vectors are neighbours, and the second may be empty. */
    const int lower = interleaved ? smaller(LANES, 2 * lanes) : lanes, count[2] = {lower, 2 * lanes - lower};
    const ptrdiff_t start[2] = {interleaved ? 2 * at : at, interleaved ? 2 * at + lower : at};
    vec x[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        prefetch_later(turn->later[i], start[i]);
        x[i] = array_get(known, turn->x[i], start[i], count[i]);
    }
    if (interleaved)
        v_unzip(x);
    const int of_tables = known == MIXED ? MIXED : STORED_REAL;
    const vec cosine = array_get(of_tables, turn->cosines, at, lanes),
              sine = array_get(of_tables, turn->sines, at, lanes);
    vec y[2] = {multiply_add_if(turn->fused, x[0], cosine, -(x[1] * sine)),
                multiply_add_if(turn->fused, x[1], cosine, x[0] * sine)};
    if (interleaved)
        v_zip(y);
    UNROLL
    for (int i = 0; i < 2; i++)
        array_put(known, turn->out[i], start[i], y[i], count[i]);
}

VECTOR_FN void advance_turn(struct turn *turn, ptrdiff_t x_step, ptrdiff_t out_step)
{
    UNROLL
    for (int i = 0; i < 2; i++) {
        turn->x[i].data += x_step;
        turn->out[i].data += out_step;
        turn->later[i].start += (uintptr_t)x_step;
    }
}

/* What the rows of a patch share. */
struct rope {
    const struct patch *patch;
    struct view cosines, sines;
    ptrdiff_t pairs;
    struct later_row later;
    bool fused;
    ptrdiff_t together; /* rows that are turned with one setting up */
};

VECTOR_FN void turn_rows(bool interleaved, const struct rope *rope, ptrdiff_t row, ptrdiff_t position,
                         struct writer *writer, real buffer[4 * PART])
{
    const struct view x = view_at(rope->patch->in[ROW_X], row, 0),
                      cosines = view_at(rope->cosines, position, 0),
                      sines = view_at(rope->sines, position, 0);
    for (ptrdiff_t first = 0; first < rope->pairs; first += PART) {
        const int count = part_length(rope->pairs, first), length = interleaved ? 2 * count : count;
        const ptrdiff_t start[2] = {interleaved ? 2 * first : first,
                                    interleaved ? 2 * first : first + rope->pairs};
        struct turn turn;
        turn.cosines = read_array(&cosines, first, count, buffer + 2 * (ptrdiff_t)PART);
        turn.sines = read_array(&sines, first, count, buffer + 3 * (ptrdiff_t)PART);
        turn.fused = LANES > 1 || rope->fused;
        UNROLL
        for (ptrdiff_t i = 0; i < 2; i++) {
            const bool again = interleaved && i == 1;
            turn.x[i] = again ? turn.x[0] : read_array(&x, start[i], length, buffer + i * PART);
            turn.out[i] = again ? turn.out[0] : place_for_part(writer, start[i], buffer + i * PART);
            turn.later[i] = later_at(rope->later, row, start[i]);
        }
        const bool real_tables = turn.cosines.storage == STORED_REAL && turn.sines.storage == STORED_REAL;
        const int shared = real_tables ? shared_storage((int)turn.x[0].storage, turn.out[0]) : MIXED;
        for (ptrdiff_t left = rope->together; left > 0; left--) {
            if (interleaved)
                EACH_STORED_VECTOR(shared, count, turn_vector(true, known, &turn, at, lanes));
            else
                EACH_STORED_VECTOR(shared, count, turn_vector(false, known, &turn, at, lanes));
            if (LANES > 1 && left > 1)
                advance_turn(&turn, x.row_step, writer->row.row_step);
        }
        write_part(writer, start[0], turn.out[0], length);
        if (!interleaved)
            write_part(writer, start[1], turn.out[1], length);
    }
}

static void copy_rest(struct writer *writer, const struct view *row, ptrdiff_t first, ptrdiff_t length,
                      real *buffer)
{
    for (; first < length; first += PART) {
        const int count = part_length(length, first);
        const struct array from = read_array(row, first, count, buffer),
                           to = place_for_part(writer, first, buffer);
        EACH_VECTOR(count, array_put(MIXED, to, at, array_get(MIXED, from, at, lanes), lanes));
        write_part(writer, first, to, count);
    }
}

static void rope_rows(const struct rows *rows, const struct patch *patch)
{
    static const real nan = (real)NAN;
    const struct view positions = patch->in[ROW_INDEX], spoiled = {(char *)&nan, REAL_DTYPE, 0, 0};
    const ptrdiff_t pairs = (ptrdiff_t)rows->rope.pairs;
    _Alignas(vec) real buffer[4 * PART];
    struct writer writer;
    open_writer(&writer, patch, patch->streaming, rows->rope.interleaved ? 2 * pairs : pairs);
    /* A token's heads are short and share a position. They go together, unless they need the buffer. */
    const bool shares_angles = LANES > 1 && positions.row_step == 0 && pairs <= PART && writer.direct &&
                               rows_are_arrays(&patch->in[ROW_X]);
    const struct rope rope = {patch,
                              view_of_elements(&rows->rope.cosines, rows->rope.cosines.data),
                              view_of_elements(&rows->rope.sines, rows->rope.sines.data),
                              pairs,
                              later_rows(patch, FAR_LEAD_BYTES),
                              must_fuse(rows),
                              shares_angles ? patch->rows : 1};
    for (ptrdiff_t row = 0; row < patch->rows; row += rope.together) {
        writer.row = view_at(patch->out, row, 0);
        const int64_t position = load_integer(positions.dtype, view_at(positions, row, 0).data);
        const bool is_good = position >= 0 && position < rows->rope.places;
        if (is_good)
            turn_rows(rows->rope.interleaved, &rope, row, (ptrdiff_t)position, &writer, buffer);
        const ptrdiff_t turned = is_good ? 2 * pairs : 0;
        for (ptrdiff_t at = row; turned < patch->columns && at < row + rope.together; at++) {
            const struct view rest = is_good ? view_at(patch->in[ROW_X], at, 0) : spoiled;
            writer.row = view_at(patch->out, at, 0);
            copy_rest(&writer, &rest, turned, patch->columns, buffer);
        }
    }
    close_writer(&writer);
}
