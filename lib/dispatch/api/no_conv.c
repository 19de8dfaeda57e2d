/* Convolution and pooling, in a build that leaves them out. */
#include "dispatch/core/call.h"

ops_status ops_conv(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor filters, ops_tensor bias,
                    const ops_window *window, const ops_expr *expr, const ops_tensor *inputs, int count,
                    unsigned flags)
{
    (void)x, (void)filters, (void)bias, (void)window, (void)expr, (void)inputs, (void)count, (void)flags;
    return finish_call(ctx, __func__, check_family(FAMILY_CONV), &out, NULL);
}

ops_status ops_pool(const ops_context *ctx, ops_tensor out, ops_reduction how, ops_tensor x,
                    const ops_window *window, unsigned flags)
{
    (void)how, (void)x, (void)window, (void)flags;
    return finish_call(ctx, __func__, check_family(FAMILY_CONV), &out, NULL);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as ops.h has it */
ops_status ops_pack_filters_size(const ops_handle *handle, size_t *size, ops_tensor filters,
                                 const ops_window *window, unsigned flags)
{
    (void)handle, (void)size, (void)filters, (void)window, (void)flags;
    return opsi_report(__func__, check_family(FAMILY_CONV));
}

ops_status ops_pack_filters(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size,
                            ops_tensor filters, const ops_window *window, unsigned flags)
{
    (void)packed, (void)memory, (void)size, (void)filters, (void)window, (void)flags;
    return opsi_finish_direct(ctx, __func__, check_family(FAMILY_CONV));
}
