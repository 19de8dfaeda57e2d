/* libops in a product race, with its default choice of vendor. */
#include "layer.h"

#include <string.h>

static struct operands o;
static ops_context ctx;
static unsigned flags;
static ops_expr epilogue;
static ops_tensor residual;

bool libops_prepare(const struct entry *entry)
{
    const unsigned options = entry->contender->options;
#if !defined(__x86_64__)
    if (options & (AVX2 | AMX))
        return false;
#endif
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU,
                                      .threads = entry->threads,
                                      .isa = options & AVX2  ? "avx2"
                                             : options & AMX ? "amx"
                                                             : NULL}));
    if (options & AMX && !strstr(ops_handle_describe(ctx.handle), " amx kernels"))
        return false;
    operands_make(&o, entry);
    flags = (options & BY_K ? 0 : OPS_TRANS_B) | (options & FAST_MATH ? OPS_FAST_MATH : 0) |
            (options & REPRODUCIBLE ? OPS_REPRODUCIBLE : 0);
    size_t size = tensor_bytes(o.weights);
    if (options & PACKED) {
        must(ops_pack_size(ctx.handle, &size, o.weights, flags));
        must(ops_pack(&ctx, &o.weights, allocate(size), size, o.weights, flags));
    }
    operands_replicate(&o, entry, o.weights.data, size);
    if (options & GELU) {
        must(ops_expr_parse(&epilogue, "gelu(x0) + x1"));
        residual = o.y;
        residual.data = allocate(tensor_bytes(o.y));
        must(ops_copy(&ctx, residual, o.y));
    }
    return operands_check(&o, entry);
}

void libops_call(int64_t number)
{
    ops_tensor weights = o.weights;
    weights.data = weights_for(&o, number);
    must(residual.data ? ops_linear_map(&ctx, o.y, o.x, weights, o.bias, &epilogue, &residual, 1, flags)
                       : ops_linear(&ctx, o.y, o.x, weights, o.bias, flags));
}
