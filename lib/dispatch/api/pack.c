/* Packing weights. */
#include "os/for_size.h"

#include "dispatch/core/call.h"
#include "dispatch/core/weights.h"
#include "os/float_mode.h"

/* A caller may pass the flags of the product that will use the weights; only OPS_TRANS_B matters. */
static ops_status measure(const ops_handle *handle, size_t *size, struct argument *b,
                          const ops_tensor *tensor, unsigned flags)
{
    const unsigned unknown =
        flags & ~(unsigned)(OPS_TRANS_A | OPS_TRANS_B | OPS_FAST_MATH | OPS_REPRODUCIBLE);
    if (unknown)
        return opsi_fail(OPS_ERR_ARGUMENT, "flags has %#x, which is no flag of this call", unknown);
    if (tensor->layout != 0 && tensor->rank == 2)
        return opsi_fail(OPS_ERR_ARGUMENT, "b is packed already");
    TRY(opsi_check_unpacked(b, tensor, "b", flags & OPS_TRANS_B));
    return opsi_packed_bytes(handle, size, b, flags & OPS_TRANS_B);
}

static ops_status pack_size(const ops_handle *handle, size_t *size, const ops_tensor *tensor, unsigned flags)
{
    TRY(check_family(FAMILY_PRODUCT));
    TRY(require(handle, "handle"));
    TRY(require(size, "size"));
    struct argument b;
    size_t bytes;
    TRY(measure(handle, &bytes, &b, tensor, flags));
    *size = with_slack(bytes);
    return OPS_OK;
}

ops_status ops_pack_size(const ops_handle *handle, size_t *size, ops_tensor b, unsigned flags)
{
    return opsi_report(__func__, pack_size(handle, size, &b, flags));
}

static ops_status pack(const ops_context *ctx, ops_tensor *packed, char *memory, size_t size,
                       const ops_tensor *tensor, unsigned flags)
{
    TRY(check_call(ctx, FAMILY_PRODUCT, 0, 0));
    TRY(opsi_check_direct(ctx));
    TRY(require(packed, "packed"));
    struct argument b;
    size_t bytes;
    TRY(measure(ctx->handle, &bytes, &b, tensor, flags));
    if (size < with_slack(bytes))
        return opsi_fail(OPS_ERR_ARGUMENT, "size is %zu but b needs %zu; ask ops_pack_size", size,
                         with_slack(bytes));
    const bool transposed = flags & OPS_TRANS_B;
    char *start = NULL;
    if (bytes != 0) {
        TRY(opsi_place_packed(&start, memory, bytes, &b));
        struct operand source;
        set_operand(&source, &b);
        if (transposed)
            swap_sizes(&source.stride[ROW], &source.stride[COLUMN]);
        const float_mode callers = enter_default_mode();
        const ops_status status = ctx->handle->backend->pack(ctx, start, &source, tensor->shape[transposed],
                                                             tensor->shape[!transposed]);
        restore_mode(callers);
        TRY(status);
    }
    *packed = (ops_tensor){
        .data = start,
        .dtype = tensor->dtype,
        .rank = 2,
        .flags = OPS_CONSTANT,
        .layout = ctx->handle->layout | (transposed ? PACKED_TRANSPOSED : 0U),
        .shape = {tensor->shape[0], tensor->shape[1]},
    };
    return OPS_OK;
}

ops_status ops_pack(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size, ops_tensor b,
                    unsigned flags)
{
    return opsi_finish_direct(ctx, __func__, pack(ctx, packed, memory, size, &b, flags));
}
