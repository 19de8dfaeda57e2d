/* Plans a convolution or a pool as one launch, and runs it. */
#include "cuda/conv/solver.h"

#include "cuda/conv/filters.h"
#include "cuda/conv/plan.h"
#include "cuda/runtime/reach.h"

static ops_status check_operands(const struct call *call, const struct conv *conv)
{
    const struct map *const map = &conv->product.map;
    const int64_t of_x[] = {conv->channels, conv->across.input, conv->down.input, map->shape[IMAGE],
                            map->shape[CHANNEL_GROUP]};
    if (size_of_axes(map, COLUMN, CONV_AXES) > INDEX_LIMIT || conv->product.k > INDEX_LIMIT / 2)
        return opsi_fail(OPS_ERR_UNSUPPORTED,
                         "out has over %lld elements, or a filter half as many; on a GPU, slice it",
                         (long long)INDEX_LIMIT);
    if (larger(conv->across.input, conv->down.input) > INDEX_LIMIT)
        return opsi_fail(OPS_ERR_UNSUPPORTED, "x has a side of over %lld pixels; on a GPU, slice it",
                         (long long)INDEX_LIMIT);
    TRY(opsi_cuda_check_operand(call, &conv->product.a, CONV_AXES, of_x, READ));
    TRY(opsi_cuda_check_filters(call, conv));
    return opsi_cuda_check_map(call, map);
}

static ops_status plan_conv(const ops_context *ctx, struct problem *problem, void *plan)
{
    const struct call call = call_of(ctx);
    struct conv *const conv = &problem->conv;
    const struct map *const map = &conv->product.map;
    if (conv->product.b.packed)
        opsi_cuda_open_filters(conv);
    TRY(check_operands(&call, conv));
    if (conv->pool || (is_depthwise(conv) && !map->is_f64 && !has_rare_expression(map)))
        opsi_cuda_plan_channelwise(plan, call.gpu, conv);
    else
        opsi_cuda_plan_dense(plan, call.gpu, conv);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct conv_plan *const plan = memory;
    (void)ctx;
    return opsi_cuda_path_of(plan->launch.kernel);
}

static ops_status run_conv(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct call call = call_of(ctx);
    const struct conv_plan *const plan = memory;
    (void)problem;
    return opsi_cuda_launch(&call, &plan->launch, &plan->arguments);
}

const struct solver opsi_cuda_conv_solver = {sizeof(struct conv_plan), plan_conv, run_conv, path_of};
