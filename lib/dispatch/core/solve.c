/* Plans a problem and runs it at once. */
#include "dispatch/core/solve.h"

#include "os/float_mode.h"

static ops_status plan_and_run(const ops_context *ctx, struct problem *problem)
{
    const struct solver *const solver = ctx->handle->backend->solver[problem->family];
    max_align_t plan[solver->plan_size / sizeof(max_align_t) + 1];
    TRY(solver->plan(ctx, problem, plan));
    return solver->run(ctx, problem, plan);
}

ops_status opsi_solve(const ops_context *ctx, struct problem *problem)
{
    const struct backend *const backend = ctx->handle->backend;
    const float_mode callers = enter_default_mode();
    bool switched = false;
    ops_status status = backend->enter ? backend->enter(ctx, &switched) : OPS_OK;
    if (status == OPS_OK) {
        status = plan_and_run(ctx, problem);
        if (backend->leave)
            status = backend->leave(ctx, switched, status);
    }
    restore_mode(callers);
    return status;
}
