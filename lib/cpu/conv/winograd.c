/* A task is a stack of squares against a band of panels:
 *
 *     for each panel
 *         for each run of channels       transform the squares, unless they are held from the panel before
 *             for each place in a square     multiply, with the tile kernel of products
 *         transform the sums back, and store them
 *
 * The filters are packed in that order, so they are one stream. */
#include "cpu/conv/winograd.h"

#include "cpu/conv/geometry.h"
#include "cpu/conv/kernels/contract.h"
#include "cpu/conv/pixels.h"
#include "cpu/conv/winograd_filters.h"
#include "cpu/product/prefetch.h"

enum { MOST_PLACES = LARGE_SIDE * LARGE_SIDE };

/* Pixels that kernels cannot take where they lie are staged, so many channels at a time. */
enum { STAGED_CHANNELS = 16, STAGED_PIXEL = STAGED_CHANNELS * sizeof(float) };

#define ROW_BYTES ((ptrdiff_t)sizeof(float[STAGED_PITCH]))

/* ---- Planning ---- */

static ptrdiff_t sums_pitch(const struct kernels *kernels)
{
    return kernels->product->tile_columns * (ptrdiff_t)sizeof(float);
}

/* A stack is as high as fits in this part of a core's cache, beside the filters that pass through it. */
enum { CACHED_EIGHTHS = 5 };

/* So many squares take long enough over the filters to hide their fetching. */
enum { HIDING_SQUARES = 12 };

void opsi_plan_winograd(struct winograd *plan, const ops_context *ctx, const struct conv *conv)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct kernels *const kernels = plan->kernels = set_for(cpu, OPS_FAST_MATH, false)->f32;
    const int64_t *const shape = conv->product.map.shape, side = plan->side = opsi_winograd_side(conv),
                         places = side * side;
    plan->across = divide_up(shape[ACROSS], side - 2);
    plan->down = divide_up(shape[DOWN], side - 2);
    const int64_t squares = plan->squares = plan->across * plan->down * shape[IMAGE];
    const int64_t groups = shape[CHANNEL_GROUP],
                  panels = divide_up(shape[COLUMN], kernels->product->tile_columns);
    plan->tasks = tasks_for(ctx, (double)(squares * groups) * (double)opsi_winograd_bytes(kernels, conv) /
                                     (kernels->lanes * kernels->real_size));

    const int64_t room = scratch_of(&plan->tasks) - (int64_t)MOST_PLACES * STAGED_PIXEL;
    const int64_t sums = places * sums_pitch(kernels), run = places / 2 * ROW_BYTES;
    const int64_t runs = divide_up(conv->channels, WINOGRAD_RUN), tile_rows = kernels->product->tile_rows;
    plan->held_runs = room / (runs * run + sums) >= least(squares, tile_rows) ? (int)runs : 1;
    const int64_t touched =
        places * least(conv->channels, (int64_t)plan->held_runs * WINOGRAD_RUN) * kernels->real_size + sums;
    const int64_t cached = greatest(HIDING_SQUARES, cpu->tuning.core_cache / 8 * CACHED_EIGHTHS / touched);
    plan->stacks = divide_up(squares, least(cached, room / (plan->held_runs * run + sums)));
    plan->bands = 1;
    const int64_t threads = plan->tasks.threads;
    while (groups * plan->stacks * plan->bands % threads != 0 &&
           groups * plan->stacks * plan->bands < 8 * threads)
        if (plan->bands < panels && squares / (plan->stacks + 1) < HIDING_SQUARES)
            plan->bands++;
        else if (plan->stacks < squares)
            plan->stacks++;
        else
            break;
    plan->height = (int)divide_up(squares, plan->stacks);
    plan->tasks.count = groups * plan->stacks * plan->bands;
}

/* ---- Running ---- */

struct task {
    const struct conv *conv;
    const struct winograd *plan;
    int64_t group, first_square;
    int squares;
    char *staged, *sums, *transformed;
};

/* Of its first output. */
static void place_square(int64_t at[CONV_AXES], const struct task *task, int square)
{
    const struct winograd *const plan = task->plan;
    const int64_t number = task->first_square + square, row = number / plan->across;
    at[ACROSS] = number % plan->across * (plan->side - 2);
    at[DOWN] = row % plan->down * (plan->side - 2);
    at[IMAGE] = row / plan->down;
    at[CHANNEL_GROUP] = task->group;
}

/* `at` is the square's corner in x, which may be padding. */
static void find_pixels(uintptr_t *table, const struct task *task, const int64_t corner[CONV_AXES],
                        int channels, bool stages)
{
    const struct conv *const conv = task->conv;
    const int side = task->plan->side;
    const struct range all = {0, side};
    const struct range columns = {steps_within(all, -corner[ACROSS], 1),
                                  steps_within(all, conv->across.input - corner[ACROSS], 1)};
    for (int row = 0; row < side; row++, table += side) {
        const int64_t at[] = {corner[COLUMN], corner[ACROSS] + columns.first, corner[DOWN] + row,
                              corner[IMAGE], corner[CHANNEL_GROUP]};
        for (int column = 0; column < side; column++)
            table[column] = (uintptr_t)opsi_zeros;
        if (length_of(columns) == 0 || at[DOWN] < 0 || at[DOWN] >= conv->down.input)
            continue;
        struct view from = pixels_at(&conv->product.a, at);
        if (stages) {
            char *const staged = task->staged + (ptrdiff_t)row * side * STAGED_PIXEL;
            task->plan->kernels->elements.load(staged, STAGED_PIXEL, &from, (int)length_of(columns),
                                               channels);
            from = (struct view){staged, OPS_F32, STAGED_PIXEL, sizeof(float)};
        }
        for (int64_t column = columns.first; column < columns.end; column++)
            table[column] = (uintptr_t)view_at(from, (ptrdiff_t)(column - columns.first), 0).data;
    }
}

static void transform_squares(const struct task *task, char *to, int64_t run, int depth)
{
    const struct conv *const conv = task->conv;
    const struct kernels *const kernels = task->plan->kernels;
    const int in_place = has_real_pixels(&conv->product.a, kernels) ? depth & -kernels->lanes : 0;
    for (int square = 0; square < task->squares; square++, to += ROW_BYTES) {
        int64_t corner[CONV_AXES];
        place_square(corner, task, square);
        corner[ACROSS] -= conv->across.before;
        corner[DOWN] -= conv->down.before;
        for (int done = 0, channels; done < depth; done += channels) {
            uintptr_t table[MOST_PLACES];
            channels = done < in_place ? in_place : (int)least(STAGED_CHANNELS, depth - done);
            corner[COLUMN] = run + done;
            find_pixels(table, task, corner, channels, done >= in_place);
            kernels->conv->to_winograd(task->plan->side, to + done * (ptrdiff_t)sizeof(float),
                                       task->squares * ROW_BYTES, table, channels);
        }
    }
}

/* Leaves the tile's b at the filters that come next, which it has prefetched. */
static void multiply_run(const struct task *task, struct tile *tile, const char *transformed)
{
    const struct kernels *const kernels = task->plan->kernels;
    const int tiles = (int)divide_up(task->squares, kernels->product->tile_rows);
    const int low = task->squares / tiles, higher = task->squares % tiles;
    const ptrdiff_t bytes = tile->depth * tile->b_pitch;
    struct prefetch_range next = opsi_stream_range(bytes, tiles * tile->depth);
    tile->sums = task->sums;
    for (int place = 0; place < task->plan->side * task->plan->side; place++, tile->b += bytes) {
        next.at = (uintptr_t)(tile->b + bytes);
        next.row_end = next.at + next.row_bytes;
        tile->prefetch = next;
        tile->a = transformed + (ptrdiff_t)(place / 2) * task->squares * ROW_BYTES +
                  place % 2 * (ptrdiff_t)sizeof(float[WINOGRAD_RUN]);
        for (int i = 0; i < tiles; i++) {
            tile->rows = low + (i < higher);
            kernels->product->tile[STORED_REAL](tile);
            tile->a += tile->rows * ROW_BYTES;
            tile->sums += tile->rows * sums_pitch(kernels);
        }
    }
}

/* Each place now holds one output of every square. Those of squares side by side are stored together. */
static void store_outputs(const struct task *task, int64_t column, int channels)
{
    const struct winograd *const plan = task->plan;
    const struct map *const map = &task->conv->product.map;
    const ptrdiff_t pitch = sums_pitch(plan->kernels);
    const int step = plan->side - 2;
    for (int first = 0, count; first < task->squares; first += count) {
        struct finished finished = {.at = {column}, .step = step, .channels = channels};
        place_square(finished.at, task, first);
        const int64_t left = finished.at[ACROSS], top = finished.at[DOWN];
        count = (int)least(task->squares - first, plan->across - left / step);
        for (int square = first; square < first + count; square++)
            plan->kernels->conv->from_winograd(plan->side, task->sums + square * pitch, task->squares * pitch,
                                               channels);
        for (int place = 0; place < step * step; place++) {
            finished.at[ACROSS] = left + place % step;
            finished.at[DOWN] = top + place / step;
            finished.pixels =
                count - (finished.at[ACROSS] + (int64_t)(count - 1) * step >= map->shape[ACROSS]);
            finished.sums = task->sums + (place * task->squares + first) * pitch;
            if (finished.pixels > 0 && finished.at[DOWN] < map->shape[DOWN])
                opsi_store_pixels(plan->kernels, map, &finished);
        }
    }
}

void opsi_winograd_task(const struct conv *conv, const struct winograd *plan, int64_t number, char *scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const int64_t stack = number % plan->stacks, band = number / plan->stacks % plan->bands;
    const int64_t width = kernels->product->tile_columns, count = conv->product.map.shape[COLUMN];
    const int64_t panels = divide_up(count, width), first = share_start(panels, band, plan->bands) * width;
    const int64_t end = least(count, share_start(panels, band + 1, plan->bands) * width);
    const ptrdiff_t places = (ptrdiff_t)plan->side * plan->side;
    struct task task = {conv, plan, number / plan->stacks / plan->bands,
                        share_start(plan->squares, stack, plan->stacks), .staged = scratch};
    task.squares = (int)(share_start(plan->squares, stack + 1, plan->stacks) - task.first_square);
    task.sums = scratch + (ptrdiff_t)MOST_PLACES * STAGED_PIXEL;
    task.transformed = task.sums + places * task.squares * sums_pitch(kernels);

    const bool holds_all = (int64_t)plan->held_runs * WINOGRAD_RUN >= conv->channels;
    struct tile tile = {.b = conv->product.b.data + task.group * opsi_winograd_bytes(kernels, conv) +
                             first * places * conv->channels * kernels->real_size,
                        .a_pitch = ROW_BYTES};
    for (int64_t column = first; column < end; column += width) {
        char *transformed = task.transformed;
        tile.columns = (int)least(width, end - column);
        tile.b_pitch = (ptrdiff_t)round_up(tile.columns, kernels->lanes) * kernels->real_size;
        for (int64_t run = 0; run < conv->channels; run += tile.depth) {
            tile.depth = (int)least(WINOGRAD_RUN, conv->channels - run);
            tile.first = run == 0;
            if (column == first || !holds_all)
                transform_squares(&task, transformed, run, tile.depth);
            multiply_run(&task, &tile, transformed);
            transformed += holds_all ? places / 2 * task.squares * ROW_BYTES : 0;
        }
        store_outputs(&task, column, tile.columns);
    }
}
