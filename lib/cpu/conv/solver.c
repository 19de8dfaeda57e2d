/* Picks one of four ways to go through the windows, and runs it. */
#include "cpu/conv/solver.h"

#include "cpu/conv/dense.h"
#include "cpu/conv/depthwise.h"
#include "cpu/conv/filters.h"
#include "cpu/conv/pool.h"
#include "cpu/conv/winograd.h"

struct conv_plan {
    enum { DENSE, DEPTHWISE, WINOGRAD, POOL } way;
    const struct kernel_set *set;
    bool is_general; /* it goes one element at a time */
    union {
        struct dense dense;
        struct channelwise channelwise;
        struct winograd winograd;
    };
};

static ops_status plan_conv(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct conv *const conv = &problem->conv;
    struct conv_plan *const plan = memory;
    const enum filter_form form = conv->product.b.packed ? opsi_filter_form(cpu->set, conv) : FILTERS_LAST;
    plan->set = set_for(cpu, conv->product.map.flags, conv->product.map.is_f64);
    plan->is_general = conv->product.map.is_f64 && (conv->pool || conv->product.map.shape[COLUMN] == 1);
    if (conv->product.b.packed)
        opsi_open_filters(cpu->set, conv, form);
    if (conv->pool) {
        plan->way = POOL;
        opsi_plan_pooling(&plan->channelwise, ctx, conv);
    } else if (form == WINOGRAD_PANELS) {
        plan->way = WINOGRAD;
        opsi_plan_winograd(&plan->winograd, ctx, conv);
    } else if (is_depthwise(conv) && opsi_plan_depthwise(&plan->channelwise, ctx, conv)) {
        plan->way = DEPTHWISE;
    } else {
        plan->way = DENSE;
        opsi_plan_dense(&plan->dense, ctx, conv);
    }
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct conv_plan *const plan = memory;
    const struct kernel_set *const set = plan->set;
    (void)ctx;
    if (plan->is_general)
        return set->path.general;
    switch (plan->way) {
    case DEPTHWISE: return set->path.depthwise;
    case WINOGRAD: return set->path.winograd;
    case POOL: return set->path.pool;
    default: return own_path(&plan->dense.product);
    }
}

struct job {
    const struct conv *conv;
    const struct conv_plan *plan;
};

static void run_task(const void *argument, int64_t number, char *scratch)
{
    const struct job *const job = argument;
    const struct conv_plan *const plan = job->plan;
    if (plan->way == WINOGRAD)
        opsi_winograd_task(job->conv, &plan->winograd, number, scratch);
    else if (plan->way == POOL)
        opsi_pool_block(job->conv, &plan->channelwise, number, scratch);
    else
        opsi_depthwise_block(job->conv, &plan->channelwise, number, scratch);
}

static ops_status run_conv(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct conv *const conv = &problem->conv;
    const struct conv_plan *const plan = memory;
    if (plan->way == DENSE)
        opsi_run_dense(ctx, conv, &plan->dense);
    else
        opsi_run_tasks(ctx, plan->way == WINOGRAD ? &plan->winograd.tasks : &plan->channelwise.tasks,
                       run_task, &(struct job){conv, plan});
    opsi_set_path(path_of(ctx, plan));
    return OPS_OK;
}

const struct solver opsi_cpu_conv_solver = {sizeof(struct conv_plan), plan_conv, run_conv, path_of};
