/* The operators that work along the last axis: softmax, the norms, rope and top k. */
#include "os/for_size.h"

#include "dispatch/core/indices.h"
#include "dispatch/core/rows.h"

static ops_status check_has_rows(const struct argument *argument)
{
    if (argument->tensor->rank == 0)
        return opsi_fail(OPS_ERR_SHAPE, "%s has rank 0; it needs an axis to work along", argument->name);
    return OPS_OK;
}

/* Checks out = f(x), which may be in place. */
static ops_status start_on_x(const ops_context *ctx, struct rows_call *call, enum row_operation operation,
                             const ops_tensor *out, const ops_tensor *tensor, unsigned flags)
{
    struct argument x;
    TRY(check_argument(&call->out, out, "out"));
    TRY(check_has_rows(&call->out));
    TRY(opsi_start_rows(ctx, call, operation, flags));
    TRY(check_argument(&x, tensor, "x"));
    TRY(check_same_precision(&call->out, &x));
    TRY(check_apart(&x, &call->workspace));
    return opsi_map_add(&call->problem.rows.map, &call->out, &x);
}

/* ---- Softmax and the norms ---- */

static ops_status softmax(const ops_context *ctx, enum row_operation operation, const ops_tensor *out,
                          const ops_tensor *x, unsigned flags)
{
    struct rows_call call;
    TRY(check_call(ctx, FAMILY_ROWS, flags, MODES));
    TRY(start_on_x(ctx, &call, operation, out, x, flags));
    TRY(opsi_check_exponential(call.problem.rows.map.is_f64, flags));
    return opsi_solve_rows(ctx, &call, 1);
}

ops_status ops_softmax(const ops_context *ctx, ops_tensor out, ops_tensor x, unsigned flags)
{
    return finish_call(ctx, __func__, softmax(ctx, ROW_SOFTMAX, &out, &x, flags), &out, NULL);
}

ops_status ops_log_softmax(const ops_context *ctx, ops_tensor out, ops_tensor x, unsigned flags)
{
    return finish_call(ctx, __func__, softmax(ctx, ROW_LOG_SOFTMAX, &out, &x, flags), &out, NULL);
}

static ops_status add_term(struct rows_call *call, const ops_tensor *tensor, const char *name)
{
    struct map *const map = &call->problem.rows.map;
    if (!tensor || is_none(tensor)) {
        map->in[map->count++] = (struct operand){.name = name, .dtype = map->out.dtype};
        return OPS_OK;
    }
    struct argument term;
    TRY(check_argument(&term, tensor, name));
    TRY(check_same_precision(&call->out, &term));
    TRY(opsi_check_row_input(call, &term));
    return opsi_map_add(map, &call->out, &term);
}

/* An RMS norm has a NULL beta. */
static ops_status norm(const ops_context *ctx, const ops_tensor *out, const ops_tensor *x,
                       const ops_tensor *gamma, const ops_tensor *beta, double epsilon, unsigned flags)
{
    struct rows_call call;
    TRY(check_call(ctx, FAMILY_ROWS, flags, MODES));
    TRY(start_on_x(ctx, &call, beta ? ROW_LAYER_NORM : ROW_RMS_NORM, out, x, flags));
    TRY(add_term(&call, gamma, "gamma"));
    TRY(add_term(&call, beta, "beta"));
    TRY(opsi_check_size(epsilon, "epsilon"));
    call.problem.rows.epsilon = epsilon;
    return opsi_solve_rows(ctx, &call, 1);
}

ops_status ops_rms_norm(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor gamma,
                        double epsilon, unsigned flags)
{
    return finish_call(ctx, __func__, norm(ctx, &out, &x, &gamma, NULL, epsilon, flags), &out, NULL);
}

ops_status ops_layer_norm(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor gamma,
                          ops_tensor beta, double epsilon, unsigned flags)
{
    return finish_call(ctx, __func__, norm(ctx, &out, &x, &gamma, &beta, epsilon, flags), &out, NULL);
}

/* ---- Rope ---- */

static bool have_one_shape(const ops_tensor *a, const ops_tensor *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis];
    return same;
}

/* The input's axes, but for `own` at its end, must broadcast to those of out but for the last. */
static ops_status check_leading_axes(const struct argument *input, int own, const struct argument *out)
{
    for (int axis = own; axis < input->tensor->rank; axis++) {
        const int64_t size = size_from_end(input->tensor, axis);
        if (size != 1 && size != size_from_end(out->tensor, axis - own + 1))
            return opsi_fail(OPS_ERR_SHAPE, "%s is %s, which does not broadcast to the rows of %s, %s",
                             input->name, opsi_shape_text(input->tensor).text, out->name,
                             opsi_shape_text(out->tensor).text);
    }
    return OPS_OK;
}

static ops_status set_table(const struct rows_call *call, struct operand *operand, const ops_tensor *tensor,
                            const char *name)
{
    struct argument table;
    TRY(check_argument(&table, tensor, name));
    TRY(check_same_precision(&call->out, &table));
    TRY(opsi_check_row_input(call, &table));
    if (tensor->rank != 2 || tensor->shape[1] > size_from_end(call->out.tensor, COLUMN) / 2)
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s is %s but out is %s; it must be [places, pairs], with at most %lld pairs", name,
                         opsi_shape_text(tensor).text, opsi_shape_text(call->out.tensor).text,
                         (long long)size_from_end(call->out.tensor, COLUMN) / 2);
    set_operand(operand, &table);
    return OPS_OK;
}

static ops_status rope(const ops_context *ctx, const ops_tensor *out, const ops_tensor *x,
                       const ops_tensor *cosines, const ops_tensor *sines, const ops_tensor *places,
                       unsigned flags)
{
    struct rows_call call;
    struct rows *const rows = &call.problem.rows;
    TRY(check_call(ctx, FAMILY_ROWS, flags, MODES | OPS_INTERLEAVED));
    TRY(start_on_x(ctx, &call, ROW_ROPE, out, x, flags));
    TRY(set_table(&call, &rows->rope.cosines, cosines, "cosines"));
    TRY(set_table(&call, &rows->rope.sines, sines, "sines"));
    if (!have_one_shape(cosines, sines))
        return opsi_fail(OPS_ERR_SHAPE, "cosines is %s but sines is %s", opsi_shape_text(cosines).text,
                         opsi_shape_text(sines).text);
    const int64_t count = rows->rope.places = cosines->shape[0];
    rows->rope.pairs = cosines->shape[1];
    rows->rope.interleaved = flags & OPS_INTERLEAVED;

    struct argument positions;
    TRY(opsi_indices_check(&positions, places, "positions"));
    TRY(check_leading_axes(&positions, 0, &call.out));
    TRY(opsi_check_row_input(&call, &positions));
    TRY(opsi_check_index_range(ctx->handle, &positions,
                               (struct index_range){0, count - 1, "cosines", count, "places"}));
    opsi_add_row_input(&call, &positions, 1);
    return opsi_solve_rows(ctx, &call, 1);
}

ops_status ops_rope(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor cosines,
                    ops_tensor sines, ops_tensor positions, unsigned flags)
{
    return finish_call(ctx, __func__, rope(ctx, &out, &x, &cosines, &sines, &positions, flags), &out, NULL);
}

/* ---- Top k ---- */

static ops_status set_values(struct rows_call *call, const ops_tensor *tensor, const struct argument *x)
{
    struct operand *const operand = &call->problem.rows.top.values;
    if (is_none(tensor)) {
        *operand = (struct operand){.name = "values", .dtype = x->tensor->dtype};
        return OPS_OK;
    }
    struct argument values;
    TRY(check_argument(&values, tensor, "values"));
    if (!have_one_shape(tensor, call->out.tensor))
        return opsi_fail(OPS_ERR_SHAPE, "values is %s but indices is %s", opsi_shape_text(tensor).text,
                         opsi_shape_text(call->out.tensor).text);
    TRY(check_same_precision(&values, x));
    TRY(check_distinct_elements(&values));
    TRY(opsi_check_row_input(call, &values));
    TRY(check_apart(&values, x));
    set_operand(operand, &values);
    operand->constant = false;
    return OPS_OK;
}

static ops_status top_k(const ops_context *ctx, const ops_tensor *values, const ops_tensor *indices,
                        const ops_tensor *tensor)
{
    struct rows_call call;
    struct rows *const rows = &call.problem.rows;
    struct argument x;
    TRY(check_call(ctx, FAMILY_ROWS, 0, 0));
    TRY(opsi_indices_check(&call.out, indices, "indices"));
    TRY(check_has_rows(&call.out));
    TRY(opsi_start_rows(ctx, &call, ROW_TOP_K, 0));
    TRY(check_argument(&x, tensor, "x"));
    TRY(check_has_rows(&x));
    TRY(check_leading_axes(&x, 1, &call.out));
    TRY(opsi_check_row_input(&call, &x));
    TRY(set_values(&call, values, &x));
    const int64_t k = size_from_end(indices, COLUMN), length = size_from_end(tensor, COLUMN);
    if (k > length)
        return opsi_fail(OPS_ERR_SHAPE, "indices is %s but x is %s; a row has no %lld largest",
                         opsi_shape_text(indices).text, opsi_shape_text(tensor).text, (long long)k);
    if (indices->dtype == OPS_I32 && length - 1 > INT32_MAX)
        return opsi_fail(OPS_ERR_SHAPE, "x is %s, whose rows are too long for indices in i32",
                         opsi_shape_text(tensor).text);
    ops_tensor whole = *indices;
    whole.shape[whole.rank - 1] = length;
    TRY(opsi_check_element_count(&whole, "x broadcasts to"));
    opsi_add_row_input(&call, &x, 0);
    rows->top.k = k;
    rows->map.shape[COLUMN] = length;
    rows->map.is_f64 = tensor->dtype == OPS_F64;
    return opsi_solve_rows(ctx, &call, 1);
}

ops_status ops_top_k(const ops_context *ctx, ops_tensor values, ops_tensor indices, ops_tensor x)
{
    return finish_call(ctx, __func__, top_k(ctx, &values, &indices, &x), &indices, &x);
}
