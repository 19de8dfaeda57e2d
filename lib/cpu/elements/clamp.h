/* The commonest end of a layer, with no arrays between: sums, a bias and a residual, between two bounds. No
 * sum is -0, so these are the bits that the program would give.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/storage.h"
#include "dispatch/core/form.h"

#include <math.h>

struct clamp {
    vec low, high;
    struct view bias, residual;
};

VECTOR_FN vec clamped(const struct clamp *clamp, vec x, const char *residual, int count)
{
    return v_min(clamp->high, v_max(clamp->low, x + load_as(STORED_REAL, residual, count)));
}

VECTOR_FN void clamp_column(const struct patch *patch, const struct clamp *clamp, ptrdiff_t at, int count)
{
    const struct view out = patch->out;
    const real *const sums = (const real *)patch->sums + at;
    for (ptrdiff_t i = 0, rows = patch->rows; i < rows; i++) {
        const vec x =
            v_load(sums + i * TILE_COLUMNS) + load_as(STORED_REAL, view_at(clamp->bias, i, at).data, count);
        store_as(STORED_REAL, view_at(out, i, at).data,
                 clamped(clamp, x, view_at(clamp->residual, i, at).data, count), count);
    }
}

/* For an output and a residual that are contiguous down their columns. */
VECTOR_FN void clamp_square(const struct patch *patch, const struct clamp *clamp, ptrdiff_t row, ptrdiff_t at)
{
    const int rows = patch->rows - row < LANES ? (int)(patch->rows - row) : LANES;
    const int columns = smaller(LANES, (int)(patch->columns - at));
    const vec bias = load_as(STORED_REAL, view_at(clamp->bias, 0, at).data, columns);
    const struct view out = view_at(patch->out, row, at), residual = view_at(clamp->residual, row, at);
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] =
            v_load((const real *)patch->sums + (row + smaller(i, rows - 1)) * TILE_COLUMNS + at) + bias;
    v_transpose(square);
    for (ptrdiff_t i = 0; i < columns; i++)
        store_as(STORED_REAL, view_at(out, 0, i).data,
                 clamped(clamp, square[i], view_at(residual, 0, i).data, rows), rows);
}

static bool adds_residual(const struct patch *patch)
{
    return patch->program && patch->program->inputs > 1;
}

static bool has_real_columns(const struct view *view)
{
    return view->dtype == REAL_DTYPE && view->row_step == REAL_SIZE;
}

/* Networks do not run in f64. */
static bool ends_in_clamp(const struct patch *patch)
{
    const struct view *const bias = &patch->in[0];
    if (REAL_BITS != 32 || LANES == 1 || !patch->sums || (patch->program && !patch->program->form.is_clamp) ||
        patch->alpha != 1 || (bias->data && (patch->beta != 1 || !has_real_rows(bias))))
        return false;
    if (has_real_rows(&patch->out))
        return !adds_residual(patch) || has_real_rows(&patch->in[1]);
    return has_real_columns(&patch->out) && (!adds_residual(patch) || has_real_columns(&patch->in[1])) &&
           (!bias->data || bias->row_step == 0);
}

static void clamp_sums(const struct patch *patch)
{
    static const vec zeros;
    const struct view absent = {.data = (char *)&zeros};
    const struct program *const program = patch->program;
    const struct clamp clamp = {
        v_set(program ? (real)bound_of(program, program->form.low, -INFINITY) : -INFINITY),
        v_set(program ? (real)bound_of(program, program->form.high, INFINITY) : INFINITY),
        patch->in[0].data ? patch->in[0] : absent, adds_residual(patch) ? patch->in[1] : absent};
    for (ptrdiff_t at = 0; at < patch->columns; at += LANES)
        if (!has_real_rows(&patch->out))
            for (ptrdiff_t row = 0; row < patch->rows; row += LANES)
                clamp_square(patch, &clamp, row, at);
        else if (at + LANES <= patch->columns)
            clamp_column(patch, &clamp, at, LANES);
        else
            clamp_column(patch, &clamp, at, (int)(patch->columns - at));
}
