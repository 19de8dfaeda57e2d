/* Checks that the GPU reaches the operands of a problem on rows, has it planned, and runs it. */
#include "cuda/rows/solver.h"

#include "cuda/product/pack.h"
#include "cuda/rows/plan.h"
#include "cuda/runtime/reach.h"

#include <string.h>

/* ---- Reach ---- */

static ops_status check_over(const struct call *call, const struct map *map, const struct operand *operand,
                             enum access access)
{
    return opsi_cuda_check_operand(call, operand, map->rank, map->shape, access);
}

static ops_status check_top_k(const struct call *call, const struct rows *rows)
{
    const struct map *map = &rows->map;
    int64_t shape[OPS_MAX_RANK];
    memcpy(shape, map->shape, sizeof shape);
    shape[COLUMN] = rows->top.k;
    TRY(check_over(call, map, &map->in[ROW_X], READ));
    TRY(opsi_cuda_check_operand(call, &rows->top.values, map->rank, shape, WRITE));
    return opsi_cuda_check_operand(call, &map->out, map->rank, shape, WRITE);
}

static ops_status check_rope(const struct call *call, const struct rows *rows)
{
    const int64_t shape[2] = {[COLUMN] = rows->rope.pairs, [ROW] = rows->rope.places};
    if (shape[COLUMN] > 0 && shape[ROW] > 0) {
        TRY(opsi_cuda_check_operand(call, &rows->rope.cosines, 2, shape, READ));
        TRY(opsi_cuda_check_operand(call, &rows->rope.sines, 2, shape, READ));
    }
    return opsi_cuda_check_map(call, &rows->map);
}

/* Any row may be picked. The indexed axis takes the place of one along which the table does not move. */
static ops_status check_table(const struct call *call, const struct rows *rows, struct operand table,
                              enum access access)
{
    int64_t shape[OPS_MAX_RANK];
    int spare = 0;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++) {
        shape[axis] = axis < rows->map.rank ? rows->map.shape[axis] : 1;
        spare = shape[axis] == 1 || table.stride[axis] == 0 ? axis : spare;
    }
    shape[spare] = rows->table.count;
    table.stride[spare] = rows->table.stride;
    return rows->table.count == 0 ? OPS_OK
                                  : opsi_cuda_check_operand(call, &table, OPS_MAX_RANK, shape, access);
}

static ops_status check_operands(const struct call *call, const struct rows *rows)
{
    const struct map *map = &rows->map;
    switch (rows->operation) {
    case ROW_TOP_K: return check_top_k(call, rows);
    case ROW_ROPE: return check_rope(call, rows);
    case ROW_GATHER:
        TRY(check_table(call, rows, map->in[ROW_X], READ));
        TRY(check_over(call, map, &map->in[ROW_INDEX], READ));
        return check_over(call, map, &map->out, WRITE);
    case ROW_SCATTER:
        TRY(check_over(call, map, &map->in[ROW_X], READ));
        TRY(check_over(call, map, &map->in[ROW_INDEX], READ));
        return check_table(call, rows, map->out, WRITE);
    default: /* A reduction of no terms reads nothing. */
        return map->shape[COLUMN] == 0 ? check_over(call, map, &map->out, WRITE)
                                       : opsi_cuda_check_map(call, map);
    }
}

/* ---- Planning and running ---- */

#ifdef HAVE_PRODUCT
/* A row of the table is a column of the weights. */
static void unpack_table(struct rows *rows)
{
    struct operand *table = &rows->map.in[ROW_X];
    *table = opsi_cuda_packed_view(*table, rows->map.shape[COLUMN]);
    rows->table.stride = table->stride[COLUMN];
    table->stride[COLUMN] = table->stride[ROW];
    table->stride[ROW] = 0;
}
#endif

static ops_status plan_rows(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct call call = call_of(ctx);
    struct rows *const rows = &problem->rows;
    struct rows_plan *const plan = memory;
#ifdef HAVE_PRODUCT
    if (rows->operation == ROW_GATHER && rows->map.in[ROW_X].packed)
        unpack_table(rows);
#endif
    TRY(check_operands(&call, rows));
    plan->second.kernel = NULL;
    plan->used = (ops_workspace){NULL, 0};
    switch (rows->operation) {
    case ROW_SOFTMAX:
    case ROW_LOG_SOFTMAX:
    case ROW_RMS_NORM:
    case ROW_LAYER_NORM: opsi_cuda_plan_normalise(call.gpu, rows, plan); break;
    case ROW_TOP_K: opsi_cuda_plan_top_k(&call, rows, plan); break;
    case ROW_ROPE: opsi_cuda_plan_rope(call.gpu, rows, plan); break;
    case ROW_GATHER:
    case ROW_SCATTER: opsi_cuda_plan_indexed_copy(rows, plan); break;
    default: opsi_cuda_plan_reduce(&call, rows, plan);
    }
    return plan->used.data
               ? opsi_cuda_check_bytes(&call, "the workspace", plan->used.data, plan->used.size, WRITE)
               : OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct rows_plan *const plan = memory;
    (void)ctx;
    return opsi_cuda_path_of(plan->first.kernel);
}

static ops_status run_rows(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    (void)problem;
    const struct call call = call_of(ctx);
    const struct rows_plan *const plan = memory;
    TRY(opsi_cuda_launch(&call, &plan->first, &plan->arguments));
    return plan->second.kernel ? opsi_cuda_launch(&call, &plan->second, &plan->arguments) : OPS_OK;
}

const struct solver opsi_cuda_rows_solver = {sizeof(struct rows_plan), plan_rows, run_rows, path_of};
