/* ops_reduce, checked and reduced to rows: its summed axes are moved innermost. */
#include "os/for_size.h"

#include "dispatch/core/rows.h"
#include "dispatch/core/simplify.h"

/* The shape of out, but on its axes of size 1 that of the inputs. */
static ops_status find_whole(ops_tensor *whole, const struct argument *out, const ops_tensor *inputs,
                             int count)
{
    *whole = (ops_tensor){.dtype = out->tensor->dtype, .rank = out->tensor->rank};
    for (int axis = 0; axis < whole->rank; axis++)
        whole->shape[axis] = out->tensor->shape[axis];
    for (int i = 0; i < count; i++) {
        struct argument input;
        TRY(check_numbers(&input, &inputs[i], opsi_input_name(i)));
        if (inputs[i].rank > whole->rank)
            return opsi_fail(OPS_ERR_SHAPE,
                             "out is %s but %s is %s; out keeps each reduced axis, with size 1",
                             opsi_shape_text(out->tensor).text, input.name, opsi_shape_text(&inputs[i]).text);
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            int64_t *const size = &whole->shape[whole->rank - 1 - axis];
            *size = *size == 1 ? size_from_end(&inputs[i], axis) : *size;
        }
    }
    return OPS_OK;
}

/* Returns how many there are. With no terms at all, the first stands for them all. */
static int move_reduced_axes_in(struct rows *rows, const ops_tensor *whole, const ops_tensor *out)
{
    struct map *const map = &rows->map;
    int reduced = 0;
    bool no_terms = false;
    for (int axis = 0; axis < whole->rank; axis++) {
        map->shape[axis] = size_from_end(whole, axis);
        if (map->shape[axis] != size_from_end(out, axis)) {
            no_terms |= map->shape[axis] == 0;
            opsi_rows_move_axis(rows, axis, reduced++);
        }
    }
    for (int axis = 0; no_terms && axis < OPS_MAX_RANK; axis++) {
        map->shape[axis] = axis < reduced ? axis != COLUMN : map->shape[axis];
        for (int i = 0; i < map->count; i++)
            map->in[i].stride[axis] = 0;
    }
    return reduced;
}

static ops_status reduce(const ops_context *ctx, const ops_tensor *result, ops_reduction how,
                         const ops_expr *expr, const ops_tensor *inputs, int count, unsigned flags)
{
    struct rows_call call;
    TRY(check_call(ctx, FAMILY_ROWS, flags, MODES));
    if (how < OPS_REDUCE_SUM || how > OPS_REDUCE_MIN)
        return opsi_fail(OPS_ERR_ARGUMENT, "how is %d, which is no ops_reduction", (int)how);
    if (count < 1 || count > MAX_INPUTS)
        return opsi_fail(OPS_ERR_ARGUMENT, "count is %d; valid values are 1 to %d", count, MAX_INPUTS);
    TRY(require(inputs, "inputs"));
    TRY(check_argument(&call.out, result, "out"));
    TRY(opsi_start_rows(ctx, &call, (enum row_operation)(ROW_SUM + (how - OPS_REDUCE_SUM)), flags));

    ops_tensor whole;
    TRY(find_whole(&whole, &call.out, inputs, count));
    TRY(opsi_check_element_count(&whole, "the inputs broadcast to"));
    const struct argument over = {&whole, "out before it is reduced", 0, 0};
    struct rows *const rows = &call.problem.rows;
    TRY(opsi_map_add_expression(&rows->map, &call.out, &over, &call.workspace, expr, inputs, count));
    return opsi_solve_rows(ctx, &call, move_reduced_axes_in(rows, &whole, result));
}

ops_status ops_reduce(const ops_context *ctx, ops_tensor out, ops_reduction how, const ops_expr *expr,
                      const ops_tensor *inputs, int count, unsigned flags)
{
    return finish_call(ctx, __func__, reduce(ctx, &out, how, expr, inputs, count, flags), &out, NULL);
}
