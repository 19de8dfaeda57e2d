/* Carries out a plan. For each block of the output and each stretch of k: stage the rows of a, then take the
 * panels of b in turn, prefetching the next while multiplying this one. After the last stretch a tile's sums
 * get their bias and expression, and are stored once. */
#include "cpu/plan.h"

#include <stdatomic.h>
#include <string.h>

struct job {
    const struct product *product;
    struct plan plan;
    struct packed_layout layout;
    char *workspace;
    _Alignas(CACHE_LINE) atomic_size_t blocks_taken;
};

/* One thread's way through one block. */
struct pass {
    const struct job *job;
    int64_t batch, row, first_column, end_column;
    int rows;
    struct block b;
    char *copy, *staged, *sums;
    struct patch patch;
};

/* A panel of b. */
struct place {
    int64_t depth, column;
};

static int depth_at(const struct job *job, struct place place)
{
    return (int)least(job->plan.depth, job->product->k - place.depth);
}

static int width_at(const struct pass *pass, struct place place)
{
    return (int)least(pass->job->plan.width, pass->end_column - place.column);
}

static void stage(const struct pass *pass, struct block a, int depth)
{
    const struct plan *const plan = &pass->job->plan;
    if (plan->format != FORMAT_BOTH_PAIRS) {
        plan->kernels->load(pass->staged, plan->a_pitch, &a, pass->rows, depth);
        return;
    }
    for (int row = 0; row < pass->rows; row++) {
        uint16_t *const to = (uint16_t *)(pass->staged + row * plan->a_pitch);
        memcpy(to, block_at(a, row, 0).data, (size_t)depth * sizeof *to);
        if (depth % 2 != 0)
            to[depth] = 0;
    }
}

static struct block panel_at(const struct pass *pass, struct place place)
{
    const struct job *const job = pass->job;
    if (job->plan.method != METHOD_PACKED)
        return block_at(pass->b, (ptrdiff_t)place.depth, (ptrdiff_t)place.column);
    const struct packed_panel panel = packed_panel(&job->layout, place.depth, place.column);
    return (struct block){pass->b.data + panel.offset, pass->b.dtype, panel.pitch,
                          (ptrdiff_t)job->layout.element};
}

/* Points the tile at a panel, copying that first if need be, and returns the kernel for it. */
static tile_kernel *open_panel(const struct pass *pass, struct place place, struct tile *tile)
{
    const struct plan *const plan = &pass->job->plan;
    const struct kernels *const kernels = plan->kernels;
    const struct block panel = panel_at(pass, place);
    tile->b = panel.data;
    tile->b_pitch = plan->method == METHOD_DOT ? panel.column_step : panel.row_step;
    if (plan->method == METHOD_DOT)
        return kernels->dot[plan->format];
    if (plan->method == METHOD_PACKED
            ? kernels->tile[plan->format] != NULL
            : plan->method == METHOD_STREAM && (tile->columns & (kernels->lanes - 1)) == 0)
        return kernels->tile[plan->format];

    const bool pairs = plan->format == FORMAT_BOTH_PAIRS;
    tile->b = pass->copy;
    tile->b_pitch = (ptrdiff_t)round_up(tile->columns, kernels->lanes) * kernels->real_size;
    (pairs ? kernels->load_pairs : kernels->load)(pass->copy, tile->b_pitch, &panel, tile->depth,
                                                  tile->columns);
    return kernels->tile[pairs ? FORMAT_BOTH_PAIRS : FORMAT_REAL];
}

/* Aims the prefetches at the panel after this one, and returns how many cache lines that has. */
static int aim_ahead(const struct pass *pass, struct place place, struct ahead *ahead)
{
    const struct job *const job = pass->job;
    place.column += job->plan.width;
    if (place.column >= pass->end_column)
        place = (struct place){place.depth + job->plan.depth, pass->first_column};
    if (place.depth >= job->product->k || job->plan.method == METHOD_DOT)
        return 0;

    const struct block next = panel_at(pass, place);
    const ptrdiff_t size = (ptrdiff_t)dtype_size(next.dtype);
    ptrdiff_t rows, row_bytes, pitch;
    if (job->plan.method == METHOD_PACKED) {
        rows = 1;
        pitch = row_bytes = packed_panel(&job->layout, place.depth, place.column).size;
    } else if (next.column_step == size) {
        rows = depth_at(job, place);
        row_bytes = width_at(pass, place) * size;
        pitch = next.row_step;
    } else if (next.row_step == size) {
        rows = width_at(pass, place);
        row_bytes = depth_at(job, place) * size;
        pitch = next.column_step;
    } else {
        return 0;
    }
    /* A row that starts inside a cache line also ends inside one. */
    if (((uintptr_t)next.data | (uintptr_t)pitch) % CACHE_LINE != 0)
        row_bytes += CACHE_LINE - 1;
    const uintptr_t start = (uintptr_t)next.data;
    *ahead = (struct ahead){start, start + (uintptr_t)row_bytes, (uintptr_t)row_bytes, (uintptr_t)pitch, 0};
    return (int)(rows * divide_up(row_bytes, CACHE_LINE));
}

static void finish(struct pass *pass, const struct tile *tile, int row, int64_t column)
{
    pass->patch.rows = tile->rows;
    pass->patch.columns = tile->columns;
    pass->patch.sums = tile->sums;
    aim_patch(&pass->patch, &pass->job->product->map, pass->batch, pass->row + row, column);
    pass->job->plan.kernels->evaluate(&pass->patch);
}

static void multiply_panel(struct pass *pass, struct place place, char *sums)
{
    const struct job *const job = pass->job;
    const struct plan *const plan = &job->plan;
    const struct kernels *const kernels = plan->kernels;
    struct tile tile = {.a_pitch = plan->a_pitch,
                        .columns = width_at(pass, place),
                        .depth = depth_at(job, place),
                        .first = place.depth == 0};
    const bool last = place.depth + tile.depth == job->product->k;
    tile_kernel *const kernel = open_panel(pass, place, &tile);

    const int height = plan->method == METHOD_DOT ? pass->rows : kernels->tile_rows;
    const int steps = plan->format >= FORMAT_PAIRS ? (tile.depth + 1) / 2 : tile.depth;
    int lines = aim_ahead(pass, place, &tile.ahead);
    const int rate = lines == 0 ? 0 : (int)least(divide_up(lines, steps * divide_up(pass->rows, height)), 8);
    for (int row = 0; row < pass->rows; row += tile.rows, lines -= rate * steps) {
        tile.rows = next_height(pass->rows - row, height);
        tile.a = pass->staged + row * plan->a_pitch;
        tile.sums = sums + (ptrdiff_t)row * kernels->tile_columns * kernels->real_size;
        tile.ahead.lines = lines > 0 ? rate : 0;
        kernel(&tile);
        if (last)
            finish(pass, &tile, row, place.column);
    }
}

static void multiply_block(struct pass *pass)
{
    const struct job *const job = pass->job;
    const struct product *const product = job->product;
    const struct plan *const plan = &job->plan;
    const struct block a = block_of(&product->map, &product->a, pass->batch);
    const ptrdiff_t sums_step =
        product->k > plan->depth
            ? (ptrdiff_t)pass->rows * plan->kernels->tile_columns * plan->kernels->real_size
            : 0;
    for (struct place place = {0, 0}; place.depth < product->k; place.depth += plan->depth) {
        stage(pass, block_at(a, (ptrdiff_t)pass->row, (ptrdiff_t)place.depth), depth_at(job, place));
        char *sums = pass->sums;
        for (place.column = pass->first_column; place.column < pass->end_column;
             place.column += plan->width) {
            multiply_panel(pass, place, sums);
            sums += sums_step;
        }
    }
}

/* k = 0: every sum is zero, and only the epilogue is left. */
static void finish_empty_block(struct pass *pass)
{
    const struct plan *const plan = &pass->job->plan;
    struct tile tile = {.sums = pass->sums, .rows = pass->rows};
    memset(tile.sums, 0,
           (size_t)pass->rows * (size_t)(plan->kernels->tile_columns * plan->kernels->real_size));
    for (struct place place = {0, pass->first_column}; place.column < pass->end_column;
         place.column += plan->width) {
        tile.columns = width_at(pass, place);
        finish(pass, &tile, 0, place.column);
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
    pass->b = block_of(map, &pass->job->product->b, pass->batch);
    pass->sums = pass->staged + pass->rows * plan->a_pitch;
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
    pass.patch.program = product->map.program;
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

void opsi_cpu_product(const struct cpu *cpu, ops_workspace workspace, const struct product *product)
{
    struct product transposed;
    if (opsi_plan_prefers_transpose(product)) {
        transposed = *product;
        opsi_product_transpose(&transposed);
        product = &transposed;
    }
    const size_t skipped = -(uintptr_t)workspace.data % CACHE_LINE;
    const size_t usable = workspace.size > skipped ? workspace.size - skipped : 0;
    struct job job;
    job.product = product;
    job.workspace = usable ? (char *)workspace.data + skipped : NULL;
    job.layout = packed_layout(&cpu->set, product->b.dtype, product->k, product->map.shape[COLUMN]);
    opsi_plan(&job.plan, cpu, product, usable);
    atomic_init(&job.blocks_taken, (size_t)job.plan.threads);
    team_run(&cpu->team, job.plan.threads, job.plan.scratch ? run_in_workspace : run_on_stack, &job);
    opsi_set_path(job.plan.method == METHOD_DOT ? cpu->set.paths->dot : cpu->set.paths->tile);
}
