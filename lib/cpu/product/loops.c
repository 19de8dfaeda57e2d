/* The loop nest, which is the last two functions here. For one region of the output:
 *
 *     for each k block              stage its rows from the source
 *         for each panel of each b  prefetch the next one meanwhile
 *             for each run          copy the panel, unless the kernel reads it in place
 *                 for each tile     call the kernel; after the last run, hand the sums to the sink
 *
 * So the staged rows are used for every panel, and a panel for every tile, each while it is in a cache. */
#include "cpu/product/loops.h"

#include "cpu/product/prefetch.h"

#include <string.h>

/* The part of k whose rows of a are staged together. */
struct k_block {
    int64_t start, end;
    bool last;
    const struct nest *first_nest, *last_nest;
    char *staged;
    char *sums; /* of the next panel */
    struct prefetch_range next_panel, next_rows;
};

static inline struct view panel_at(const struct nest *nest, int64_t depth, int64_t column)
{
    return nest->plan->method.access == ACCESS_PACKED
               ? packed_panel(&nest->plan->packed, nest->b.data, depth, column)
               : weights_at(nest->b, depth, column);
}

/* Those of the next k block, or else of the region below. */
static struct prefetch_range next_rows(const struct nest *nest, const struct k_block *block)
{
    const struct plan *const plan = nest->plan;
    const int row = block->last ? nest->region.rows : 0;
    const int64_t start = block->last ? 0 : block->end;
    if (nest->region.row + row == plan->extent.m)
        return (struct prefetch_range){.steps = 0};
    return nest->source->locate(nest, row, start, (int)least(plan->k_block.depth, plan->extent.k - start));
}

static inline void open_k_block(const struct nest *nest, struct k_block *block, int64_t start)
{
    const struct plan *const plan = nest->plan;
    char *staged = block->staged;
    block->start = start;
    block->end = least(start + plan->k_block.depth, plan->extent.k);
    block->last = block->end == plan->extent.k;
    block->next_rows.steps = 0;
    if (plan->prefetching.rows)
        block->next_rows = next_rows(nest, block);
    for (; start < block->end; start += plan->method.run, staged += nest->region.rows * plan->k_block.a_pitch)
        nest->source->stage(nest, staged, start, (int)least(plan->method.run, block->end - start));
}

static inline void open_product(const struct nest *nest, struct k_block *block, struct tile *tile)
{
    const struct plan *const plan = nest->plan;
    tile->decoder = plan->method.decoder;
    tile->order = plan->prefetching.order;
    tile->lead = plan->prefetching.lead;
    block->next_panel.steps = 0;
    if (plan->prefetching.panels_ahead > 0) {
        const struct view first = panel_at(nest, block->start, nest->region.first_column);
        block->next_panel =
            opsi_panel_range(plan, &first, nest->region.rows, (int)(block->end - block->start));
    }
}

/* After a product's last panels comes the first of the next product, or else of the next k block. */
static inline void prefetch_next_panel(const struct nest *nest, const struct k_block *block, int64_t column,
                                       struct prefetch_range *range)
{
    range->steps = 0;
    if (block->next_panel.steps == 0)
        return;
    int64_t depth = block->start;
    column += (int64_t)nest->plan->panel.width * nest->plan->prefetching.panels_ahead;
    if (column >= nest->region.end_column) {
        const bool wraps = nest == block->last_nest;
        if (wraps && block->last)
            return;
        depth = wraps ? block->end : depth;
        nest = wraps ? block->first_nest : nest + 1;
        column = nest->region.first_column;
    }
    *range = block->next_panel;
    range->at = (uintptr_t)panel_at(nest, depth, column).data;
    range->row_end = range->at + range->row_bytes;
}

static void copy_panel(const struct nest *nest, struct tile *tile, int64_t run, int64_t column)
{
    const struct plan *const plan = nest->plan;
    tile->b = nest->scratch;
    tile->b_pitch = (ptrdiff_t)round_up(tile->columns, plan->kernels->lanes) * plan->kernels->real_size;
    if (nest->source->copy_panel) {
        nest->source->copy_panel(nest, tile, run, column);
        return;
    }
    struct view panel = panel_at(nest, run, column);
    if (plan->method.gather) {
        plan->method.gather(nest->scratch, tile->b_pitch, &panel, tile->depth, tile->columns);
        panel.data = nest->scratch;
    }
    if (plan->method.convert) {
        char *const converted = nest->scratch + plan->panel.codes_size;
        plan->method.convert(converted, tile->b_pitch, &panel, tile->depth, tile->columns);
        tile->b = converted;
    }
}

/* Points the tile at one run of a panel, copying that first if need be, and returns the kernel for it. */
static inline tile_kernel *open_run(const struct nest *nest, struct tile *tile, int64_t run, int64_t column)
{
    const struct method *const method = &nest->plan->method;
    const bool is_ragged =
        method->access == ACCESS_SKINNY && tile->columns & (nest->plan->kernels->lanes - 1);
    if (!method->in_place || is_ragged) {
        copy_panel(nest, tile, run, column);
        return method->on_copy;
    }
    const struct view panel = panel_at(nest, run, column);
    tile->b = panel.data;
    tile->b_pitch = method->access == ACCESS_DOT ? panel.column_step : panel.row_step;
    return method->in_place;
}

/* The innermost loop: all the region's rows against one run of a panel. */
static inline void multiply_tiles(const struct nest *nest, tile_kernel *kernel, struct tile *tile,
                                  int64_t column, bool to_sink, struct prefetch_range *then)
{
    const struct plan *const plan = nest->plan;
    for (int row = 0; row < nest->region.rows; row += tile->rows) {
        if (then && then->steps > 0 && tile->prefetch.steps <= 0) {
            tile->prefetch = *then;
            then->steps = 0;
        }
        tile->rows = next_height(nest->region.rows - row, plan->method.height);
        tile->out.steps = 0;
        if (to_sink)
            nest->sink->expect(nest->sink, tile, row, column);
        kernel(tile);
        if (to_sink)
            nest->sink->take(nest->sink, tile, row, column);
        tile->a += tile->rows * tile->a_pitch;
        tile->sums += tile->rows * plan->panel.sums_pitch;
    }
}

/* The same loop is inside the addressed kernel. Returns whether that has done the sink's work too. */
static bool multiply_addressed(const struct nest *nest, tile_kernel *kernel, struct tile *tile,
                               int64_t column, bool is_last)
{
    const struct sink *const sink = nest->sink;
    struct ending ending;
    const bool ends = is_last && (tile->columns & (nest->plan->kernels->lanes - 1)) == 0 && sink->as_ending &&
                      sink->as_ending(sink, &ending, column);
    tile->rows = nest->region.rows;
    tile->ending = ends ? &ending : NULL;
    kernel(tile);
    tile->ending = NULL;
    tile->a += tile->rows * tile->a_pitch;
    return ends;
}

/* One product's panels against a k block. */
static inline void multiply_panels(const struct nest *nest, struct k_block *block, struct tile *tile)
{
    const struct plan *const plan = nest->plan;
    const struct region *const region = &nest->region;
    const int64_t k = plan->extent.k, end = region->end_column;
    const int64_t width =
        plan->method.access == ACCESS_SWEEP ? end - region->first_column : plan->panel.width;
    open_product(nest, block, tile);
    for (int64_t column = region->first_column; column < end; column += width) {
        prefetch_next_panel(nest, block, column, &tile->prefetch);
        /* Once the last panel has prefetched b, it goes on to the next rows of a. */
        struct prefetch_range *const then =
            column + width < end || nest != block->last_nest ? NULL : &block->next_rows;
        tile->columns = (int)least(width, end - column);
        tile->a = block->staged;
        bool has_ended = plan->prefetching.sink;
        for (int64_t run = block->start; run < block->end; run += tile->depth) {
            tile->depth = (int)least(plan->method.run, block->end - run);
            tile->first = run == 0;
            tile->sums = block->sums;
            tile_kernel *const kernel = open_run(nest, tile, run, column);
            if (plan->method.staging == STAGE_ADDRESSES)
                has_ended = multiply_addressed(nest, kernel, tile, column, run + tile->depth == k);
            else
                multiply_tiles(nest, kernel, tile, column, plan->prefetching.sink && run + tile->depth == k,
                               then);
        }
        if (block->last && !has_ended) {
            tile->rows = region->rows;
            tile->sums = block->sums;
            nest->sink->take(nest->sink, tile, 0, column);
        }
        if (k > plan->k_block.depth) /* each panel's sums wait for the next k block */
            block->sums += region->rows * plan->panel.sums_pitch;
    }
}

void opsi_multiply_region(const struct nest *nests, int count)
{
    const struct plan *const plan = nests->plan;
    const int rows = nests->region.rows;
    struct k_block block;
    block.first_nest = nests;
    block.last_nest = nests + count - 1;
    block.staged = nests->scratch + plan->panel.copy_size;
    block.end = 0;
    char *const first_sums = block.staged + rows * plan->k_block.row_size;

    struct tile tile;
    tile.a_pitch = plan->k_block.a_pitch;
    tile.configured_rows = 0;
    if (plan->extent.k == 0) /* one k block with no runs, whose sums still go to the sink */
        memset(first_sums, 0, (size_t)(rows * plan->panel.sums_pitch));

    do {
        open_k_block(nests, &block, block.end);
        block.sums = first_sums;
        for (const struct nest *nest = nests; nest <= block.last_nest; nest++)
            multiply_panels(nest, &block, &tile);
    } while (!block.last);

    if (plan->method.staging == STAGE_FOR_MATRIX_UNIT)
        plan->set->matrix->release();
}
