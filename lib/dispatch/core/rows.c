/* Starts and ends a call on rows. */
#include "os/for_size.h"

#include "dispatch/core/rows.h"

#include "dispatch/core/simplify.h"
#include "dispatch/core/solve.h"

ops_status opsi_start_rows(const ops_context *ctx, struct rows_call *call, enum row_operation operation,
                           unsigned flags)
{
    struct rows *const rows = &call->problem.rows;
    TRY(start_map_over(&rows->map, &call->out));
    TRY(check_workspace(&call->workspace, ctx));
    TRY(check_apart(&call->out, &call->workspace));
    call->problem.family = FAMILY_ROWS;
    rows->operation = operation;
    rows->map.flags = flags & MODES;
    return OPS_OK;
}

ops_status opsi_check_row_input(const struct rows_call *call, const struct argument *input)
{
    TRY(check_apart(&call->out, input));
    return check_apart(input, &call->workspace);
}

void opsi_add_row_input(struct rows_call *call, const struct argument *input, int missing)
{
    struct map *const map = &call->problem.rows.map;
    struct operand *const operand = &map->in[map->count++];
    set_operand(operand, input);
    for (int axis = OPS_MAX_RANK - 1; axis >= 0; axis--)
        operand->stride[axis] = axis < missing ? 0 : operand->stride[axis - missing];
}

ops_status opsi_check_element_count(const ops_tensor *shape, const char *origin)
{
    int64_t bytes = sizeof(double);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->shape[axis] > 0 && __builtin_mul_overflow(bytes, shape->shape[axis], &bytes))
            return opsi_fail(OPS_ERR_SHAPE, "%s %s, whose size overflows", origin,
                             opsi_shape_text(shape).text);
    return OPS_OK;
}

static ops_status solve_simplified(const ops_context *ctx, struct problem *problem, int inner)
{
    struct rows *const rows = &problem->rows;
    if (inner == 0)
        opsi_rows_move_axis(rows, rows->map.rank, COLUMN);
    inner = opsi_rows_simplify(rows, inner);
    if (is_reduction(rows->operation))
        rows->reduced_axes = inner;
    return opsi_solve(ctx, problem);
}

/* Where every axis is taken and none makes a row, the outermost is given up: each of its slices is a call.
 * Out of line, for the sake of the stack. */
__attribute__((noinline)) static ops_status solve_in_slices(const ops_context *ctx,
                                                            const struct problem *whole)
{
    enum { LAST = OPS_MAX_RANK - 1 };
    for (int64_t slice = 0; slice < whole->rows.map.shape[LAST]; slice++) {
        struct problem part = *whole;
        struct map *const map = &part.rows.map;
        for (int i = -1; i < map->count; i++) {
            struct operand *const operand = i < 0 ? &map->out : &map->in[i];
            if (operand->data)
                operand->data += slice * operand->stride[LAST] * dtype_size(operand->dtype);
            operand->stride[LAST] = 0;
        }
        map->shape[LAST] = 1;
        map->rank = LAST;
        TRY(solve_simplified(ctx, &part, 0));
    }
    return OPS_OK;
}

ops_status opsi_solve_rows(const ops_context *ctx, struct rows_call *call, int inner)
{
    if (is_empty(&call->out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    if (inner == 0)
        opsi_merge_axes(&call->problem.rows.map);
    return inner == 0 && call->problem.rows.map.rank == OPS_MAX_RANK
               ? solve_in_slices(ctx, &call->problem)
               : solve_simplified(ctx, &call->problem, inner);
}
