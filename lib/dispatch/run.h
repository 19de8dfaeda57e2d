/* The steps that every operator shares, from its context to its report. */
#ifndef OPS_DISPATCH_RUN_H
#define OPS_DISPATCH_RUN_H

#include "dispatch/argument.h"
#include "dispatch/backend.h"

static inline ops_status require(const void *pointer, const char *name)
{
    return pointer ? OPS_OK : opsi_fail(OPS_ERR_ARGUMENT, "%s is NULL", name);
}

static inline ops_status check_context(const ops_context *ctx)
{
    TRY(require(ctx, "ctx"));
    return require(ctx->handle, "ctx->handle");
}

/* Checks the context, and the flags against those that the operator takes. */
ops_status opsi_check_call(const ops_context *ctx, unsigned flags, unsigned allowed);

/* Checks the output, and starts a map over it with no inputs. */
ops_status opsi_map_start(struct map *map, struct argument *out, const ops_tensor *tensor, const char *name);

/* Checks one more input of a map, and adds it. */
ops_status opsi_map_add(struct map *map, const struct argument *out, const struct argument *input);

/* Adds the caller's inputs after those that the map has, and the expression, which it unseals into *program.
 */
ops_status opsi_map_add_expression(struct map *map, const struct argument *out, struct program *program,
                                   const ops_expr *expr, const ops_tensor *inputs, int count);

/* Ends an operator: reports a failure, and under OPS_TRACE prints the call. `weights` is NULL for a map. */
ops_status opsi_finish(const ops_context *ctx, const char *function, ops_status status, const ops_tensor *out,
                       const ops_tensor *weights);

#endif
