/* The steps that every operator shares, from its context to its report. */
#ifndef OPS_DISPATCH_CORE_CALL_H
#define OPS_DISPATCH_CORE_CALL_H

#include "dispatch/core/backend.h"
#include "dispatch/core/overlap.h"

enum { MODES = OPS_FAST_MATH | OPS_REPRODUCIBLE };

static inline ops_status check_context(const ops_context *ctx)
{
    TRY(require(ctx, "ctx"));
    return require(ctx->handle, "ctx->handle");
}

/* The start and the end of a call that takes a context, but that a graph cannot hold. */
ops_status opsi_check_direct(const ops_context *ctx);
ops_status opsi_finish_direct(const ops_context *ctx, const char *function, ops_status status);

__attribute__((always_inline)) static inline ops_status check_family(enum family family)
{
    static const char names[FAMILY_COUNT][sizeof "attention"] = {[FAMILY_MAP] = "map",
                                                                 [FAMILY_PRODUCT] = "product",
                                                                 [FAMILY_ROWS] = "rows",
                                                                 [FAMILY_ATTENTION] = "attention",
                                                                 [FAMILY_CONV] = "conv"};
    if (LEFT_OUT_FAMILIES >> family & 1)
        return opsi_fail(OPS_ERR_UNSUPPORTED,
                         "this libops was built without the %s operators; see --with-operators",
                         names[family]);
    return OPS_OK;
}

ops_status opsi_check_flags(unsigned flags, unsigned allowed);
ops_status opsi_check_call(const ops_context *ctx, unsigned flags, unsigned allowed);

/* Checks the context, and the flags against those that the operator takes. Every operator starts here, so the
 * compiler drops the rest of one whose family is not built. */
__attribute__((always_inline)) static inline ops_status check_call(const ops_context *ctx, enum family family,
                                                                   unsigned flags, unsigned allowed)
{
    TRY(check_family(family));
    const bool usual =
        ctx && ctx->handle && ctx->workspace.data && (flags & (~allowed | OPS_REPRODUCIBLE)) == 0;
    return usual ? OPS_OK : opsi_check_call(ctx, flags, allowed);
}

/* Starts a map with no inputs, over an output that has been checked. */
HOT_PATH ops_status start_map_over(struct map *map, const struct argument *out)
{
    const ops_tensor *const tensor = out->tensor;
    TRY(check_distinct_elements(out));
    map->rank = tensor->rank > 2 ? tensor->rank : 2;
    map->count = 0;
    map->is_f64 = tensor->dtype == OPS_F64;
    map->flags = 0;
    clear_program(&map->program);
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        map->shape[axis] = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        map->shape[axis] = size_from_end(tensor, axis);
    set_operand(&map->out, out);
    map->out.constant = false;
    return OPS_OK;
}

HOT_PATH ops_status start_map(struct map *map, struct argument *out, const ops_tensor *tensor,
                              const char *name)
{
    TRY(check_argument(out, tensor, name));
    return start_map_over(map, out);
}

/* Checks one more input of a map, and adds it. */
ops_status opsi_map_add(struct map *map, const struct argument *out, const struct argument *input);

/* How the caller knows an element of `inputs`. */
const char *opsi_input_name(int index);

/* Adds the caller's inputs after those that the map has, and the expression. They broadcast to `over`, which
 * is out but in a reduction. `workspace` is NULL if the operator uses none. */
ops_status opsi_map_add_expression(struct map *map, const struct argument *out, const struct argument *over,
                                   const struct argument *workspace, const ops_expr *expr,
                                   const ops_tensor *inputs, int count);

HOT_PATH ops_status check_workspace(struct argument *workspace, const ops_context *ctx)
{
    return check_bytes(workspace, ctx->workspace.data, ctx->workspace.size, "the workspace");
}

/* A number that must be 0 or more, and finite in f32. */
ops_status opsi_check_size(double value, const char *name);

/* For an operator that needs exp. */
ops_status opsi_check_exponential(bool is_f64, unsigned flags);

ops_status opsi_report_call(const ops_context *ctx, const char *function, ops_status status,
                            const ops_tensor *out, const ops_tensor *weights) __attribute__((cold));

/* Ends an operator: reports a failure, tells a recorder, and under OPS_TRACE prints the call. `weights` is
 * what the trace says that out came from, or NULL. */
HOT_PATH ops_status finish_call(const ops_context *ctx, const char *function, ops_status status,
                                const ops_tensor *out, const ops_tensor *weights)
{
    return status == OPS_OK && !ctx->handle->reports_calls
               ? OPS_OK
               : opsi_report_call(ctx, function, status, out, weights);
}

#endif
