/* Takes a block through the depthwise kernel. That finds its pixels in a table, so padding is only an address
 * of zeros, and any stride or dilation costs nothing. */
#include "cpu/conv/depthwise.h"

#include "cpu/conv/kernels/contract.h"
#include "dispatch/core/form.h"
#include "dispatch/core/simplify.h"

#include <math.h>
#include <string.h>

struct sweeps {
    int in_row, taps, stride; /* of each, as the kernel sees them */
    int pixels;
};

static struct sweeps sweeps_of(const struct window_axis *across)
{
#define IS_SWEEP(taps, stride_) (across->size == (taps) && across->stride == (stride_)) ||
    if (across->dilation == 1 && (EACH_SWEEP(IS_SWEEP) false))
        return (struct sweeps){1, (int)across->size, across->stride,
                               pixels_of_sweep((int)across->size, across->stride)};
    return (struct sweeps){(int)across->size, 1, 1, DEPTHWISE_PIXELS};
}

static ptrdiff_t table_length(const struct conv *conv)
{
    const struct sweeps sweeps = sweeps_of(&conv->across);
    return (ptrdiff_t)conv->down.size * sweeps.in_row * sweeps.pixels;
}

/* Scratch memory holds two tables, and then the weights and the bias. */
bool opsi_plan_depthwise(struct channelwise *plan, const ops_context *ctx, struct conv *conv)
{
    const struct map *const map = &conv->product.map;
    const struct needs needs = {round_up(2 * table_length(conv) * (int64_t)sizeof(uintptr_t), CACHE_LINE),
                                (conv->product.k + 1) * dtype_size(OPS_F32), 0};
    opsi_swap_groups_and_filters(&conv->product);
    const bool finishes = map->program.form.is_clamp && map->program.inputs <= 1;
    if (opsi_plan_channelwise(plan, ctx, conv, needs, finishes) &&
        (plan->kernels->lanes > 1 || !(map->flags & OPS_REPRODUCIBLE))) /* portable C does not fuse */
        return true;
    opsi_swap_groups_and_filters(&conv->product);
    return false;
}

static void stage_weights(const struct conv *conv, const struct kernels *kernels, const struct block *block,
                          char *to, ptrdiff_t pitch)
{
    const struct operand *const filters = &conv->product.b, *const bias = &conv->product.map.in[0];
    const int64_t at[CONV_AXES] = {[COLUMN] = block->at[COLUMN], [CHANNEL_GROUP] = block->at[CHANNEL_GROUP]};
    const ptrdiff_t size = (ptrdiff_t)dtype_size(filters->dtype), taps = (ptrdiff_t)conv->across.size;
    struct view row = pixels_at(filters, at);
    row.row_step = (ptrdiff_t)conv->across.filter_stride * size;
    const ptrdiff_t height =
        conv->down.filter_stride == taps * conv->across.filter_stride ? (ptrdiff_t)conv->down.size : 1;
    for (ptrdiff_t done = 0; done < conv->down.size; done += height, to += height * taps * pitch) {
        struct view rows = row;
        rows.data += done * conv->down.filter_stride * size;
        kernels->elements.load(to, pitch, &rows, (int)(height * taps), block->channels);
    }
    row = pixels_at(bias, at);
    if (bias->data)
        kernels->elements.load(to, pitch, &row, 1, block->channels);
    else
        memset(to, 0, (size_t)pitch);
}

/* For the tile that starts at this output. What only windows past the block's end need counts as padding. */
static void fill_table(uintptr_t *table, const struct conv *conv, const struct block *block, int64_t row,
                       int64_t column)
{
    const struct window_axis *const across = &conv->across;
    const struct sweeps sweeps = sweeps_of(across);
    const int64_t step = sweeps.taps > 1 ? 1 : across->stride;
    const struct range present = places_under(across, block->columns);
    for (int64_t tap_row = 0; tap_row < conv->down.size; tap_row++) {
        const int64_t y = place_of(&conv->down, row, tap_row);
        const uint64_t length = y >= 0 && y < conv->down.input ? (uint64_t)length_of(present) : 0;
        const uintptr_t first = length ? (uintptr_t)pixel_in(&block->x, y, present.first) : 0;
        for (int sweep = 0; sweep < sweeps.in_row; sweep++) {
            uint64_t x = (uint64_t)(place_of(across, column, sweep) - present.first);
            for (int i = 0; i < sweeps.pixels; i++, x += (uint64_t)step)
                *table++ = x < length ? first + (uintptr_t)x * (uintptr_t)block->x.across_step
                                      : (uintptr_t)opsi_zeros;
        }
    }
}

/* Tiles with no padding all share the table of the first, at an offset. */
static void convolve_block(const struct conv *conv, const struct channelwise *plan, const struct block *block,
                           struct depthwise_tile *tile, uintptr_t *tables)
{
    const struct window_axis *const across = &conv->across, *const down = &conv->down;
    const struct range inner_rows = outputs_inside(down, block->rows, (struct range){0, down->size});
    const struct range inner_columns =
        outputs_inside(across, block->columns, (struct range){0, across->size});
    uintptr_t *const shared = tables + table_length(conv), origin = 0;
    for (int64_t row = block->rows.first; row < block->rows.end; row++)
        for (int64_t column = block->columns.first; column < block->columns.end; column += DEPTHWISE_PIXELS) {
            tile->offset = 0;
            if (holds(inner_rows, row) && column >= inner_columns.first &&
                column + DEPTHWISE_PIXELS <= inner_columns.end) {
                const uintptr_t corner =
                    (uintptr_t)pixel_in(&block->x, place_of(down, row, 0), place_of(across, column, 0));
                if (!origin) {
                    fill_table(shared, conv, block, row, column);
                    origin = corner;
                }
                tile->from = shared;
                tile->offset = corner - origin;
            } else {
                fill_table(tables, conv, block, row, column);
                tile->from = tables;
            }
            tile->pixels = (int)least(DEPTHWISE_PIXELS, block->columns.end - column);
            tile->out = pixel_in(&block->out, row, column);
            plan->kernels->conv->depthwise(tile);
        }
}

void opsi_depthwise_block(const struct conv *conv, const struct channelwise *plan, int64_t number,
                          char *scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const struct program *const program = &conv->product.map.program;
    const struct sweeps sweeps = sweeps_of(&conv->across);
    struct block block;
    opsi_open_block(&block, conv, plan, number, scratch);
    char *const weights = scratch + round_up(2 * table_length(conv) * (int64_t)sizeof(uintptr_t), CACHE_LINE);
    struct depthwise_tile tile = {
        .sweeps = (int)conv->down.size * sweeps.in_row,
        .taps = sweeps.taps,
        .stride = sweeps.stride,
        .weights = weights,
        .weight_pitch = (ptrdiff_t)round_up(block.channels, kernels->lanes) * kernels->real_size,
        .channels = block.width,
        .low = bound_of(program, plan->writes_out ? program->form.low : NO_BOUND, -INFINITY),
        .high = bound_of(program, plan->writes_out ? program->form.high : NO_BOUND, INFINITY),
        .out_step = block.out.across_step};
    stage_weights(conv, kernels, &block, weights, tile.weight_pitch);
    convolve_block(conv, plan, &block, &tile, (uintptr_t *)scratch);
    opsi_close_block(&block, conv, plan);
}
