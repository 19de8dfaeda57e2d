/* The source that stages windows. A run of k is cut into pieces, each of which is contiguous in x: the
 * channels of one tap, or of a whole row of taps. Long pieces of reals are not copied, but staged by their
 * addresses. */
#include "cpu/conv/dense.h"

#include "cpu/conv/filters.h"
#include "cpu/conv/geometry.h"
#include "cpu/conv/pixels.h"
#include "cpu/product/regions.h"
#include "dispatch/core/simplify.h"

#include <string.h>

struct windows {
    struct source source;
    const struct conv *conv;
    const struct dense *plan;
};

/* Those of a region's rows that are neighbours in one row of the output. */
struct line {
    int64_t at[CONV_AXES];
    struct range columns;
    int rows_left;
};

static struct line first_line(const struct nest *nest)
{
    const struct windows *const self = (const struct windows *)nest->source;
    const struct dense *const plan = self->plan;
    const int64_t pixel = nest->region.batch * self->conv->product.map.shape[ROW] + nest->region.row;
    const int64_t row = pixel / plan->width, image = row / plan->height, column = pixel % plan->width;
    return (struct line){
        {[DOWN] = row % plan->height, [IMAGE] = image % plan->images, [CHANNEL_GROUP] = image / plan->images},
        {column, least(plan->width, column + nest->region.rows)},
        nest->region.rows};
}

static void next_line(struct line *line, const struct dense *plan)
{
    line->rows_left -= (int)length_of(line->columns);
    line->columns = (struct range){0, least(plan->width, line->rows_left)};
    if (++line->at[DOWN] == plan->height) {
        line->at[DOWN] = 0;
        line->at[IMAGE]++;
    }
}

/* Some taps of one row of the filters, and some of their elements, counted from the first tap's first
 * channel. */
struct piece {
    int64_t row;
    struct range taps, elements;
};

static struct piece first_piece(const struct conv *conv, int64_t taps, int64_t start, int depth)
{
    const int64_t length = taps * conv->channels, tap = start / length * taps, first = start % length;
    const int64_t column = tap % conv->across.size;
    return (struct piece){
        tap / conv->across.size, {column, column + taps}, {first, least(length, first + depth)}};
}

/* `left` is what the run has after this piece. */
static void next_piece(struct piece *piece, const struct conv *conv, int64_t left)
{
    const int64_t taps = length_of(piece->taps),
                  column = piece->taps.end < conv->across.size ? piece->taps.end : 0;
    *piece = (struct piece){
        piece->row + (column == 0), {column, column + taps}, {0, least(taps * conv->channels, left)}};
}

/* Where an element of the piece is, for one window. The view's rows are the windows from that one on. */
static struct view piece_at(const struct conv *conv, const struct line *line, const struct piece *piece,
                            int64_t column, int64_t element)
{
    const int64_t at[] = {element, place_of(&conv->across, column, piece->taps.first),
                          place_of(&conv->down, line->at[DOWN], piece->row), line->at[IMAGE],
                          line->at[CHANNEL_GROUP]};
    struct view view = pixels_at(&conv->product.a, at);
    view.row_step *= conv->across.stride < conv->across.input ? conv->across.stride : 0;
    return view;
}

static bool is_padding(const struct conv *conv, const struct line *line, const struct piece *piece)
{
    return !holds((struct range){0, conv->down.input}, place_of(&conv->down, line->at[DOWN], piece->row));
}

/* The windows of the line that have all of the piece on x. */
static struct range whole_in(const struct conv *conv, const struct line *line, const struct piece *piece)
{
    return is_padding(conv, line, piece) ? (struct range){line->columns.first, line->columns.first}
                                         : outputs_inside(&conv->across, line->columns, piece->taps);
}

static void copy_halves(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns)
{
    for (int row = 0; row < rows; row++)
        memcpy(to + row * pitch, view_at(*from, row, 0).data, (size_t)columns * sizeof(uint16_t));
}

/* A copy may write past its end, so everything goes from left to right. */
static void copy_piece(const struct conv *conv, const struct plan *plan, const struct line *line,
                       const struct piece *piece, char *to)
{
    copy_kernel *const copy = is_in_pairs(plan->method.staging) ? copy_halves : plan->kernels->elements.load;
    const ptrdiff_t pitch = plan->k_block.a_pitch, size = staged_size(plan->kernels, plan->method.staging);
    const struct range whole = whole_in(conv, line, piece), all = piece->elements;
    for (int64_t column = line->columns.first, rows; column < line->columns.end;
         column += rows, to += rows * pitch) {
        struct range real = all;
        rows = holds(whole, column) ? whole.end - column : 1;
        if (!holds(whole, column)) {
            const struct range taps = taps_inside(&conv->across, column, piece->taps);
            const int64_t taps_end = is_padding(conv, line, piece) ? taps.first : taps.end;
            real.first = steps_within(all, (taps.first - piece->taps.first) * conv->channels, 1);
            real.end = steps_within(all, (taps_end - piece->taps.first) * conv->channels, 1);
            memset(to, 0, (size_t)((real.first - all.first) * size));
        }
        if (length_of(real) > 0) {
            const struct view from = piece_at(conv, line, piece, column, real.first);
            copy(to + (real.first - all.first) * size, pitch, &from, (int)rows, (int)length_of(real));
        }
        if (real.end < all.end)
            memset(to + (real.end - all.first) * size, 0, (size_t)((all.end - real.end) * size));
    }
}

/* A piece that is only partly padding is copied, to its place after the addresses. One that is all padding
 * may be skipped, unless 0 times a weight could be NaN. */
static void address_piece(const struct conv *conv, const struct dense *dense, const struct line *line,
                          const struct piece *piece, char *to, int number, int done)
{
    const struct plan *const plan = &dense->product;
    const ptrdiff_t pitch = plan->k_block.a_pitch;
    const struct range whole = whole_in(conv, line, piece);
    const struct view from = length_of(whole) > 0
                                 ? piece_at(conv, line, piece, whole.first, piece->elements.first)
                                 : (struct view){0};
    const bool all_or_none = length_of(piece->taps) == 1 || is_padding(conv, line, piece);
    const uint32_t may_skip = dense->finite && *dense->finite ? 1U << number : 0;
    for (int64_t column = line->columns.first; column < line->columns.end; column++, to += pitch) {
        struct addressed_row *const row = (struct addressed_row *)to;
        row->length[number] = (uint16_t)length_of(piece->elements);
        if (number == 0)
            row->skippable = 0;
        if (holds(whole, column)) {
            row->piece[number] = from.data + (column - whole.first) * from.row_step;
        } else if (all_or_none) {
            row->piece[number] = opsi_zeros;
            row->skippable |= may_skip;
        } else {
            char *const copy = (char *)(row + 1) + done * (ptrdiff_t)sizeof(float);
            struct line alone = *line;
            alone.columns = (struct range){column, column + 1};
            copy_piece(conv, plan, &alone, piece, copy);
            row->piece[number] = copy;
        }
    }
}

/* In x. It could overflow where no window has two taps on x. */
static int64_t tap_stride(const struct conv *conv)
{
    return conv->across.dilation < conv->across.input ? conv->product.a.stride[ACROSS] * conv->across.dilation
                                                      : 0;
}

static bool has_contiguous_taps(const struct conv *conv)
{
    return tap_stride(conv) != 0 && tap_stride(conv) == conv->channels * conv->product.a.stride[COLUMN];
}

/* Whether a row of taps can be one piece, though it is addressed. A copy may write a vector past its end. */
static bool has_room_for_copies(const struct conv *conv)
{
    const int64_t room = (int64_t)(sizeof(float[RUN]) - sizeof(struct addressed_row));
    return has_contiguous_taps(conv) && conv->down.size <= MOST_PIECES &&
           conv->product.k <= room / (int64_t)sizeof(float);
}

/* Kernels that take k in steps read past its end. */
static void finish_copies(const struct plan *plan, char *to, int rows, int depth)
{
    const ptrdiff_t pitch = plan->k_block.a_pitch, size = staged_size(plan->kernels, plan->method.staging);
    for (int row = 0; row < rows && plan->method.step > 1; row++)
        memset(to + row * pitch + depth * size, 0, (size_t)((-depth & (MATRIX_DEPTH - 1)) * size));
    if (plan->method.quantise)
        plan->method.quantise(to, pitch, rows, depth);
}

static void stage_windows(const struct nest *nest, char *staged, int64_t start, int depth)
{
    const struct windows *const self = (const struct windows *)nest->source;
    const struct conv *const conv = self->conv;
    const struct plan *const plan = nest->plan;
    const bool by_address = plan->method.staging == STAGE_ADDRESSES;
    const ptrdiff_t pitch = plan->k_block.a_pitch, size = staged_size(plan->kernels, plan->method.staging);
    const struct piece first = first_piece(
        conv, (by_address ? has_room_for_copies(conv) : has_contiguous_taps(conv)) ? conv->across.size : 1,
        start, depth);
    char *to = staged;
    for (struct line line = first_line(nest); line.rows_left > 0; next_line(&line, self->plan)) {
        struct piece piece = first;
        for (int done = 0, number = 0; done < depth; next_piece(&piece, conv, depth - done), number++) {
            if (by_address)
                address_piece(conv, self->plan, &line, &piece, to, number, done);
            else
                copy_piece(conv, plan, &line, &piece, to + done * size);
            done += (int)length_of(piece.elements);
        }
        to += length_of(line.columns) * pitch;
    }
    if (!by_address)
        finish_copies(plan, staged, nest->region.rows, depth);
}

static void copy_filters(const struct nest *nest, const struct tile *tile, int64_t start, int64_t column)
{
    const struct conv *const conv = ((const struct windows *)nest->source)->conv;
    const int64_t size = dtype_size(nest->b.dtype);
    struct piece piece = first_piece(conv, 1, start, tile->depth);
    for (int done = 0; done < tile->depth; next_piece(&piece, conv, tile->depth - done)) {
        struct view from = view_at(nest->b, (ptrdiff_t)piece.elements.first, (ptrdiff_t)column);
        from.data +=
            (piece.row * conv->down.filter_stride + piece.taps.first * conv->across.filter_stride) * size;
        nest->plan->kernels->elements.load(nest->scratch + done * tile->b_pitch, tile->b_pitch, &from,
                                           (int)length_of(piece.elements), tile->columns);
        done += (int)length_of(piece.elements);
    }
}

static bool is_pointwise(const struct window_axis *axis)
{
    return axis->size == 1 && axis->before == 0 && axis->after == 0;
}

/* Products have better ways with weights that are not packed. */
static void reduce_to_product(struct conv *conv)
{
    struct product *const product = &conv->product;
    product->a.stride[ACROSS] *= product->map.shape[ACROSS] > 1 ? conv->across.stride : 0;
    product->a.stride[DOWN] *= product->map.shape[DOWN] > 1 ? conv->down.stride : 0;
    opsi_product_simplify(product);
}

void opsi_plan_dense(struct dense *plan, const ops_context *ctx, struct conv *conv)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct product *const product = &conv->product;
    struct map *const map = &product->map;
    const size_t workspace = aligned_part(ctx->workspace, CACHE_LINE).size;
    plan->has_windows =
        product->b.packed || product->k <= 1 || !is_pointwise(&conv->across) || !is_pointwise(&conv->down);
    if (!plan->has_windows) {
        reduce_to_product(conv);
        opsi_plan_product(&plan->product, cpu, product, workspace, NULL, MATRIX);
        return;
    }
    plan->finite = product->b.packed ? finiteness_of(conv) : NULL;
    plan->width = map->shape[ACROSS];
    plan->height = map->shape[DOWN];
    plan->images = map->shape[IMAGE];
    opsi_merge_pixels(map);
    if (conv->channels == 1) /* a row of taps is then always one piece */
        product->a.stride[COLUMN] = tap_stride(conv);
    const bool addressable =
        has_real_pixels(&product->a, kernels_for(cpu->set, map->is_f64)) &&
        (conv->channels >= SHORTEST_PIECE || conv->channels == product->k || has_room_for_copies(conv));
    opsi_plan_product(&plan->product, cpu, product, workspace, NULL,
                      addressable ? ADDRESSABLE_WINDOWS : WINDOWS);
}

void opsi_run_dense(const ops_context *ctx, const struct conv *conv, const struct dense *plan)
{
    const struct windows windows = {
        {stage_windows, NULL, conv->product.b.packed ? NULL : copy_filters}, conv, plan};
    opsi_run_products(ctx, &conv->product, &plan->product, 1, plan->has_windows ? &windows.source : NULL);
}
