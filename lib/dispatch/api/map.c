/* The element-wise operators: each is checked and reduced to a map. */
#include "dispatch/core/axes.h"
#include "dispatch/core/call.h"
#include "os/float_mode.h"

/* The fixed formulas. x0 is a or x; x1 is b or gamma; x2 is beta. */
enum { X0, X1, X2, T = FIRST_TEMPORARY };
static const struct program sum = {
    .length = 1, .temporaries = 1, .inputs = 3, .code = {{OP_ADD, T, {X0, X1, X0}}}};
static const struct program scale = {
    .length = 1, .temporaries = 1, .inputs = 3, .code = {{OP_MULTIPLY, T, {X0, X1, X0}}}};
static const struct program scale_plus = {.length = 2,
                                          .temporaries = 1,
                                          .inputs = 7,
                                          .code = {{OP_MULTIPLY, T, {X0, X1, X0}}, {OP_ADD, T, {T, X2, T}}}};
static const struct program minus_scale = {
    .length = 2,
    .temporaries = 1,
    .inputs = 7,
    .code = {{OP_SUBTRACT, T, {X0, X2, X0}}, {OP_MULTIPLY, T, {T, X1, T}}}};

static ops_status run_map(const ops_context *ctx, struct map *map, const struct argument *out)
{
    if (is_empty(out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    opsi_map_simplify(map);
    const float_mode callers = enter_default_mode();
    const ops_status status = ctx->handle->backend->map(ctx, map);
    restore_mode(callers);
    return status;
}

static ops_status add_input(struct map *map, const struct argument *out, const ops_tensor *tensor,
                            const char *name)
{
    struct argument input;
    TRY(check_argument(&input, tensor, name));
    TRY(check_same_precision(out, &input));
    return opsi_map_add(map, out, &input);
}

static ops_status map_expression(const ops_context *ctx, const ops_tensor *result, const ops_expr *expr,
                                 const ops_tensor *inputs, int count, unsigned flags)
{
    struct map map;
    struct argument out;
    struct program program;
    TRY(check_call(ctx, flags, OPS_FAST_MATH | OPS_REPRODUCIBLE));
    TRY(start_map(&map, &out, result, "out"));
    map.flags = flags;
    TRY(opsi_map_add_expression(&map, &out, NULL, &program, expr, inputs, count));
    return run_map(ctx, &map, &out);
}

ops_status ops_map(const ops_context *ctx, ops_tensor out, const ops_expr *expr, const ops_tensor *inputs,
                   int count, unsigned flags)
{
    return finish_call(ctx, __func__, map_expression(ctx, &out, expr, inputs, count, flags), &out, NULL);
}

static ops_status map_sum(const ops_context *ctx, const ops_tensor *result, const ops_tensor *a,
                          const ops_tensor *b)
{
    struct map map;
    struct argument out;
    TRY(check_call(ctx, 0, 0));
    TRY(start_map(&map, &out, result, "out"));
    TRY(add_input(&map, &out, a, "a"));
    TRY(add_input(&map, &out, b, "b"));
    map.program = &sum;
    return run_map(ctx, &map, &out);
}

ops_status ops_add(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b)
{
    return finish_call(ctx, __func__, map_sum(ctx, &out, &a, &b), &out, NULL);
}

static ops_status map_copy(const ops_context *ctx, const ops_tensor *result, const ops_tensor *source)
{
    struct map map;
    struct argument out, in;
    TRY(check_call(ctx, 0, 0));
    TRY(opsi_storage_check(&out, result, "out"));
    TRY(opsi_storage_check(&in, source, "in"));
    if (has_blocks(result->dtype) && has_blocks(source->dtype))
        return opsi_fail(OPS_ERR_UNSUPPORTED, "out and in both have blocks; copy through f32");
    if (!type_of(result->dtype)->writable)
        return opsi_fail(OPS_ERR_UNSUPPORTED, "out is %s, which libops reads but does not write",
                         type_of(result->dtype)->name);
    TRY(start_map_over(&map, &out));
    TRY(opsi_map_add(&map, &out, &in));
    map.wide |= source->dtype == OPS_F64;
    return run_map(ctx, &map, &out);
}

ops_status ops_copy(const ops_context *ctx, ops_tensor out, ops_tensor in)
{
    return finish_call(ctx, __func__, map_copy(ctx, &out, &in), &out, NULL);
}

/* Adds a vector as an input that runs along y's axis 1. */
static ops_status add_channels(struct map *map, const struct argument *y, const ops_tensor *vector,
                               const char *name)
{
    struct argument channels;
    TRY(check_argument(&channels, vector, name));
    if (vector->rank != 1 || (vector->shape[0] != y->tensor->shape[1] && vector->shape[0] != 1))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s but y is %s; it must be a vector as long as y's axis 1",
                         name, opsi_shape_text(vector).text, opsi_shape_text(y->tensor).text);
    ops_tensor spread = *vector;
    while (spread.rank < y->tensor->rank - 1)
        spread.shape[spread.rank++] = 1;
    return add_input(map, y, &spread, name);
}

static ops_status map_channels(const ops_context *ctx, const struct program *formula,
                               const ops_tensor *result, const ops_tensor *x, const ops_tensor *gamma,
                               const ops_tensor *beta)
{
    struct map map;
    struct argument y;
    TRY(check_call(ctx, 0, 0));
    TRY(start_map(&map, &y, result, "y"));
    if (result->rank < 2)
        return opsi_fail(OPS_ERR_SHAPE, "y is %s; it needs a batch axis and a channel axis",
                         opsi_shape_text(result).text);
    TRY(add_input(&map, &y, x, "x"));
    TRY(add_channels(&map, &y, gamma, "gamma"));
    if (beta)
        TRY(add_channels(&map, &y, beta, "beta"));
    map.program = formula;
    return run_map(ctx, &map, &y);
}

ops_status ops_batch_k_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma)
{
    return finish_call(ctx, __func__, map_channels(ctx, &scale, &y, &x, &gamma, NULL), &y, NULL);
}

ops_status ops_batch_k_scale_plus(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                  ops_tensor beta)
{
    return finish_call(ctx, __func__, map_channels(ctx, &scale_plus, &y, &x, &gamma, &beta), &y, NULL);
}

ops_status ops_batch_k_minus_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                   ops_tensor beta)
{
    return finish_call(ctx, __func__, map_channels(ctx, &minus_scale, &y, &x, &gamma, &beta), &y, NULL);
}
