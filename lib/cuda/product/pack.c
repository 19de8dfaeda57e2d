/* Packs weights. */
#include "cuda/product/pack.h"

#include "cuda/map/solver.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/layout.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/reach.h"

/* Each column starts on a chunk. Blocks would need too much padding for that, and get none. */
static int64_t packed_pitch(int32_t dtype, int64_t k)
{
    return has_blocks(dtype) ? k : round_up(k, CHUNK / dtype_size(dtype));
}

struct operand opsi_cuda_packed_view(struct operand b, int64_t k)
{
    return (struct operand){.data = b.data,
                            .name = b.name,
                            .dtype = b.dtype,
                            .constant = true,
                            .stride = {[COLUMN] = packed_pitch(b.dtype, k), [ROW] = 1}};
}

int64_t opsi_cuda_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n)
{
    (void)handle;
    return bytes_of(dtype, packed_pitch(dtype, k)) * n;
}

static struct operand as_bytes(struct operand blocks)
{
    blocks.stride[COLUMN] = bytes_of(blocks.dtype, blocks.stride[COLUMN]);
    blocks.dtype = OPS_I8;
    return blocks;
}

static ops_status copy_columns(struct call call, void *memory, const struct operand *b, int64_t k, int64_t n)
{
    const int64_t shape[2] = {[COLUMN] = n, [ROW] = k};
    const struct operand packed =
        opsi_cuda_packed_view((struct operand){.data = memory, .name = "memory", .dtype = b->dtype}, k);
    TRY(opsi_cuda_check_operand(&call, b, 2, shape, READ));
    TRY(opsi_cuda_check_operand(&call, &packed, 2, shape, WRITE));
    if (!has_blocks(b->dtype))
        return opsi_cuda_copy_matrix(&call, &packed, b, shape, ROW);
    const struct operand to = as_bytes(packed), from = as_bytes(*b);
    return opsi_cuda_copy_matrix(&call, &to, &from, (const int64_t[]){n, bytes_of(b->dtype, k)}, ROW);
}

ops_status opsi_cuda_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n)
{
    bool switched;
    TRY(opsi_cuda_enter(ctx, &switched));
    TRY(opsi_cuda_leave(ctx, switched, copy_columns(call_of(ctx), packed, b, k, n)));
    return opsi_cuda_sync(ctx);
}
