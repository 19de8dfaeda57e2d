/* Plans a problem and runs it at once. */
#include "dispatch/core/solve.h"

#include "os/float_mode.h"

static inline ops_status plan_and_run(const ops_context *ctx, struct problem *problem)
{
    const struct solver *const solver = ctx->handle->backend->solver[problem->family];
    max_align_t plan[solver->plan_size / sizeof(max_align_t) + 1];
    TRY(solver->plan(ctx, problem, plan));
    return solver->run(ctx, problem, plan);
}

__attribute__((noinline)) static ops_status solve_on_device(const ops_context *ctx, struct problem *problem)
{
    const struct backend *const backend = ctx->handle->backend;
    bool switched = false;
    TRY(backend->enter(ctx, &switched));
    return backend->leave(ctx, switched, plan_and_run(ctx, problem));
}

ops_status opsi_solve(const ops_context *ctx, struct problem *problem)
{
    const float_mode callers = enter_default_mode();
    const ops_status status =
        ctx->handle->backend->enter ? solve_on_device(ctx, problem) : plan_and_run(ctx, problem);
    restore_mode(callers);
    return status;
}
