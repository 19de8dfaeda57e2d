/* Turns each tile into a patch for the evaluator. */
#include "cpu/product/epilogue.h"

#include "cpu/product/prefetch.h"
#include "cpu/product/stacked.h"
#include "dispatch/core/form.h"

#include <math.h>

/* Points a view of the patch at a place that is counted from its origin. */
static inline void move(struct view *view, char *origin, ptrdiff_t row, int64_t column)
{
    view->data = origin ? origin + row * view->row_step + column * view->column_step : NULL;
}

static void take_plain(struct sink *sink, const struct tile *tile, int row, int64_t column)
{
    struct epilogue *const self = (struct epilogue *)sink;
    struct patch *const patch = &self->patch;
    const ptrdiff_t first = (ptrdiff_t)self->nest->region.row + row;
    patch->rows = tile->rows;
    patch->columns = tile->columns;
    patch->sums = tile->sums;
    move(&patch->out, self->out, first, column);
    for (int i = 0; i < patch->count; i++)
        move(&patch->in[i], self->in[i], first, column);
    self->nest->plan->kernels->elements.evaluate(patch);
}

static void take_stacked(struct sink *sink, const struct tile *tile, int row, int64_t column)
{
    struct epilogue *const self = (struct epilogue *)sink;
    const struct nest *const nest = self->nest;
    struct patch *const patch = &self->patch;
    patch->columns = tile->columns;
    for (int done = 0; done < tile->rows; done += (int)patch->rows) {
        const struct row_range range =
            row_range_at(self->map, nest->region.row + row + done, tile->rows - done);
        patch->rows = range.rows;
        patch->sums = tile->sums + done * nest->plan->panel.sums_pitch;
        move(&patch->out, matrix_in_stack(self->out, &self->map->out, range), (ptrdiff_t)range.row, column);
        for (int i = 0; i < patch->count; i++)
            if (self->in[i])
                move(&patch->in[i], matrix_in_stack(self->in[i], &self->map->in[i], range),
                     (ptrdiff_t)range.row, column);
        nest->plan->kernels->elements.evaluate(patch);
    }
}

/* Always inlined: GCC drops calls to a function that only prefetches. */
__attribute__((always_inline)) static inline void prefetch_operand(const struct view *corner,
                                                                   const struct tile *tile)
{
    if (!corner->data || corner->row_step == 0 || corner->column_step != dtype_size(corner->dtype))
        return;
    for (int i = 0; i < tile->rows; i++)
        for (ptrdiff_t at = 0; at < tile->columns * corner->column_step; at += CACHE_LINE)
            __builtin_prefetch(view_at(*corner, i, 0).data + at, 0, 2);
}

/* The operands can arrive while the tile's last run is multiplied. A matrix unit is done too soon to make up
 * for waiting here, so its kernel spreads the output's share over that time. */
static void expect_plain(const struct sink *sink, struct tile *tile, int row, int64_t column)
{
    const struct epilogue *const self = (const struct epilogue *)sink;
    const ptrdiff_t first = (ptrdiff_t)self->nest->region.row + row;
    struct view corner = self->patch.out;
    move(&corner, self->out, first, column);
    if (self->nest->plan->method.staging == STAGE_FOR_MATRIX_UNIT)
        tile->out = opsi_rows_range(&corner, tile->rows, tile->columns);
    else
        prefetch_operand(&corner, tile);
    for (int i = 0; i < self->patch.count; i++) {
        corner = self->patch.in[i];
        move(&corner, self->in[i], first, column);
        prefetch_operand(&corner, tile);
    }
}

static bool has_f32_rows(const struct view *view)
{
    return view->dtype == OPS_F32 && view->column_step == sizeof(float);
}

/* Only for a convolution, whose alpha and beta are 1, and whose bias is the same in every row. */
static bool plain_as_ending(const struct sink *sink, struct ending *ending, int64_t column)
{
    const struct epilogue *const self = (const struct epilogue *)sink;
    const struct program *const program = &self->map->program;
    const bool adds = program->inputs > 1;
    struct view out = self->patch.out, bias = self->patch.in[0], residual = self->patch.in[adds];
    if (!program->form.is_clamp || !has_f32_rows(&out) || (self->in[0] && !has_f32_rows(&bias)) ||
        (adds && !has_f32_rows(&residual)))
        return false;
    const ptrdiff_t row = (ptrdiff_t)self->nest->region.row;
    move(&out, self->out, row, column);
    move(&bias, self->in[0], 0, column);
    move(&residual, adds ? self->in[1] : NULL, row, column);
    *ending = (struct ending){out.data,
                              bias.data,
                              residual.data,
                              out.row_step,
                              residual.row_step,
                              (float)bound_of(program, program->form.low, -INFINITY),
                              (float)bound_of(program, program->form.high, INFINITY)};
    return true;
}

const struct sink opsi_plain_epilogue = {take_plain, expect_plain, plain_as_ending},
                  opsi_stacked_epilogue = {take_stacked, NULL, NULL};
