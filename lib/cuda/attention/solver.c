/* Plans and runs attention: one launch, and a merge after it where blocks have left their totals in the
 * workspace. */
#include "cuda/attention/solver.h"

#include "cuda/attention/arguments.h"
#include "cuda/attention/grid.h"
#include "cuda/runtime/layout.h"
#include "cuda/runtime/reach.h"

struct attention_plan {
    struct launch launch;
    struct attention_arguments arguments;
};

static ops_status check_reach(const struct call *call, const struct attention *a)
{
    const struct {
        const struct operand *operand;
        int64_t shape[SEQUENCE + 1];
    } operands[] = {{&a->q, {a->size, a->queries, a->heads, a->sequences}},
                    {&a->k, {a->size, a->keys, a->kv_heads, a->sequences}},
                    {&a->v, {a->value_size, a->keys, a->kv_heads, a->sequences}},
                    {&a->bias, {a->keys, a->queries, a->heads, a->sequences}},
                    {&a->lengths, {a->sequences, 1, 1, 1}},
                    {&a->starts, {a->sequences, 1, 1, 1}},
                    {&a->sinks, {a->heads, 1, 1, 1}},
                    {&a->out, {a->value_size, a->queries, a->heads, a->sequences}}};
    for (size_t i = 0; i < sizeof operands / sizeof *operands; i++)
        if (operands[i].shape[COLUMN] > 0 && operands[i].shape[ROW] > 0)
            TRY(opsi_cuda_check_operand(call, operands[i].operand, SEQUENCE + 1, operands[i].shape,
                                        operands[i].operand == &a->out ? WRITE : READ));
    return OPS_OK;
}

static struct heads heads_of(const struct operand *operand)
{
    struct heads heads = {.data = operand->data, .dtype = operand->dtype};
    for (int axis = 0; axis <= SEQUENCE; axis++)
        heads.stride[axis] =
            (int64_t)((uint64_t)operand->stride[axis] * (uint64_t)dtype_size(operand->dtype));
    return heads;
}

static struct entries entries_of(const struct operand *operand)
{
    return (struct entries){operand->data, operand->dtype, heads_of(operand).stride[COLUMN]};
}

static bool is_settled(const struct operand *places)
{
    return !places->data || places->constant;
}

static ops_status plan_attention(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct call call = call_of(ctx);
    const struct attention *const attention = &problem->attention;
    struct attention_plan *const plan = memory;
    const int64_t group = attention->heads / attention->kv_heads;
    if (group > INDEX_LIMIT)
        return opsi_fail(OPS_ERR_UNSUPPORTED,
                         "%lld heads of q share one of k, which is more than a GPU counts", (long long)group);
    TRY(check_reach(&call, attention));
    const ops_workspace workspace = aligned_part(ctx->workspace, CACHE_LINE);
    const struct attention_grid grid =
        opsi_cuda_attention_grid(call.gpu, attention, (int64_t)(workspace.size / sizeof(float)));
    if (grid.slots > 0)
        TRY(opsi_cuda_check_bytes(&call, "the workspace", ctx->workspace.data, ctx->workspace.size, WRITE));

    plan->launch = grid.launch;
    plan->arguments = (struct attention_arguments){
        .out = heads_of(&attention->out),
        .q = heads_of(&attention->q),
        .k = heads_of(&attention->k),
        .v = heads_of(&attention->v),
        .bias = heads_of(&attention->bias),
        .lengths = entries_of(&attention->lengths),
        .starts = entries_of(&attention->starts),
        .sinks = entries_of(&attention->sinks),
        .queries = attention->queries,
        .keys = attention->keys,
        .window = attention->window,
        .group = divisor_of(group),
        .kv_heads = attention->kv_heads,
        .rows = attention->queries * group,
        .tiles = divide_up(attention->queries * group, grid.launch.kernel->rows),
        .scale = attention->scale,
        .soft_cap = attention->soft_cap,
        .size = attention->size,
        .value_size = attention->value_size,
        .tile_rows = grid.launch.kernel->rows,
        .causal = attention->causal,
        .early_band = is_settled(&attention->lengths) && is_settled(&attention->starts),
        .plain = has_plain_scores(attention),
        .k_in_chunks = attention->keys > 0 && attention->size > 0 &&
                       opsi_cuda_heads_in_chunks(&attention->k, attention->size),
        .v_in_chunks = attention->keys > 0 && opsi_cuda_heads_in_chunks(&attention->v, attention->value_size),
        .slot_per_part = grid.slot_per_part,
        .stages = grid.stages,
        .slots = grid.slots,
        .partials = grid.slots > 0 ? workspace.data : NULL};
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct attention_plan *const plan = memory;
    (void)ctx;
    return opsi_cuda_path_of(plan->launch.kernel);
}

static ops_status run_attention(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct call call = call_of(ctx);
    const struct attention_plan *const plan = memory;
    struct attention_arguments arguments = plan->arguments;
    struct launch launch = plan->launch;
    (void)problem;
    for (; arguments.first_task < plan->launch.blocks; arguments.first_task += launch.blocks) {
        launch.blocks = smaller(plan->launch.blocks - arguments.first_task, INDEX_LIMIT);
        TRY(opsi_cuda_launch(&call, &launch, &arguments));
    }
    if (!arguments.partials)
        return OPS_OK;
    const struct launch merge = {
        .kernel = KERNEL_NAMED(attention_merge),
        .blocks = launch.blocks,
        .block_rows = divide_up(round_up(arguments.value_size, WARP) * arguments.tile_rows, MERGE_THREADS),
        .threads = MERGE_THREADS};
    TRY(opsi_cuda_launch(&call, &merge, &arguments));
    opsi_set_path(opsi_cuda_path_of(launch.kernel));
    return OPS_OK;
}

const struct solver opsi_cuda_attention_solver = {sizeof(struct attention_plan), plan_attention,
                                                  run_attention, path_of};
