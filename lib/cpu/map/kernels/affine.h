/* (x - shift) * scale + offset in one loop, where the three terms all go by row or all by column. Per-channel
 * scaling has too little arithmetic to hide the passes that evaluate.h makes over each chunk. Rows may be
 * short, so x and out are walked as one array, in aligned vectors, some of which straddle two rows.
 *
 * Parameters: a vocabulary with vectors. */
#include "cpu/elements/storage.h"
#include "cpu/map/kernels/contract.h"

/* These leave every value as it is, -0 included. */
static const real neutral[AFFINE_TERMS] = {0, 1, (real)-0.0};

struct affine {
    const real *x;
    real *out;
    ptrdiff_t rows, columns;
    bool streaming;
    struct view term[AFFINE_TERMS];
};

static bool is_dense(const struct view *view, const struct patch *patch)
{
    return has_real_rows(view) && (patch->rows == 1 || view->row_step == patch->columns * REAL_SIZE);
}

/* Are all the program's terms reals with this step along a row? */
static bool find_terms(struct affine *affine, const struct patch *patch, ptrdiff_t column_step)
{
    for (int i = 0; i < AFFINE_TERMS; i++) {
        const int input = patch->program->form.term[i];
        affine->term[i] =
            input == NO_TERM ? (struct view){(char *)&neutral[i], REAL_DTYPE, 0, 0} : patch->in[input];
        if (input != NO_TERM &&
            (affine->term[i].dtype != REAL_DTYPE || affine->term[i].column_step != column_step))
            return false;
    }
    return true;
}

VECTOR_FN const real *term_at(const struct affine *affine, int term, ptrdiff_t row, ptrdiff_t column)
{
    return (const real *)view_at(affine->term[term], row, column).data;
}

static real affine_element(const struct affine *affine, ptrdiff_t row, ptrdiff_t column)
{
    if (column >= affine->columns) {
        column -= affine->columns;
        row++;
    }
    return (affine->x[row * affine->columns + column] - *term_at(affine, TERM_SHIFT, row, column)) *
               *term_at(affine, TERM_SCALE, row, column) +
           *term_at(affine, TERM_OFFSET, row, column);
}

VECTOR_FN vec affine_vector(bool by_row, const struct affine *affine, vec x, ptrdiff_t row, ptrdiff_t column)
{
    vec term[AFFINE_TERMS];
    UNROLL
    for (int i = 0; i < AFFINE_TERMS; i++)
        term[i] = by_row || affine->term[i].column_step == 0 ? v_set(*term_at(affine, i, row, 0))
                                                             : v_load(term_at(affine, i, row, 0) + column);
    return (x - term[TERM_SHIFT]) * term[TERM_SCALE] + term[TERM_OFFSET];
}

VECTOR_FN vec affine_straddling(bool by_row, const struct affine *affine, const struct affine *whole, vec x,
                                ptrdiff_t row, ptrdiff_t column)
{
    static const real lane[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (by_row)
        return v_select(v_less(v_load(lane), v_set((real)(affine->columns - column))),
                        affine_vector(true, affine, x, row, 0), affine_vector(true, affine, x, row + 1, 0));
    real lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = affine_element(whole, row, column + i);
    return v_load(lanes);
}

/* One stream cannot fill the bus, and a processor follows one for each page. So while a window of four pages
 * is read in order, the next is prefetched across its pages: the first line of each, then the second, and so
 * on. This is the line that goes with reading at x. */
VECTOR_FN uintptr_t line_to_prefetch(uintptr_t x)
{
    enum { PAGE = 4096, STREAMS = 4, WINDOW = STREAMS * PAGE };
    const uintptr_t next_window = (x | (WINDOW - 1)) + 1, line = x % WINDOW / CACHE_LINE;
    return next_window + line % STREAMS * PAGE + line / STREAMS * CACHE_LINE;
}

VECTOR_FN void affine_put(const struct affine *affine, ptrdiff_t at, vec value)
{
    if (!affine->streaming) {
        v_store(affine->out + at, value);
        return;
    }
    __builtin_prefetch((const void *)line_to_prefetch((uintptr_t)(affine->x + at)), 0, 2);
    v_stream(affine->out + at, value);
}

VECTOR_FN void affine_body(bool by_row, const struct affine *whole)
{
    const struct affine affine = *whole; /* which the stores cannot alias */
    const ptrdiff_t count = affine.rows * affine.columns;
    ptrdiff_t at = 0;
    for (; (uintptr_t)(affine.out + at) % sizeof(vec) != 0; at++)
        affine.out[at] = affine_element(whole, 0, at);
    for (ptrdiff_t row = 0, start = 0; row < affine.rows; row++, start += affine.columns) {
        for (; at + LANES <= start + affine.columns; at += LANES)
            affine_put(&affine, at, affine_vector(by_row, &affine, v_load(affine.x + at), row, at - start));
        if (at < start + affine.columns && at + LANES <= count) {
            affine_put(&affine, at,
                       affine_straddling(by_row, &affine, whole, v_load(affine.x + at), row, at - start));
            at += LANES;
        }
    }
    for (; at < count; at++)
        affine.out[at] = affine_element(whole, affine.rows - 1, at - (count - affine.columns));
    if (affine.streaming)
        v_stream_fence();
}

/* Declines a patch that is not dense reals, or that would be mostly single elements. */
static bool evaluate_affine(const struct patch *patch)
{
    enum { LEAST_VECTORS = 16 };
    if (patch->columns < LANES || patch->rows * patch->columns < LEAST_VECTORS * LANES ||
        !is_dense(&patch->out, patch) || !is_dense(&patch->in[0], patch))
        return false;
    struct affine affine = {(const real *)patch->in[0].data,
                            (real *)patch->out.data,
                            patch->rows,
                            patch->columns,
                            patch->streaming,
                            {{0}}};
    const bool aligned = patch->columns % LANES == 0 && (uintptr_t)affine.out % sizeof(vec) == 0;
    if (find_terms(&affine, patch, 0))
        affine_body(true, &affine);
    else if ((aligned || patch->columns >= LEAST_VECTORS * LANES) && find_terms(&affine, patch, REAL_SIZE))
        affine_body(false, &affine);
    else
        return false;
    return true;
}
