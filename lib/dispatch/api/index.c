/* ops_gather and ops_scatter: copies of rows, one side of which is picked by indices. */
#include "os/for_size.h"

#include "dispatch/core/indices.h"
#include "dispatch/core/rows.h"
#include "dispatch/core/weights.h"

/* The shape of the side that is not the table: the indices' axes, and then the table's but for its first. */
static ops_status picked_shape(ops_tensor *picked, const ops_tensor *table, const ops_tensor *indices)
{
    if (table->rank == 0)
        return opsi_fail(OPS_ERR_SHAPE, "table has rank 0; it needs an axis to index");
    *picked = (ops_tensor){.rank = indices->rank + table->rank - 1};
    if (picked->rank > OPS_MAX_RANK)
        return opsi_fail(OPS_ERR_SHAPE, "indices is %s and table is %s; together they make more than %d axes",
                         opsi_shape_text(indices).text, opsi_shape_text(table).text, OPS_MAX_RANK);
    for (int axis = 0; axis < picked->rank; axis++)
        picked->shape[axis] =
            axis < indices->rank ? indices->shape[axis] : table->shape[axis - indices->rank + 1];
    return OPS_OK;
}

static ops_status refuse_shape(const struct argument *side, const ops_tensor *picked)
{
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s, but the indices pick %s of the table", side->name,
                     opsi_shape_text(side->tensor).text, opsi_shape_text(picked).text);
}

/* `operand` is the table's, whose first axis now goes by the indices. */
static ops_status solve_by_index(const ops_context *ctx, struct rows_call *call, struct operand *operand,
                                 const ops_tensor *table, const struct argument *indices)
{
    struct rows *const rows = &call->problem.rows;
    const int inner = table->rank - 1;
    const int64_t count = table->shape[0], lowest = rows->operation == ROW_SCATTER ? INT64_MIN : 0;
    TRY(opsi_check_row_input(call, indices));
    TRY(opsi_check_index_range(ctx->handle, indices,
                               (struct index_range){lowest, count - 1, "table", count, "rows"}));
    opsi_add_row_input(call, indices, inner);
    rows->table.count = count;
    rows->table.stride = operand->stride[inner];
    operand->stride[inner] = 0;
    rows->map.is_f64 = rows->map.out.dtype == OPS_F64 || rows->map.in[ROW_X].dtype == OPS_F64;
    if (is_empty(indices)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    return opsi_solve_rows(ctx, call, inner);
}

static ops_status check_table(const ops_handle *handle, struct argument *table, const ops_tensor *tensor)
{
    if (tensor->layout != 0 && tensor->rank == 2) {
        TRY(check_family(FAMILY_PRODUCT));
        return opsi_weights_check(handle, table, tensor, "table", true);
    }
    TRY(opsi_storage_check(table, tensor, "table"));
    if (has_blocks(tensor->dtype) && tensor->rank == 1)
        return opsi_fail(OPS_ERR_SHAPE,
                         "table is %s %s; its blocks cannot run along the axis that is indexed",
                         type_of(tensor->dtype)->name, opsi_shape_text(tensor).text);
    return OPS_OK;
}

/* Out of line: a row of blocks is decoded deep in the stack, and these checks need not lie under it. */
__attribute__((noinline)) static ops_status add_table(const ops_handle *handle, struct rows_call *call,
                                                      struct argument *indices, const ops_tensor *source,
                                                      const ops_tensor *ids)
{
    const ops_tensor *const out = call->out.tensor;
    struct argument table;
    ops_tensor picked;
    TRY(check_table(handle, &table, source));
    TRY(opsi_indices_check(indices, ids, "indices"));
    TRY(picked_shape(&picked, source, ids));
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        if (out->rank != picked.rank || size_from_end(out, axis) != size_from_end(&picked, axis))
            return refuse_shape(&call->out, &picked);
    TRY(opsi_check_row_input(call, &table));
    opsi_add_row_input(call, &table, 0);
    return OPS_OK;
}

static ops_status gather(const ops_context *ctx, const ops_tensor *out, const ops_tensor *source,
                         const ops_tensor *ids)
{
    struct rows_call call;
    struct argument indices;
    TRY(check_call(ctx, FAMILY_ROWS, 0, 0));
    TRY(check_numbers(&call.out, out, "out"));
    TRY(opsi_start_rows(ctx, &call, ROW_GATHER, 0));
    TRY(add_table(ctx->handle, &call, &indices, source, ids));
    return solve_by_index(ctx, &call, &call.problem.rows.map.in[ROW_X], source, &indices);
}

ops_status ops_gather(const ops_context *ctx, ops_tensor out, ops_tensor table, ops_tensor indices)
{
    return finish_call(ctx, __func__, gather(ctx, &out, &table, &indices), &out, &table);
}

static ops_status scatter(const ops_context *ctx, const ops_tensor *table, const ops_tensor *source,
                          const ops_tensor *ids)
{
    struct rows_call call;
    struct map *const map = &call.problem.rows.map;
    struct argument rows, indices;
    ops_tensor picked;
    TRY(check_call(ctx, FAMILY_ROWS, 0, 0));
    TRY(check_numbers(&call.out, table, "table"));
    TRY(opsi_start_rows(ctx, &call, ROW_SCATTER, 0));
    TRY(check_numbers(&rows, source, "rows"));
    TRY(opsi_indices_check(&indices, ids, "indices"));
    TRY(picked_shape(&picked, table, ids));
    TRY(opsi_check_element_count(&picked, "the indices pick"));
    map->rank = picked.rank > 2 ? picked.rank : 2;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++) {
        map->shape[axis] = size_from_end(&picked, axis);
        if (size_from_end(source, axis) != 1 && size_from_end(source, axis) != map->shape[axis])
            return refuse_shape(&rows, &picked);
    }
    TRY(opsi_check_row_input(&call, &rows));
    opsi_add_row_input(&call, &rows, 0);
    return solve_by_index(ctx, &call, &map->out, table, &indices);
}

ops_status ops_scatter(const ops_context *ctx, ops_tensor table, ops_tensor rows, ops_tensor indices)
{
    return finish_call(ctx, __func__, scatter(ctx, &table, &rows, &indices), &table, &rows);
}
