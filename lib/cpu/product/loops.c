/* Carries out a plan. For each block of the output and each stretch of k: stage the rows of a, then take the
 * panels of b in turn, run by run, prefetching the next panel while multiplying this one. After its last run
 * a tile's sums get their bias and expression, and are stored once. */
#include "cpu/product/prefetch.h"

#include <stdatomic.h>
#include <string.h>

struct job { /* NOLINT(clang-analyzer-optin.performance.Padding): the counter has a cache line to itself */
    const struct product *product;
    struct plan plan;
    struct packed_layout layout;
    int64_t tier_rows; /* see stack_tiers; 0 if there are none */
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t blocks_taken;
};

/* One thread's way through one block. */
struct pass {
    const struct job *job;
    int64_t batch, row, first_column, end_column;
    int rows;
    struct view b;
    char *copy, *staged, *sums;
    struct patch corner; /* at column 0, and the block's first row or else that of the first tier */
    struct patch patch;
};

/* The block's part of one stretch of k. */
struct stretch {
    int64_t start;
    int depth;
    bool first, last;
    struct errand next_panel, next_rows;
};

/* Rows that lie in one tier. */
struct span {
    int64_t tier, row;
    int rows;
};

/* The first span among these rows of the block. */
static struct span span_at(const struct pass *pass, int row, int rows)
{
    const int64_t first = pass->row + row, height = pass->job->tier_rows;
    if (height == 0)
        return (struct span){0, first, rows};
    return (struct span){first / height, first % height, (int)least(rows, height - first % height)};
}

static struct view block_in(struct view first_tier, const struct operand *operand, struct span span,
                            int64_t column)
{
    first_tier.data += span.tier * operand->stride[FIRST_BATCH] * dtype_size(first_tier.dtype);
    return view_at(first_tier, (ptrdiff_t)span.row, (ptrdiff_t)column);
}

static inline void stage(const struct pass *pass, char *staged, struct view a, int rows, int depth)
{
    const struct plan *const plan = &pass->job->plan;
    if (!plan->pairs) {
        plan->kernels->load(staged, plan->a_pitch, &a, rows, depth);
        if (plan->quantised && plan->quantised->quantise)
            plan->quantised->quantise(staged, plan->a_pitch, rows, depth, pass->b.dtype);
        return;
    }
    for (int row = 0; row < rows; row++) {
        uint16_t *const to = (uint16_t *)(staged + row * plan->a_pitch);
        memcpy(to, view_at(a, row, 0).data, (size_t)depth * sizeof *to);
        memset(to + depth, 0, (size_t)(-depth & (MATRIX_DEPTH - 1)) * sizeof *to);
    }
}

/* All the rows of one run, and then those of the next. */
static inline void stage_stretch(const struct pass *pass, const struct stretch *stretch, struct view a)
{
    const struct plan *const plan = &pass->job->plan;
    char *staged = pass->staged;
    for (int done = 0; done < stretch->depth; done += plan->run)
        for (int row = 0; row < pass->rows;) {
            const struct span span = span_at(pass, row, pass->rows - row);
            stage(pass, staged, block_in(a, &pass->job->product->a, span, stretch->start + done), span.rows,
                  (int)least(plan->run, stretch->depth - done));
            staged += span.rows * plan->a_pitch;
            row += span.rows;
        }
}

static inline struct view panel_at(const struct pass *pass, int64_t depth, int64_t column)
{
    const struct job *const job = pass->job;
    return job->plan.method == METHOD_PACKED ? packed_panel(&job->layout, pass->b.data, depth, column)
                                             : weights_at(pass->b, depth, column);
}

/* The panel to prefetch while the one at this column is multiplied, or 0. */
static inline uintptr_t panel_ahead(const struct pass *pass, const struct stretch *stretch, int64_t column)
{
    const int64_t ahead = column + (int64_t)pass->job->plan.width * pass->job->plan.lookahead;
    if (ahead < pass->end_column)
        return (uintptr_t)panel_at(pass, stretch->start, ahead).data;
    return stretch->last
               ? 0
               : (uintptr_t)panel_at(pass, stretch->start + stretch->depth, pass->first_column).data;
}

/* A tall block is done with prefetching b long before its last panel ends, and goes on to the next rows of a:
 * those of the next stretch, or else of the block below. */
static void aim_at_next_rows(const struct pass *pass, struct stretch *stretch, struct view a)
{
    const struct job *const job = pass->job;
    const int64_t next = stretch->last ? 0 : stretch->start + stretch->depth;
    const int64_t row = pass->row + (stretch->last ? pass->rows : 0);
    if (row == job->product->map.shape[ROW])
        return;
    const struct view rows = view_at(a, (ptrdiff_t)row, (ptrdiff_t)next);
    stretch->next_rows =
        opsi_rows_errand(&rows, pass->rows, (int)least(job->plan.depth, job->product->k - next));
}

static void copy_panel(const struct pass *pass, const struct view *panel, struct tile *tile)
{
    const struct plan *const plan = &pass->job->plan;
    const struct kernels *const kernels = plan->kernels;
    char *const reals = pass->copy + plan->quads_size;
    tile->b_pitch = (ptrdiff_t)round_up(tile->columns, kernels->lanes) * kernels->real_size;
    tile->b = plan->quantised && !plan->expands ? pass->copy : reals;
    if (!plan->quantised)
        (plan->pairs ? kernels->load_pairs : kernels->load)(reals, tile->b_pitch, panel, tile->depth,
                                                            tile->columns);
    else if (plan->method == METHOD_COPY)
        kernels->gather(pass->copy, tile->b_pitch, panel, tile->depth, tile->columns);
    if (plan->expands)
        kernels->expand(reals, plan->method == METHOD_COPY ? pass->copy : panel->data, tile->b_pitch,
                        panel->dtype, tile->depth);
}

/* Points the tile at a panel, copying that first if need be, and returns the kernel for it. */
static inline tile_kernel *open_panel(const struct pass *pass, struct view panel, struct tile *tile)
{
    const struct plan *const plan = &pass->job->plan;
    const int64_t padded = round_up(tile->columns, plan->kernels->lanes);
    tile->b = panel.data;
    tile->b_pitch = plan->method == METHOD_DOT ? panel.column_step : panel.row_step;
    if (plan->in_place && (plan->method != METHOD_STREAM || padded == tile->columns))
        return plan->in_place;
    const struct view source = panel;
    copy_panel(pass, &source, tile);
    return plan->on_copy;
}

/* Always inlined: GCC drops calls to a function that only prefetches. */
__attribute__((always_inline)) static inline void
prefetch_block(const struct view *corner, const struct tile *tile, int row, int64_t column)
{
    if (!corner->data || corner->row_step == 0 || corner->column_step != dtype_size(corner->dtype))
        return;
    for (int i = 0; i < tile->rows; i++)
        for (ptrdiff_t at = 0; at < tile->columns * corner->column_step; at += CACHE_LINE)
            __builtin_prefetch(view_at(*corner, row + i, (ptrdiff_t)column).data + at, 0, 2);
}

/* What the tile's epilogue will read and write can arrive while its last run is multiplied. A matrix unit is
 * done too soon to make up for waiting here, so its kernel spreads the output's share over that time. */
__attribute__((always_inline)) static inline void
prefetch_epilogue(const struct pass *pass, struct tile *tile, int row, int64_t column)
{
    if (pass->job->plan.matrix) {
        const struct view corner = view_at(pass->corner.out, row, (ptrdiff_t)column);
        tile->out = opsi_rows_errand(&corner, tile->rows, tile->columns);
    } else {
        prefetch_block(&pass->corner.out, tile, row, column);
    }
    for (int i = 0; i < pass->patch.count; i++)
        prefetch_block(&pass->corner.in[i], tile, row, column);
}

__attribute__((noinline)) static void finish_tiers(struct pass *pass, const struct tile *tile, int row,
                                                   int64_t column)
{
    const struct kernels *const kernels = pass->job->plan.kernels;
    const struct map *const map = &pass->job->product->map;
    struct patch *const patch = &pass->patch;
    patch->columns = tile->columns;
    for (int done = 0; done < tile->rows; done += (int)patch->rows) {
        const struct span span = span_at(pass, row + done, tile->rows - done);
        patch->rows = span.rows;
        patch->sums = tile->sums + done * pass->job->plan.sums_pitch;
        patch->out = block_in(pass->corner.out, &map->out, span, column);
        for (int i = 0; i < patch->count; i++)
            patch->in[i] = pass->corner.in[i].data ? block_in(pass->corner.in[i], &map->in[i], span, column)
                                                   : pass->corner.in[i];
        kernels->evaluate(patch);
    }
}

static inline void finish(struct pass *pass, const struct tile *tile, int row, int64_t column)
{
    if (pass->job->tier_rows) {
        finish_tiers(pass, tile, row, column);
        return;
    }
    struct patch *const patch = &pass->patch;
    patch->rows = tile->rows;
    patch->columns = tile->columns;
    patch->sums = tile->sums;
    patch->out = view_at(pass->corner.out, row, (ptrdiff_t)column);
    for (int i = 0; i < patch->count; i++)
        patch->in[i] = pass->corner.in[i].data ? view_at(pass->corner.in[i], row, (ptrdiff_t)column)
                                               : pass->corner.in[i];
    pass->job->plan.kernels->evaluate(patch);
}

/* The block's rows against one run of a panel. `next_rows` is taken up once the tile's own errand is done. */
static inline void multiply_run(struct pass *pass, tile_kernel *kernel, struct tile *tile, int64_t column,
                                bool finishes, const struct errand **next_rows)
{
    const struct plan *const plan = &pass->job->plan;
    for (int row = 0; row < pass->rows; row += tile->rows) {
        if (*next_rows && tile->prefetch_steps <= 0) {
            tile->ahead = (*next_rows)->ahead;
            tile->prefetch_steps = (*next_rows)->steps;
            *next_rows = NULL;
        }
        tile->rows = next_height(pass->rows - row, plan->height);
        tile->out.steps = 0;
        if (finishes)
            prefetch_epilogue(pass, tile, row, column);
        kernel(tile);
        if (finishes)
            finish(pass, tile, row, column);
        tile->a += tile->rows * plan->a_pitch;
        tile->sums += tile->rows * plan->sums_pitch;
    }
}

static void multiply_stretch(struct pass *pass, const struct stretch *stretch)
{
    const struct plan *const plan = &pass->job->plan;
    const bool by_tile = stretch->last && plan->finish_by_tile;
    char *sums = pass->sums;
    struct tile tile;
    tile.a_pitch = plan->a_pitch;
    tile.b_dtype = pass->b.dtype;
    tile.configured_rows = 0;
    tile.order = plan->order;
    tile.lead = plan->lead;
    tile.ahead = stretch->next_panel.ahead;
    for (int64_t column = pass->first_column; column < pass->end_column; column += plan->width) {
        const bool more = column + plan->width < pass->end_column;
        const struct errand *next_rows = more || stretch->next_rows.steps == 0 ? NULL : &stretch->next_rows;
        tile.columns = more ? plan->width : (int)(pass->end_column - column);
        tile.ahead.at = plan->lookahead ? panel_ahead(pass, stretch, column) : 0;
        tile.ahead.row_end = tile.ahead.at + tile.ahead.row_bytes;
        tile.prefetch_steps = tile.ahead.at ? stretch->next_panel.steps : 0;
        tile.a = pass->staged;
        for (int done = 0; done < stretch->depth; done += tile.depth) {
            tile.depth = (int)least(plan->run, stretch->depth - done);
            tile.first = stretch->first && done == 0;
            tile.sums = sums;
            tile_kernel *const kernel =
                open_panel(pass, panel_at(pass, stretch->start + done, column), &tile);
            multiply_run(pass, kernel, &tile, column, by_tile && done + tile.depth == stretch->depth,
                         &next_rows);
        }
        if (stretch->last && !by_tile) {
            tile.rows = pass->rows;
            tile.sums = sums;
            finish(pass, &tile, 0, column);
        }
        sums += stretch->first && stretch->last ? 0 : pass->rows * plan->sums_pitch;
    }
}

static void sweep_stretch(struct pass *pass, const struct stretch *stretch)
{
    const struct plan *const plan = &pass->job->plan;
    const struct view b = weights_at(pass->b, stretch->start, pass->first_column);
    struct tile tile = {.a = pass->staged,
                        .b = b.data,
                        .b_pitch = b.row_step,
                        .b_dtype = b.dtype,
                        .sums = pass->sums,
                        .rows = 1,
                        .columns = (int)(pass->end_column - pass->first_column),
                        .depth = stretch->depth};
    if (stretch->first)
        memset(tile.sums, 0, (size_t)round_up(tile.columns, plan->width) * (size_t)plan->kernels->real_size);
    plan->in_place(&tile);
    for (int64_t column = pass->first_column; stretch->last && column < pass->end_column;
         column += plan->width) {
        tile.columns = (int)least(plan->width, pass->end_column - column);
        finish(pass, &tile, 0, column);
        tile.sums += plan->sums_pitch;
    }
}

static void multiply_block(struct pass *pass)
{
    const struct job *const job = pass->job;
    const struct product *const product = job->product;
    const struct plan *const plan = &job->plan;
    const struct view a = view_of(&product->map, &product->a, pass->batch);
    for (int64_t depth = 0; depth < product->k; depth += plan->depth) {
        struct stretch stretch;
        stretch.depth = (int)least(plan->depth, product->k - depth);
        stretch.first = depth == 0;
        stretch.last = depth + stretch.depth == product->k;
        stretch.start = depth;
        stretch.next_panel = (struct errand){.steps = 0};
        stretch.next_rows.steps = 0;
        if (plan->lookahead > 0) {
            const struct view first = panel_at(pass, depth, pass->first_column);
            stretch.next_panel = opsi_panel_errand(plan, &first, pass->rows, stretch.depth);
        }
        if (plan->prefetch_rows && !job->tier_rows)
            aim_at_next_rows(pass, &stretch, a);
        stage_stretch(pass, &stretch, a);
        (plan->method == METHOD_SWEEP ? sweep_stretch : multiply_stretch)(pass, &stretch);
    }
    if (plan->matrix)
        plan->kernels->matrix->release();
}

/* k = 0: every sum is zero, and only the epilogue is left. */
static void finish_empty_block(struct pass *pass)
{
    const struct plan *const plan = &pass->job->plan;
    struct tile tile = {.sums = pass->sums, .rows = pass->rows};
    memset(tile.sums, 0, (size_t)(pass->rows * plan->sums_pitch));
    for (int64_t column = pass->first_column; column < pass->end_column; column += plan->width) {
        tile.columns = (int)least(plan->width, pass->end_column - column);
        finish(pass, &tile, 0, column);
    }
}

static void enter_block(struct pass *pass, int64_t block)
{
    const struct plan *const plan = &pass->job->plan;
    const struct map *const map = &pass->job->product->map;
    int64_t row_block = 0, column_block = 0;
    pass->batch = 0;
    if (block > 0) { /* blocks that share their columns of b come together */
        row_block = block % plan->row_blocks;
        column_block = block / plan->row_blocks % plan->column_blocks;
        pass->batch = block / plan->row_blocks / plan->column_blocks;
    }
    pass->row = share_start(map->shape[ROW], row_block, plan->row_blocks);
    pass->rows = (int)(share_start(map->shape[ROW], row_block + 1, plan->row_blocks) - pass->row);
    pass->first_column = share_start(plan->panels, column_block, plan->column_blocks) * plan->width;
    pass->end_column = least(map->shape[COLUMN],
                             share_start(plan->panels, column_block + 1, plan->column_blocks) * plan->width);
    pass->b = view_of(map, &pass->job->product->b, pass->batch);
    pass->sums = pass->staged + pass->rows * plan->staged_row;
    aim_patch(&pass->corner, map, pass->batch, pass->job->tier_rows ? 0 : pass->row, 0);
}

/* A thread starts on the block of its own number, which is then likely to be in its cache, and goes on to
 * whichever is next. */
static void run_blocks(struct job *job, size_t thread, char *scratch)
{
    const struct product *const product = job->product;
    struct pass pass;
    pass.job = job;
    pass.copy = scratch;
    pass.staged = scratch + job->plan.copy_size;
    pass.patch.program = has_program(&product->map) ? &product->map.program : NULL;
    pass.patch.alpha = product->alpha;
    pass.patch.beta = product->beta;
    pass.patch.streaming = false;
    pass.patch.count = product->map.count;
    for (int64_t block = (int64_t)thread; block < job->plan.blocks;) {
        enter_block(&pass, block);
        if (product->k > 0)
            multiply_block(&pass);
        else
            finish_empty_block(&pass);
        if (job->plan.blocks == job->plan.threads)
            break;
        block = (int64_t)atomic_fetch_add_explicit(&job->blocks_taken, 1, memory_order_relaxed);
    }
}

static void run_in_workspace(void *argument, size_t thread)
{
    struct job *const job = argument;
    run_blocks(job, thread, job->workspace + thread * job->plan.scratch);
}

static void run_on_stack(void *argument, size_t thread)
{
    _Alignas(CACHE_LINE) char scratch[STACK_SCRATCH];
    run_blocks(argument, thread, scratch);
}

/* Matrices that share b, but whose strides kept them from being folded into one, as the rows of an image with
 * a border do, become the tiers of one tall matrix. So b is still read once for all of them. Returns the
 * height of a tier. */
static int64_t stack_tiers(struct product *stacked, const struct product *product)
{
    *stacked = *product;
    stacked->map.shape[ROW] *= product->map.shape[FIRST_BATCH];
    stacked->map.shape[FIRST_BATCH] = 1;
    return product->map.shape[ROW];
}

void opsi_cpu_product(const struct cpu *cpu, ops_workspace workspace, const struct product *product)
{
    struct product transposed, stacked;
    if (opsi_plan_prefers_transpose(product)) {
        transposed = *product;
        opsi_product_transpose(&transposed);
        product = &transposed;
    }
    const size_t skipped = -(uintptr_t)workspace.data % CACHE_LINE;
    const size_t usable = workspace.size > skipped ? workspace.size - skipped : 0;
    struct job job;
    job.tier_rows = 0;
    if (product->map.rank > FIRST_BATCH && product->b.stride[FIRST_BATCH] == 0) {
        job.tier_rows = stack_tiers(&stacked, product);
        product = &stacked;
    }
    job.product = product;
    job.workspace = usable ? (char *)workspace.data + skipped : NULL;
    job.layout = packed_layout(&cpu->set, product->b.dtype, product->k, product->map.shape[COLUMN]);
    opsi_plan(&job.plan, cpu, product, usable);
    job.plan.finish_by_tile &= job.tier_rows == 0;
    atomic_init(&job.blocks_taken, (size_t)job.plan.threads);
    team_run(&cpu->team, job.plan.threads, job.plan.scratch ? run_in_workspace : run_on_stack, &job);
    opsi_set_path(job.plan.method == METHOD_DOT ? cpu->set.paths->dot : cpu->set.paths->tile);
}
