/* ops_conv, checked and reduced to its problem, and the packing of its filters. */
#include "os/for_size.h"

#include "dispatch/core/filters.h"
#include "dispatch/core/weights.h"
#include "os/float_mode.h"

static ops_status check_input(const struct window_call *call, const struct argument *input)
{
    TRY(check_same_precision(&call->out, input));
    TRY(check_apart(&call->out, input));
    return check_apart(input, &call->workspace);
}

static ops_status check_channels(const ops_tensor *x, const ops_tensor *filters, int64_t groups)
{
    if (x->rank != filters->rank)
        return opsi_fail(OPS_ERR_SHAPE, "x is %s but filters is %s; they differ in their spatial axes",
                         opsi_shape_text(x).text, opsi_shape_text(filters).text);
    if (x->shape[1] % groups == 0 && x->shape[1] / groups == filters->shape[1])
        return OPS_OK;
    return opsi_fail(OPS_ERR_SHAPE,
                     "x is %s but filters is %s; x must have %lld channels on axis 1 for each group, and "
                     "window->groups makes %lld",
                     opsi_shape_text(x).text, opsi_shape_text(filters).text, (long long)filters->shape[1],
                     (long long)groups);
}

/* This and the next are not inlined, or the room for their messages would stay on the stack. */
__attribute__((noinline)) static ops_status add_bias(struct window_call *call, const ops_tensor *tensor)
{
    struct product *const product = &call->problem.conv.product;
    const ops_tensor *const out = call->out.tensor;
    if (is_none(tensor))
        return OPS_OK;
    struct argument bias;
    TRY(opsi_argument_check(&bias, tensor, "bias"));
    if (tensor->rank != 1 || tensor->shape[0] != out->shape[1])
        return opsi_fail(OPS_ERR_SHAPE, "bias is %s; it must be [%lld], one for each filter",
                         opsi_shape_text(tensor).text, (long long)out->shape[1]);
    TRY(check_input(call, &bias));
    set_operand(&product->map.in[0], &bias);
    swap_sizes(&product->map.in[0].stride[0], &product->map.in[0].stride[out->rank - 2]);
    product->beta = 1;
    return OPS_OK;
}

__attribute__((noinline)) static ops_status set_factors(const ops_context *ctx, struct window_call *call,
                                                        int64_t *groups, const ops_tensor *tensor,
                                                        const ops_window *window)
{
    struct conv *const conv = &call->problem.conv;
    struct argument filters;
    TRY(opsi_set_filters(ctx->handle, conv, &filters, tensor, window));
    *groups = conv->product.map.shape[CHANNEL_GROUP];
    TRY(check_channels(call->x.tensor, tensor, *groups));
    TRY(opsi_check_output(call, tensor->shape[0]));
    return check_input(call, &filters);
}

static ops_status convolve(const ops_context *ctx, const ops_tensor *out, const ops_tensor *x,
                           const ops_tensor *filters, const ops_tensor *bias, const ops_window *window,
                           const ops_expr *expr, const ops_tensor *inputs, int count, unsigned flags)
{
    struct window_call call;
    int64_t groups;
    TRY(check_call(ctx, FAMILY_CONV, flags, MODES));
    TRY(opsi_start_windows(ctx, &call, out, x, flags));
    TRY(set_factors(ctx, &call, &groups, filters, window));
    TRY(add_bias(&call, bias));
    if (expr || count != 0)
        TRY(opsi_map_add_expression(&call.problem.conv.product.map, &call.out, &call.out, &call.workspace,
                                    expr, inputs, count));
    return opsi_solve_windows(ctx, &call, groups);
}

ops_status ops_conv(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor filters, ops_tensor bias,
                    const ops_window *window, const ops_expr *expr, const ops_tensor *inputs, int count,
                    unsigned flags)
{
    return finish_call(ctx, __func__,
                       convolve(ctx, &out, &x, &filters, &bias, window, expr, inputs, count, flags), &out,
                       &filters);
}

/* ---- Packing ---- */

struct packing {
    struct conv conv;
    struct argument filters;
    size_t bytes;
};

static ops_status measure(const ops_handle *handle, struct packing *packing, const ops_tensor *filters,
                          const ops_window *window, unsigned flags)
{
    TRY(opsi_check_flags(flags, MODES));
    if (filters->layout != 0 && filters->rank > 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "filters is packed already");
    packing->conv = (struct conv){.product.map = {.is_f64 = filters->dtype == OPS_F64, .flags = flags}};
    TRY(opsi_set_filters(handle, &packing->conv, &packing->filters, filters, window));
    return opsi_packed_filters_bytes(handle, &packing->bytes, &packing->conv, &packing->filters);
}

static ops_status pack_size(const ops_handle *handle, size_t *size, const ops_tensor *filters,
                            const ops_window *window, unsigned flags)
{
    struct packing packing;
    TRY(require(handle, "handle"));
    TRY(require(size, "size"));
    TRY(measure(handle, &packing, filters, window, flags));
    *size = with_slack(packing.bytes);
    return OPS_OK;
}

ops_status ops_pack_filters_size(const ops_handle *handle, size_t *size, ops_tensor filters,
                                 const ops_window *window, unsigned flags)
{
    return opsi_report(__func__, pack_size(handle, size, &filters, window, flags));
}

static ops_status pack(const ops_context *ctx, ops_tensor *packed, char *memory, size_t size,
                       const ops_tensor *filters, const ops_window *window, unsigned flags)
{
    struct packing packing;
    TRY(check_call(ctx, FAMILY_CONV, 0, 0));
    TRY(opsi_check_direct(ctx));
    TRY(require(packed, "packed"));
    TRY(measure(ctx->handle, &packing, filters, window, flags));
    if (size < with_slack(packing.bytes))
        return opsi_fail(OPS_ERR_ARGUMENT, "size is %zu but filters needs %zu; ask ops_pack_filters_size",
                         size, with_slack(packing.bytes));
    char *start = NULL;
    if (packing.bytes != 0) {
        TRY(opsi_place_packed(&start, memory, packing.bytes, &packing.filters));
        const float_mode callers = enter_default_mode();
        const ops_status status = ctx->handle->backend->pack_filters(ctx, start, &packing.conv);
        restore_mode(callers);
        TRY(status);
    }
    *packed = opsi_packed_filters(ctx->handle, start, &packing.conv, filters);
    return OPS_OK;
}

ops_status ops_pack_filters(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size,
                            ops_tensor filters, const ops_window *window, unsigned flags)
{
    return opsi_finish_direct(ctx, __func__, pack(ctx, packed, memory, size, &filters, window, flags));
}
