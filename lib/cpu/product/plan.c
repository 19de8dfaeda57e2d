/* Makes a product's plan, each part from those before it: threads, method, prefetching, and then sizes that
 * fit the caches and the scratch memory. */
#include "cpu/product/plan.h"

#include "dispatch/core/simplify.h"

/* ---- The problem as the loops will see it ---- */

/* Whether out' = b' a' suits the kernels better. Lanes go along n, so that is the place for the long side of
 * a narrow product, and otherwise for the axis along which out is contiguous. */
bool opsi_prefers_transpose(const struct product *product)
{
    enum { NARROW = 12 };
    const struct map *const map = &product->map;
    const int64_t m = map->shape[ROW], n = map->shape[COLUMN];
    if (m == 1 || !may_transpose(product))
        return false;
    if (least(m, n) <= NARROW && m != n)
        return n < m;
    return map->out.stride[ROW] == 1 && map->out.stride[COLUMN] != 1;
}

static struct extent extent_of(const struct product *product)
{
    const struct map *const map = &product->map;
    const int64_t m = map->shape[ROW], n = map->shape[COLUMN], batches = batch_count(map);
    if (batches == 1 || product->b.stride[FIRST_BATCH] != 0)
        return (struct extent){m, n, product->k, batches, 1};
    const int64_t stacked = map->shape[FIRST_BATCH];
    return (struct extent){m * stacked, n, product->k, batches / stacked, stacked};
}

/* ---- Threads ---- */

/* A thread's least share, in vector multiply-adds: about what handing it work costs. Reading a vector of b
 * counts as READ_COST of them, and a matrix unit does MATRIX_GAIN in the time of one. */
enum { LEAST_SHARE = 8192, READ_COST = 3, MATRIX_GAIN = 8 };

/* See finer_share_count. */
enum { LONG_SHARE = 64 * LEAST_SHARE };

struct sharing {
    int threads, regions; /* the fewest of those */
};

static struct sharing sharing_for(const struct team *team, const struct facts *facts)
{
    if (team->size == 1)
        return (struct sharing){1, 1};
    const struct extent *const extent = &facts->extent;
    const int64_t rows =
        facts->set->matrix && opsi_suits_matrix_unit(facts) ? extent->m / MATRIX_GAIN : extent->m;
    const int64_t columns = extent->batches * facts->placing.columns * facts->placing.layers;
    const double work = (double)columns * (double)(rows + READ_COST) * (double)(extent->k + 1);
    const int threads = team_share_count(team, work, (double)LEAST_SHARE * facts->kernels->lanes);
    return (struct sharing){threads,
                            finer_share_count(threads, work, (double)LONG_SHARE * facts->kernels->lanes)};
}

/* ---- Prefetching ---- */

/* A single row prefetches this far along each column of b. A long column is stream enough by itself. */
enum { LEAD_BYTES = 1 << 10, LONG_COLUMN_BYTES = 8 << 10 };

/* The same along a panel of codes, beyond the blocks that are being decoded. */
enum { CODES_LEAD_BYTES = 8 << 10 };

static int lead_for(const struct facts *facts, enum access access)
{
    const int32_t dtype = facts->product->b.dtype;
    if (!facts->tuning->follows_streams)
        return access == ACCESS_DOT ? LEAD_BYTES : 0;
    const bool streams_codes = access == ACCESS_PACKED && is_quantised(dtype) && facts->extent.m == 1 &&
                               facts->product->map.flags & OPS_FAST_MATH;
    return streams_codes ? CODES_LEAD_BYTES + (int)dtype_size(dtype) * facts->kernels->product->tile_columns
                         : 0;
}

static int panels_ahead(const struct facts *facts, const struct method *method)
{
    const int32_t dtype = facts->product->b.dtype;
    const int64_t m = facts->extent.m;
    const bool only_loads = m == 1 && dtype_size(dtype) == facts->kernels->real_size && is_float(dtype);
    if (facts->origin != MATRIX && method->access == ACCESS_COPY)
        return 0;
    if (facts->weight_bytes <= SMALL_BYTES || (only_loads && has_cached_weights(facts)))
        return 0;
    switch (method->access) {
    case ACCESS_PACKED: /* one stream, if a single tile reads it in order, and about as fast as it comes */
        if (lead_for(facts, method->access) > 0)
            return 0;
        return facts->tuning->follows_streams && !is_quantised(dtype) && m <= FEW_ROWS ? 0 : 1;
    case ACCESS_SKINNY: return 2; /* its runs are short */
    case ACCESS_SWEEP: return 0;
    case ACCESS_DOT: return m == 1 && is_float(dtype) ? 0 : 1; /* that kernel has its lead */
    default: return 1;
    }
}

static enum column_order column_order(const struct facts *facts, enum access access)
{
    if (access != ACCESS_DOT || facts->extent.m > 1 || facts->weight_bytes <= SMALL_BYTES)
        return AS_FOR_MANY_ROWS;
    const bool long_columns = bytes_of(facts->product->b.dtype, facts->extent.k) >= LONG_COLUMN_BYTES;
    return long_columns && !facts->tuning->follows_streams ? BY_NEIGHBOURS : BY_QUARTERS;
}

static struct prefetching prefetching_for(const struct facts *facts, const struct method *method)
{
    const struct extent *const extent = &facts->extent;
    const bool plain = extent->stacked == 1 && extent->k > 0;
    return (struct prefetching){
        .panels_ahead = panels_ahead(facts, method),
        .order = column_order(facts, method->access),
        .lead = lead_for(facts, method->access),
        .rows = plain && facts->origin == MATRIX && extent->m > MOST_SKINNY_ROWS,
        .sink = plain && method->staging != STAGE_ADDRESSES && facts->product->map.out.stride[ROW] != 1 &&
                extent->m * extent->n * facts->kernels->real_size > SMALL_BYTES,
    };
}

/* ---- Sizes ---- */

/* Sixty-fourths of a core's cache: for a panel in use, beside which the next is being prefetched; for a
 * region's staged rows; and for its sums. */
enum { PANEL_PARTS = 9, STAGED_PARTS = 11, SUMS_PARTS = 24 };

static int64_t cache_parts(const struct facts *facts, int parts)
{
    return (int64_t)(facts->tuning->core_cache >> 6) * parts;
}

/* A panel whose copy would not fit narrows to one vector. */
static struct panel_layout lay_out_panel(const struct facts *facts, const struct method *method,
                                         int64_t scratch)
{
    const struct kernels *const kernels = facts->kernels;
    const int whole = kernels->product->tile_columns;
    const ptrdiff_t sums_pitch = whole * kernels->real_size;
    if (!method->gather && !method->convert)
        return (struct panel_layout){whole, 0, 0, sums_pitch};
    const int64_t depth = copy_depth(method->run, facts->extent.k);
    const int64_t codes = method->gather ? bytes_of(facts->product->b.dtype, depth) : 0;
    const int64_t converted = method->convert ? depth * staged_size(kernels, method->staging) : 0;
    const int width = codes + converted <= room_for_a_column(kernels, scratch) ? whole : kernels->lanes;
    const int64_t codes_size = round_up(codes * width, CACHE_LINE);
    return (struct panel_layout){width, (ptrdiff_t)codes_size,
                                 (ptrdiff_t)(codes_size + round_up(converted * width, CACHE_LINE)),
                                 sums_pitch};
}

/* For a region's staged rows and one panel of their sums. A quarter of the room is kept for more sums. Where
 * each region copies b for itself, or a matrix unit is done with it so soon, twice the rows are worth the
 * risk of leaving the cache. */
static int64_t room_for_rows(const struct facts *facts, const struct method *method, ptrdiff_t copy_size,
                             int64_t scratch)
{
    const bool wants_more = copy_size != 0 || method->staging == STAGE_FOR_MATRIX_UNIT;
    const int64_t room = scratch - copy_size;
    return least(cache_parts(facts, wants_more ? 2 * STAGED_PARTS : STAGED_PARTS), room - room / 4);
}

/* Tile kernels have a fixed pitch. The others read whole steps, and an odd number of cache lines spreads
 * their rows over the cache's sets. */
static ptrdiff_t staged_pitch(const struct kernels *kernels, const struct method *method)
{
    if (method->access != ACCESS_DOT && method->staging != STAGE_FOR_MATRIX_UNIT)
        return STAGED_PITCH * kernels->real_size;
    const int64_t length = round_up(method->run, greatest(MATRIX_DEPTH, SHORTEST_BLOCK));
    return (ptrdiff_t)(round_up(length * staged_size(kernels, method->staging), CACHE_LINE) | CACHE_LINE);
}

/* A deeper k block is a longer stream for the memory. One that is all of k leaves no sums waiting, which is
 * worth a panel of twice the size. */
static int64_t runs_per_k_block(const struct facts *facts, const struct method *method, int width,
                                int64_t run_bytes, int64_t room)
{
    const bool in_panels = method->access == ACCESS_PACKED || method->access == ACCESS_COPY;
    if (facts->extent.k <= RUN || !in_panels || method->run != RUN || 2 * run_bytes > room)
        return 1;
    const int64_t all = divide_up(facts->extent.k, RUN), fitting = room / run_bytes;
    const int64_t panel_bytes = bytes_of(facts->product->b.dtype, (int64_t)RUN * width);
    const int64_t cached = greatest(1, cache_parts(facts, PANEL_PARTS) / panel_bytes);
    return all <= least(fitting, 2 * cached) ? all : divide_up(all, divide_up(all, least(fitting, cached)));
}

/* In bytes, for one panel of the grid. */
static int64_t row_of_sums(const struct facts *facts, const struct panel_layout *panel)
{
    return facts->placing.layers * panel->sums_pitch;
}

static struct k_layout lay_out_k_block(const struct facts *facts, const struct method *method,
                                       const struct panel_layout *panel, int64_t rows_room)
{
    const int64_t m = facts->extent.m;
    const ptrdiff_t pitch = staged_pitch(facts->kernels, method);
    const int64_t runs =
        runs_per_k_block(facts, method, panel->width, m * pitch, rows_room - m * row_of_sums(facts, panel));
    return (struct k_layout){(int)(runs * method->run), pitch, (ptrdiff_t)runs * pitch};
}

/* The fewest regions whose rows and sums fit. Sums wait in scratch memory only in a sweep, or if there is
 * more than one k block. */
static struct grid grid_to_fit(const struct facts *facts, enum access access,
                               const struct panel_layout *panel, const struct k_layout *k_block,
                               int64_t rows_room, int64_t scratch)
{
    const struct extent *const extent = &facts->extent;
    const int64_t panels = shift_down(facts->placing.columns + panel->width - 1, panel->width);
    const int64_t sums_size = row_of_sums(facts, panel);
    const int64_t m = extent->m, row_size = k_block->row_size + sums_size;
    const int64_t down = m <= rows_room && m * row_size <= rows_room ? 1 : divide_up(m, rows_room / row_size);
    int64_t across = 1;
    if (extent->k > k_block->depth || access == ACCESS_SWEEP) {
        const int64_t rows = divide_up(m, down), left = scratch - panel->copy_size - rows * k_block->row_size;
        across = divide_up(panels, least(cache_parts(facts, SUMS_PARTS), left) / (rows * sums_size));
    }
    return (struct grid){panels, down, across, extent->batches * down * across};
}

/* With this many regions for each thread, an uneven last round no longer matters. */
enum { AMPLE_REGIONS = 8 };

/* These many rows take long enough over a packed panel to hide the fetching of the next. */
enum { HIDING_ROWS = 24 };

/* Cuts further until the threads can have equal shares. Columns go first, as b is the dearer to fetch twice,
 * unless that is hidden. Threads with rows of their own stage each only once, and find them in their own
 * caches, where the call before left them. */
static struct grid grid_to_share(struct grid grid, const struct extent *extent, const struct method *method,
                                 int width, int threads)
{
    const bool may_hide_b = method->access == ACCESS_PACKED && method->staging != STAGE_FOR_MATRIX_UNIT;
    while (threads > 1 && grid.regions < (int64_t)AMPLE_REGIONS * threads && grid.regions % threads != 0) {
        const int64_t rows = extent->m / grid.down, columns = grid.panels / grid.across * width;
        const bool has_two_tiles = rows >= 2 * (int64_t)method->height;
        const bool hides_b = may_hide_b && rows / 2 >= HIDING_ROWS;
        if (grid.across < grid.panels && !hides_b && (!has_two_tiles || columns >= 2 * rows))
            grid.across++;
        else if (has_two_tiles)
            grid.down++;
        else
            break;
        grid.regions = extent->batches * grid.down * grid.across;
    }
    return grid;
}

/* Each region stages its rows again, which only this many columns make up for. */
enum { LEAST_FINE_COLUMNS = 256 };

static struct grid with_finer_columns(struct grid grid, const struct extent *extent, int width, int regions)
{
    const int64_t most =
        grid.panels * width / (extent->m > FEW_ROWS ? 2 * LEAST_FINE_COLUMNS : LEAST_FINE_COLUMNS);
    const int64_t cuts = greatest(1, least(regions / grid.regions, most / grid.across));
    grid.across *= cuts;
    grid.regions *= cuts;
    return grid;
}

void opsi_plan_product(struct plan *restrict plan, const struct cpu *cpu, struct product *product,
                       size_t workspace, const struct placing *placing, enum origin origin)
{
    if (origin == MATRIX && opsi_prefers_transpose(product))
        opsi_product_transpose(product);
    if (product->b.packed && !packs_in_panels(cpu->set, product->b.dtype))
        product->b = packed_by_column(product->b, product->k);

    const struct placing alone = {0, product->map.shape[COLUMN], 1};
    const struct kernel_set *const set = set_for(cpu, product->map.flags, product->map.is_f64);
    const struct facts facts = {.set = set,
                                .kernels = kernels_for(set, product->map.is_f64),
                                .tuning = &cpu->tuning,
                                .product = product,
                                .extent = extent_of(product),
                                .placing = placing ? *placing : alone,
                                .origin = origin,
                                .weight_bytes =
                                    bytes_of(product->b.dtype, product->k * product->map.shape[COLUMN])};
    const struct sharing sharing = sharing_for(&cpu->team, &facts);
    const int threads = sharing.threads;
    const size_t share = workspace_share(workspace, threads);
    const int64_t scratch = share ? (int64_t)share : STACK_SCRATCH;
    plan->set = facts.set;
    plan->kernels = facts.kernels;
    plan->workspace_share = share;
    opsi_choose_method(&plan->method, &facts, scratch);
    const struct method *const method = &plan->method;
    if (method->access == ACCESS_PACKED)
        plan->packed = packed_layout(cpu->set, product->b.dtype, product->k, facts.extent.n);
    plan->prefetching = prefetching_for(&facts, method);
    plan->panel = lay_out_panel(&facts, method, scratch);
    const int64_t rows_room = room_for_rows(&facts, method, plan->panel.copy_size, scratch);
    plan->k_block = lay_out_k_block(&facts, method, &plan->panel, rows_room);
    const struct grid fewest =
        grid_to_fit(&facts, method->access, &plan->panel, &plan->k_block, rows_room, scratch);
    plan->grid = grid_to_share(fewest, &facts.extent, method, plan->panel.width, threads);
    if (plan->grid.regions < sharing.regions && threads > 1)
        plan->grid = with_finer_columns(plan->grid, &facts.extent, plan->panel.width, sharing.regions);
    plan->threads = (int)least(threads, plan->grid.regions);
    plan->extent = facts.extent;
    plan->first_column = facts.placing.first_column;
}
