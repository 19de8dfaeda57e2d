/* Clips each window to x, and gives the kernel all neighbours that are clipped alike. */
#include "cpu/conv/pool.h"

#include "cpu/conv/kernels/contract.h"

void opsi_plan_pooling(struct channelwise *plan, const ops_context *ctx, const struct conv *conv)
{
    opsi_plan_channelwise(plan, ctx, conv, (struct needs){.piece = POOL_RUN}, true);
}

/* What a mean counts of a window's taps. */
static double counted(const struct conv *conv, const struct window_axis *axis, int64_t output,
                      struct range taps)
{
    const int64_t to_the_end = axis->input + axis->after - place_of(axis, output, 0);
    return (double)(conv->counts_padding
                        ? steps_within((struct range){0, axis->size}, to_the_end, axis->dilation)
                        : length_of(taps));
}

/* A window that is too large to stage goes a run at a time. */
static void pool_in_pieces(const struct conv *conv, const struct kernels *kernels, const struct block *block,
                           const struct pool_windows *whole, char *staged)
{
    struct pool_windows piece = *whole;
    piece.from = staged;
    piece.rows = 1;
    piece.tap_step = (ptrdiff_t)round_up(block->channels, kernels->lanes) * kernels->real_size;
    for (int64_t row = 0; row < whole->rows; row++)
        for (int64_t tap = 0; tap < whole->taps; tap += POOL_RUN, piece.continues = true) {
            struct view from = view_of_elements(&conv->product.a, (char *)whole->from);
            from.data += row * whole->row_step + tap * whole->tap_step;
            from.row_step = whole->tap_step;
            piece.taps = least(POOL_RUN, whole->taps - tap);
            piece.divisor = row + 1 == whole->rows && tap + piece.taps == whole->taps ? whole->divisor : 0;
            kernels->elements.load(staged, piece.tap_step, &from, (int)piece.taps, block->channels);
            kernels->conv->pool(&piece);
        }
}

/* It means nothing, and may overflow, unless there are several. */
static ptrdiff_t step_between(int64_t count, int32_t pixels, ptrdiff_t pixel_step)
{
    return count > 1 ? pixels * pixel_step : 0;
}

void opsi_pool_block(const struct conv *conv, const struct channelwise *plan, int64_t number, char *scratch)
{
    const struct window_axis *const across = &conv->across, *const down = &conv->down;
    const bool in_pieces = !plan->reads_x && !plan->stages_block;
    struct block block;
    opsi_open_block(&block, conv, plan, number, scratch);
    const struct range inner = outputs_inside(across, block.columns, (struct range){0, across->size});
    struct pool_windows w = {.channels = block.width, .how = conv->pool, .out_step = block.out.across_step};
    for (int64_t row = block.rows.first; row < block.rows.end; row++) {
        const struct range rows = taps_inside(down, row, (struct range){0, down->size});
        w.rows = length_of(rows);
        w.row_step = step_between(w.rows, down->dilation, block.x.down_step);
        for (int64_t column = block.columns.first; column < block.columns.end; column += w.count) {
            const struct range taps = taps_inside(across, column, (struct range){0, across->size});
            w.taps = length_of(taps);
            w.tap_step = step_between(w.taps, across->dilation, block.x.across_step);
            w.count = holds(inner, column) && !in_pieces ? (int)(inner.end - column) : 1;
            w.window_step = step_between(w.count, across->stride, block.x.across_step);
            w.from =
                pixel_in(&block.x, place_of(down, row, rows.first), place_of(across, column, taps.first));
            w.out = pixel_in(&block.out, row, column);
            if (conv->pool == OPS_REDUCE_MEAN)
                w.divisor = counted(conv, down, row, rows) * counted(conv, across, column, taps);
            if (in_pieces)
                pool_in_pieces(conv, plan->kernels, &block, &w, scratch + plan->staged_start);
            else
                plan->kernels->conv->pool(&w);
        }
    }
    opsi_close_block(&block, conv, plan);
}
