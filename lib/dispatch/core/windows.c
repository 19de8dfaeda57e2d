/* Checks a window, and the shape of what it makes of x. */
#include "os/for_size.h"

#include "dispatch/core/windows.h"

#include "dispatch/core/solve.h"

enum { CHANNEL_AXIS = 1, FIRST_SPATIAL_AXIS }; /* of the caller's tensors */

static ops_status read_field(int32_t *field, const int64_t given[2], int number, const char *name,
                             int32_t by_default)
{
    if (given[number] < 0 || given[number] > INT32_MAX)
        return opsi_fail(OPS_ERR_ARGUMENT, "window->%s[%d] is %lld; valid values are 0 to %ld", name, number,
                         (long long)given[number], (long)INT32_MAX);
    *field = given[number] ? (int32_t)given[number] : by_default;
    return OPS_OK;
}

ops_status opsi_read_window(struct conv *conv, int64_t *groups, const ops_window *window, int axes)
{
    static const ops_window defaults;
    window = window ? window : &defaults;
    for (size_t i = 0; i < sizeof window->reserved / sizeof *window->reserved; i++)
        if (window->reserved[i] != 0)
            return opsi_fail(OPS_ERR_ARGUMENT,
                             "window->reserved[%zu] is not zero; start from a zeroed struct", i);
    if (window->groups < 0 || window->groups > INT32_MAX)
        return opsi_fail(OPS_ERR_ARGUMENT, "window->groups is %lld; valid values are 0 to %ld",
                         (long long)window->groups, (long)INT32_MAX);
    *groups = window->groups ? window->groups : 1;
    conv->across = conv->down = (struct window_axis){.input = 1, .size = 1, .stride = 1, .dilation = 1};
    for (int number = 0; number < 2; number++) {
        struct window_axis unused, *const axis = number < axes ? spatial_axis(conv, number, axes) : &unused;
        int32_t size;
        TRY(read_field(&size, window->size, number, "size", 0));
        TRY(read_field(&axis->stride, window->stride, number, "stride", 1));
        TRY(read_field(&axis->dilation, window->dilation, number, "dilation", 1));
        TRY(read_field(&axis->before, window->pad_before, number, "pad_before", 0));
        TRY(read_field(&axis->after, window->pad_after, number, "pad_after", 0));
        axis->size = size;
    }
    return OPS_OK;
}

ops_status opsi_start_windows(const ops_context *ctx, struct window_call *call, const ops_tensor *out,
                              const ops_tensor *x, unsigned flags)
{
    struct conv *const conv = &call->problem.conv;
    struct product *const product = &conv->product;
    TRY(start_map(&product->map, &call->out, out, "out"));
    TRY(opsi_argument_check(&call->x, x, "x"));
    if (x->rank != 3 && x->rank != 4)
        return opsi_fail(OPS_ERR_SHAPE, "x is %s; it must be [N, C, H, W] or [N, C, L]",
                         opsi_shape_text(x).text);
    TRY(check_same_precision(&call->out, &call->x));
    TRY(check_workspace(&call->workspace, ctx));
    TRY(check_apart(&call->out, &call->x));
    TRY(check_apart(&call->out, &call->workspace));
    TRY(check_apart(&call->x, &call->workspace));
    product->map.flags = flags & MODES;
    product->map.count = 1;
    product->map.in[0] = product->b = (struct operand){.dtype = out->dtype};
    product->k = 0;
    product->alpha = 1;
    product->beta = 0;
    conv->pool = 0;
    conv->counts_padding = flags & OPS_COUNT_PADDING;
    return OPS_OK;
}

/* How far the window can move in the padded input. A pool's only window may hang over by less than a stride.
 */
static ops_status measure_room(int64_t *room, const struct window_axis *axis, const ops_tensor *x, int number,
                               bool is_pool)
{
    int64_t reach, padded;
    if (__builtin_mul_overflow(axis->size - 1, axis->dilation, &reach) || reach > LONGEST_SPAN ||
        __builtin_add_overflow(x->shape[number], (int64_t)axis->before + axis->after, &padded))
        return opsi_fail(OPS_ERR_SHAPE, "x is %s; with the window, axis %d overflows",
                         opsi_shape_text(x).text, number);
    *room = padded - reach - 1;
    if (*room >= 0 || (is_pool && *room > -axis->stride))
        return OPS_OK;
    return opsi_fail(OPS_ERR_SHAPE,
                     "x is %s; on axis %d it is %lld with its padding, but the window spans %lld",
                     opsi_shape_text(x).text, number, (long long)padded, (long long)reach + 1);
}

ops_status opsi_check_output(const struct window_call *call, int64_t channels)
{
    const struct conv *const conv = &call->problem.conv;
    const ops_tensor *const out = call->out.tensor, *const x = call->x.tensor;
    ops_tensor lower = {.rank = x->rank, .shape = {x->shape[0], channels}}, upper = lower;
    bool fits = out->rank == x->rank && out->shape[0] == x->shape[0] && out->shape[CHANNEL_AXIS] == channels;
    bool may_round_up = false;
    for (int number = FIRST_SPATIAL_AXIS; number < x->rank; number++) {
        const struct window_axis *const axis = number + 1 < x->rank ? &conv->down : &conv->across;
        int64_t room;
        TRY(measure_room(&room, axis, x, number, conv->pool));
        const int64_t last = room / axis->stride;
        const bool overhangs = conv->pool && room % axis->stride > 0 &&
                               last * axis->stride - axis->before < x->shape[number] - axis->stride;
        lower.shape[number] = last + 1;
        upper.shape[number] = last + 1 + overhangs;
        may_round_up |= overhangs;
        fits = fits && out->shape[number] >= lower.shape[number] && out->shape[number] <= upper.shape[number];
    }
    if (fits)
        return OPS_OK;
    return opsi_fail(OPS_ERR_SHAPE, "out is %s but the window makes %s of x%s%s", opsi_shape_text(out).text,
                     opsi_shape_text(&lower).text, may_round_up ? ", or rounded up " : "",
                     may_round_up ? opsi_shape_text(&upper).text : "");
}

/* From the caller's axes, counted from the last. */
static void rearrange(int64_t axes[OPS_MAX_RANK], int rank, int64_t absent)
{
    const int64_t across = axes[0], down = rank == 4 ? axes[1] : absent;
    const int64_t channel = axes[rank - 2], image = axes[rank - 1];
    axes[COLUMN] = channel;
    axes[ACROSS] = across;
    axes[DOWN] = down;
    axes[IMAGE] = image;
}

static void split_channels(struct operand *operand, int rank, int64_t groups, int64_t channels)
{
    rearrange(operand->stride, rank, 0);
    operand->stride[CHANNEL_GROUP] = groups > 1 ? operand->stride[COLUMN] * channels : 0;
    if (channels == 1)
        operand->stride[COLUMN] = 0;
}

ops_status opsi_solve_windows(const ops_context *ctx, struct window_call *call, int64_t groups)
{
    struct conv *const conv = &call->problem.conv;
    struct map *const map = &conv->product.map;
    const ops_tensor *const x = call->x.tensor;
    if (is_empty(&call->out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    conv->across.input = size_from_end(x, 0);
    conv->down.input = x->rank == 4 ? size_from_end(x, 1) : 1;
    conv->channels = x->shape[CHANNEL_AXIS] / groups;
    set_operand(&conv->product.a, &call->x);
    if (is_empty(&call->x))
        conv->product.a = (struct operand){.name = call->x.name, .dtype = x->dtype};
    split_channels(&conv->product.a, x->rank, groups, conv->channels);

    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        map->shape[axis] = size_from_end(call->out.tensor, axis);
    rearrange(map->shape, x->rank, 1);
    map->rank = CONV_AXES;
    map->shape[COLUMN] /= groups;
    map->shape[CHANNEL_GROUP] = groups;
    split_channels(&map->out, x->rank, groups, map->shape[COLUMN]);
    for (int i = 0; i < map->count; i++)
        split_channels(&map->in[i], x->rank, groups, map->shape[COLUMN]);
    call->problem.family = FAMILY_CONV;
    return opsi_solve(ctx, &call->problem);
}
