/* Turns each tile into a patch for the evaluator. */
#include "cpu/product/epilogue.h"

#include "cpu/product/prefetch.h"
#include "cpu/product/stacked.h"

static void take_plain(struct sink *sink, const struct tile *tile, int row, int64_t column)
{
    struct epilogue *const self = (struct epilogue *)sink;
    struct patch *const patch = &self->patch;
    patch->rows = tile->rows;
    patch->columns = tile->columns;
    patch->sums = tile->sums;
    patch->out = view_at(self->corner.out, row, (ptrdiff_t)column);
    for (int i = 0; i < patch->count; i++) {
        const struct view *const in = &self->corner.in[i];
        patch->in[i] = in->data ? view_at(*in, row, (ptrdiff_t)column) : *in;
    }
    self->nest->plan->kernels->elements.evaluate(patch);
}

static void take_stacked(struct sink *sink, const struct tile *tile, int row, int64_t column)
{
    struct epilogue *const self = (struct epilogue *)sink;
    const struct plan *const plan = self->nest->plan;
    const struct map *const map = self->map;
    struct patch *const patch = &self->patch;
    patch->columns = tile->columns;
    for (int done = 0; done < tile->rows; done += (int)patch->rows) {
        const struct row_range range =
            row_range_at(map, self->nest->region.row + row + done, tile->rows - done);
        patch->rows = range.rows;
        patch->sums = tile->sums + done * plan->panel.sums_pitch;
        patch->out = view_in(self->corner.out, &map->out, range, column);
        for (int i = 0; i < patch->count; i++) {
            const struct view *const in = &self->corner.in[i];
            patch->in[i] = in->data ? view_in(*in, &map->in[i], range, column) : *in;
        }
        plan->kernels->elements.evaluate(patch);
    }
}

/* Always inlined: GCC drops calls to a function that only prefetches. */
__attribute__((always_inline)) static inline void
prefetch_operand(const struct view *corner, const struct tile *tile, int row, int64_t column)
{
    if (!corner->data || corner->row_step == 0 || corner->column_step != dtype_size(corner->dtype))
        return;
    for (int i = 0; i < tile->rows; i++)
        for (ptrdiff_t at = 0; at < tile->columns * corner->column_step; at += CACHE_LINE)
            __builtin_prefetch(view_at(*corner, row + i, (ptrdiff_t)column).data + at, 0, 2);
}

/* The operands can arrive while the tile's last run is multiplied. A matrix unit is done too soon to make up
 * for waiting here, so its kernel spreads the output's share over that time. */
static void expect_plain(const struct sink *sink, struct tile *tile, int row, int64_t column)
{
    const struct epilogue *const self = (const struct epilogue *)sink;
    if (self->nest->plan->method.staging == STAGE_FOR_MATRIX_UNIT) {
        const struct view corner = view_at(self->corner.out, row, (ptrdiff_t)column);
        tile->out = opsi_rows_range(&corner, tile->rows, tile->columns);
    } else {
        prefetch_operand(&self->corner.out, tile, row, column);
    }
    for (int i = 0; i < self->patch.count; i++)
        prefetch_operand(&self->corner.in[i], tile, row, column);
}

void opsi_open_epilogue(struct epilogue *epilogue, const struct nest *nest, const struct product *product)
{
    static const struct sink plain = {take_plain, expect_plain}, stacked = {take_stacked, NULL};
    const struct map *const map = &product->map;
    const bool is_stacked = nest->plan->extent.stacked > 1;
    epilogue->sink = is_stacked ? stacked : plain;
    epilogue->nest = nest;
    epilogue->map = map;
    epilogue->patch.program = has_program(map) ? &map->program : NULL;
    epilogue->patch.alpha = product->alpha;
    epilogue->patch.beta = product->beta;
    epilogue->patch.streaming = false;
    epilogue->patch.count = map->count;
    aim_patch(&epilogue->corner, map, nest->region.batch, is_stacked ? 0 : nest->region.row, 0);
}
