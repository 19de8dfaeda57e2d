/* ops_pool, checked and reduced to its problem. */
#include "os/for_size.h"

#include "dispatch/core/windows.h"

/* The first window that holds only padding, or -1. One that starts in x does not. One that starts before may
 * stop short of x or, with a dilation, step over it; how it falls among its steps repeats within x's size. */
static int64_t empty_window(const struct window_axis *axis, int64_t input, int64_t outputs)
{
    if ((axis->size - 1) * axis->dilation < axis->before || input == 0)
        return 0;
    for (int64_t o = 0;
         axis->dilation > input && o < outputs && o <= input && o * axis->stride < axis->before; o++)
        if ((o * axis->stride + (axis->dilation - 1) * (int64_t)axis->before) % axis->dilation >= input)
            return o;
    return (outputs - 1) * axis->stride - axis->before >= input ? outputs - 1 : -1;
}

static ops_status pool(const ops_context *ctx, const ops_tensor *out, ops_reduction how, const ops_tensor *x,
                       const ops_window *window, unsigned flags)
{
    struct window_call call;
    struct conv *const conv = &call.problem.conv;
    int64_t groups;
    TRY(check_call(ctx, FAMILY_CONV, flags, MODES | OPS_COUNT_PADDING));
    if (how < OPS_REDUCE_SUM || how > OPS_REDUCE_MIN)
        return opsi_fail(OPS_ERR_ARGUMENT, "how is %d, which is no ops_reduction", (int)how);
    TRY(require(window, "window"));
    TRY(opsi_start_windows(ctx, &call, out, x, flags));
    const int axes = x->rank - 2;
    TRY(opsi_read_window(conv, &groups, window, axes));
    if (groups > 1)
        return opsi_fail(OPS_ERR_ARGUMENT, "window->groups is %lld, but a pool has no groups",
                         (long long)groups);
    for (int number = 0; number < axes; number++)
        if (window->size[number] == 0)
            return opsi_fail(OPS_ERR_ARGUMENT, "window->size[%d] is 0; a pool needs its size", number);
    conv->pool = how;
    TRY(opsi_check_output(&call, x->shape[1]));
    for (int number = 0; number < axes && !is_empty(&call.out); number++) {
        const int64_t empty =
            empty_window(spatial_axis(conv, number, axes), x->shape[2 + number], out->shape[2 + number]);
        if (empty >= 0)
            return opsi_fail(OPS_ERR_SHAPE, "x is %s; on axis %d, window %lld lies wholly in the padding",
                             opsi_shape_text(x).text, 2 + number, (long long)empty);
    }
    return opsi_solve_windows(ctx, &call, groups);
}

ops_status ops_pool(const ops_context *ctx, ops_tensor out, ops_reduction how, ops_tensor x,
                    const ops_window *window, unsigned flags)
{
    return finish_call(ctx, __func__, pool(ctx, &out, how, &x, window, flags), &out, &x);
}
