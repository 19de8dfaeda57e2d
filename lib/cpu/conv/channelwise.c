/* Cuts the output into blocks, and moves their pixels to and from scratch memory where that is needed. */
#include "cpu/conv/channelwise.h"

#include <string.h>

/* A block's largest rectangle. Its rows of x stay in a cache until the windows below have used them, however
 * wide the image is. */
enum { MOST_ROWS = 16, MOST_COLUMNS = 64 };

static int64_t span_of(const struct window_axis *axis, int64_t outputs)
{
    return least(axis->input, (outputs - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1);
}

static int64_t pitch_of(const struct kernels *kernels, int64_t channels)
{
    return round_up(channels, kernels->lanes) * kernels->real_size;
}

static ptrdiff_t sums_pitch(const struct kernels *kernels)
{
    return (ptrdiff_t)kernels->product->tile_columns * kernels->real_size;
}

/* Whether blocks of the plan's size fit in so many bytes. */
static bool lay_out(struct channelwise *plan, const struct conv *conv, struct needs needs, int64_t room)
{
    const int64_t *const size = plan->size, pitch = pitch_of(plan->kernels, size[COLUMN]);
    const int64_t own = needs.fixed + needs.for_each_channel * (pitch / plan->kernels->real_size);
    const int64_t sums = plan->writes_out ? 0 : size[DOWN] * size[ACROSS] * sums_pitch(plan->kernels);
    const double spanned =
        (double)span_of(&conv->down, size[DOWN]) * (double)span_of(&conv->across, size[ACROSS]);
    const double staged = plan->reads_x ? 0 : plan->stages_block ? spanned : (double)needs.piece;
    plan->sums_start = (ptrdiff_t)round_up(own, CACHE_LINE);
    plan->staged_start = plan->sums_start + (ptrdiff_t)round_up(sums, CACHE_LINE);
    return (double)plan->staged_start + staged * (double)pitch <= (double)room;
}

static int64_t half_of(int64_t size, int64_t unit)
{
    return round_up(divide_up(size, 2), unit);
}

static bool works_in_place(const struct channelwise *plan)
{
    return plan->reads_x || plan->writes_out;
}

/* Rows go first, and channels last. */
static bool shrink_to_fit(struct channelwise *plan, const struct conv *conv, struct needs needs, int64_t room)
{
    int64_t *const size = plan->size;
    const bool has_pixels = !plan->reads_x || !plan->writes_out;
    const int64_t fewest_channels = (int64_t)plan->kernels->lanes * (works_in_place(plan) ? 2 : 1);
    while (!lay_out(plan, conv, needs, room))
        if (has_pixels && size[DOWN] > 1)
            size[DOWN] = half_of(size[DOWN], 1);
        else if (has_pixels && size[ACROSS] > 1)
            size[ACROSS] = half_of(size[ACROSS], 1);
        else if (size[COLUMN] > fewest_channels)
            size[COLUMN] = half_of(size[COLUMN], plan->kernels->lanes);
        else
            return false;
    return true;
}

static int64_t count_blocks(struct channelwise *plan, const int64_t shape[CONV_AXES])
{
    int64_t count = 1;
    for (int axis = 0; axis < CONV_AXES; axis++)
        count *= plan->count[axis] = divide_up(shape[axis], plan->size[axis]);
    return count;
}

/* Until the threads can have equal shares. */
static void share_out(struct channelwise *plan, const int64_t shape[CONV_AXES])
{
    enum { AMPLE_BLOCKS = 8 };
    const int64_t threads = plan->tasks.threads, lanes = plan->kernels->lanes;
    int64_t *const size = plan->size;
    for (;;) {
        const int64_t count = plan->tasks.count = count_blocks(plan, shape);
        if (count % threads == 0 || count >= AMPLE_BLOCKS * threads)
            break;
        if (size[DOWN] > 1)
            size[DOWN] = least(size[DOWN] - 1, divide_up(shape[DOWN], plan->count[DOWN] + 1));
        else if (size[COLUMN] > 2 * lanes)
            size[COLUMN] = half_of(size[COLUMN], lanes);
        else
            break;
    }
    size[DOWN] = divide_up(shape[DOWN], plan->count[DOWN]);
}

bool opsi_plan_channelwise(struct channelwise *plan, const ops_context *ctx, const struct conv *conv,
                           struct needs needs, bool finishes)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct map *const map = &conv->product.map;
    const int64_t *const shape = map->shape;
    const struct kernels *const kernels = plan->kernels =
        opsi_row_kernels_for(set_for(cpu, map->flags, map->is_f64), map->is_f64);
    const double taps = (double)conv->across.size * (double)conv->down.size;
    plan->tasks = tasks_for(ctx, (double)size_of_axes(map, COLUMN, CONV_AXES) * (taps + 2) / kernels->lanes);

    /* A kernel that works in place steps its last vector back, so there must be a whole one. */
    const bool has_vectors = shape[COLUMN] >= kernels->lanes;
    plan->reads_x = has_vectors && has_real_pixels(&conv->product.a, kernels);
    plan->writes_out = has_vectors && has_real_pixels(&map->out, kernels) && finishes;
    plan->stages_block = !plan->reads_x;
    const int64_t widest =
        plan->reads_x && plan->writes_out ? ZERO_BYTES / kernels->real_size : kernels->product->tile_columns;
    const int64_t channels =
        round_up(divide_up(shape[COLUMN], divide_up(shape[COLUMN], widest)), kernels->lanes);
    const int64_t largest[CONV_AXES] = {channels, least(shape[ACROSS], MOST_COLUMNS),
                                        least(shape[DOWN], MOST_ROWS), 1, 1};
    const int64_t room = least(scratch_of(&plan->tasks), greatest(cpu->tuning.core_cache / 4, STACK_SCRATCH));
    memcpy(plan->size, largest, sizeof largest);
    if (!shrink_to_fit(plan, conv, needs, room)) {
        plan->stages_block = plan->writes_out = false;
        plan->size[COLUMN] = least(channels, kernels->product->tile_columns);
        if (needs.piece == 0 || !shrink_to_fit(plan, conv, needs, room))
            return false;
    }
    share_out(plan, shape);
    return true;
}

static struct image in_place(const struct operand *operand, const struct block *block)
{
    const int64_t at[CONV_AXES] = {block->at[COLUMN], 0, 0, block->at[IMAGE], block->at[CHANNEL_GROUP]};
    const struct view view = pixels_at(operand, at);
    return (struct image){view.data, 0, 0, (ptrdiff_t)byte_step(operand, DOWN), view.row_step};
}

/* Rows with no gaps are taken as one, which gives a transpose its whole squares. */
static int rows_at_once(const struct operand *operand, struct range rows, struct range columns)
{
    return operand->stride[DOWN] == operand->stride[ACROSS] * length_of(columns) ? (int)length_of(rows) : 1;
}

static struct image staged(const struct conv *conv, const struct kernels *kernels, const struct block *block,
                           char *to)
{
    const struct range rows = places_under(&conv->down, block->rows);
    const struct range columns = places_under(&conv->across, block->columns);
    const ptrdiff_t pitch = (ptrdiff_t)pitch_of(kernels, block->channels);
    const struct image image = {to, rows.first, columns.first, (ptrdiff_t)length_of(columns) * pitch, pitch};
    const int height = rows_at_once(&conv->product.a, rows, columns);
    for (int64_t row = rows.first; row < rows.end && length_of(columns) > 0; row += height) {
        const int64_t at[] = {block->at[COLUMN], columns.first, row, block->at[IMAGE], 0};
        const struct view from = pixels_at(&conv->product.a, at);
        kernels->elements.load(pixel_in(&image, row, columns.first), pitch, &from,
                               height * (int)length_of(columns), block->channels);
    }
    return image;
}

void opsi_open_block(struct block *block, const struct conv *conv, const struct channelwise *plan,
                     int64_t number, char *scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const struct map *const map = &conv->product.map;
    int64_t *const at = block->at, end[CONV_AXES];
    for (int axis = 0; axis < CONV_AXES; number /= plan->count[axis++]) {
        at[axis] = number % plan->count[axis] * plan->size[axis];
        end[axis] = least(at[axis] + plan->size[axis], map->shape[axis]);
    }
    if (works_in_place(plan)) { /* the last block takes what it lacks of a vector from the one before */
        const int64_t last_vector = map->shape[COLUMN] - kernels->lanes;
        at[COLUMN] = least(at[COLUMN], last_vector);
        end[COLUMN] = end[COLUMN] < map->shape[COLUMN] ? least(end[COLUMN], last_vector) : end[COLUMN];
    }
    block->rows = (struct range){at[DOWN], end[DOWN]};
    block->columns = (struct range){at[ACROSS], end[ACROSS]};
    block->channels = (int)(end[COLUMN] - at[COLUMN]);
    block->width = (int)greatest(block->channels, kernels->lanes);
    block->x = plan->stages_block ? staged(conv, kernels, block, scratch + plan->staged_start)
                                  : in_place(&conv->product.a, block);
    const ptrdiff_t pitch = sums_pitch(kernels);
    block->out = plan->writes_out ? in_place(&map->out, block)
                                  : (struct image){scratch + plan->sums_start, at[DOWN], at[ACROSS],
                                                   (ptrdiff_t)length_of(block->columns) * pitch, pitch};
}

void opsi_close_block(const struct block *block, const struct conv *conv, const struct channelwise *plan)
{
    const struct map *const map = &conv->product.map;
    if (plan->writes_out)
        return;
    int height = rows_at_once(&map->out, block->rows, block->columns);
    for (int i = 1; i < map->count; i++)
        height = (int)least(height, rows_at_once(&map->in[i], block->rows, block->columns));
    struct finished finished = {.pixels = height * (int)length_of(block->columns),
                                .step = 1,
                                .channels = block->channels,
                                .have_bias = true};
    memcpy(finished.at, block->at, sizeof finished.at);
    for (; finished.at[DOWN] < block->rows.end; finished.at[DOWN] += height) {
        finished.sums = pixel_in(&block->out, finished.at[DOWN], block->columns.first);
        opsi_store_pixels(plan->kernels, map, &finished);
    }
}
