/* Stages rows of a. */
#include "cpu/product/rows.h"

#include "cpu/elements/move.h"
#include "cpu/product/prefetch.h"
#include "cpu/product/stacked.h"

#include <string.h>

/* With zeros to a whole step of the matrix unit. */
__attribute__((noinline)) static void stage_pairs(const struct kernels *kernels, struct view to,
                                                  const struct view *a, int rows, int depth)
{
    if (a->dtype == OPS_BF16)
        opsi_move_elements(&to, a, rows, depth);
    else
        copy_view(&kernels->elements, &to, a, rows, depth);
    for (int row = 0; row < rows; row++)
        memset(view_at(to, row, depth).data, 0, (size_t)(-depth & (MATRIX_DEPTH - 1)) * sizeof(uint16_t));
}

static inline void stage(const struct plan *plan, char *to, struct view a, int rows, int depth)
{
    const ptrdiff_t pitch = plan->k_block.a_pitch;
    if (plan->method.staging == STAGE_REALS)
        plan->kernels->elements.load(to, pitch, &a, rows, depth);
    else
        stage_pairs(plan->kernels, (struct view){to, OPS_BF16, pitch, sizeof(uint16_t)}, &a, rows, depth);
    if (plan->method.quantise)
        plan->method.quantise(to, pitch, rows, depth);
}

void opsi_stage_rows(const struct plan *plan, char *to, const struct view *a, int rows, int depth)
{
    stage(plan, to, *a, rows, depth);
}

static void stage_plain(const struct nest *nest, char *to, int64_t start, int depth)
{
    const struct matrix_rows *const self = (const struct matrix_rows *)nest->source;
    const struct region *const region = &nest->region;
    stage(nest->plan, to, view_at(self->a, (ptrdiff_t)region->row, (ptrdiff_t)start), region->rows, depth);
}

static struct prefetch_range locate_plain(const struct nest *nest, int row, int64_t start, int depth)
{
    const struct matrix_rows *const self = (const struct matrix_rows *)nest->source;
    const struct region *const region = &nest->region;
    const struct view corner = view_at(self->a, (ptrdiff_t)(region->row + row), (ptrdiff_t)start);
    return opsi_rows_range(&corner, region->rows, depth);
}

static void stage_stacked(const struct nest *nest, char *to, int64_t start, int depth)
{
    const struct matrix_rows *const self = (const struct matrix_rows *)nest->source;
    const struct plan *const plan = nest->plan;
    const struct region *const region = &nest->region;
    for (int row = 0; row < region->rows;) {
        const struct row_range range =
            row_range_at(&self->product->map, region->row + row, region->rows - row);
        struct view a = self->a;
        a.data = matrix_in_stack(a.data, &self->product->a, range);
        stage(plan, to + row * plan->k_block.a_pitch, view_at(a, (ptrdiff_t)range.row, (ptrdiff_t)start),
              range.rows, depth);
        row += range.rows;
    }
}

const struct source opsi_plain_rows = {stage_plain, locate_plain, NULL},
                    opsi_stacked_rows = {stage_stacked, NULL, NULL};
