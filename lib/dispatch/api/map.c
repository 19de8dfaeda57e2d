/* The element-wise operators: each is checked and reduced to a map. */
#include "dispatch/core/call.h"
#include "dispatch/core/form.h"
#include "dispatch/core/simplify.h"
#include "dispatch/core/solve.h"

/* The fixed formulas, as the inputs that are their shift, scale and offset. x1 is b or gamma; x2 is beta. */
static const uint8_t sum[AFFINE_TERMS] = {NO_TERM, NO_TERM, 1}, scale[AFFINE_TERMS] = {NO_TERM, 1, NO_TERM},
                     scale_plus[AFFINE_TERMS] = {NO_TERM, 1, 2}, minus_scale[AFFINE_TERMS] = {2, 1, NO_TERM};

static ops_status solve_map(const ops_context *ctx, struct problem *problem, const struct argument *out)
{
    if (is_empty(out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    problem->family = FAMILY_MAP;
    opsi_map_simplify(&problem->map);
    return opsi_solve(ctx, problem);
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
    struct problem problem;
    struct map *const map = &problem.map;
    struct argument out;
    TRY(check_call(ctx, FAMILY_MAP, flags, MODES));
    TRY(check_numbers(&out, result, "out"));
    TRY(start_map_over(map, &out));
    map->flags = flags;
    TRY(opsi_map_add_expression(map, &out, &out, NULL, expr, inputs, count));
    return solve_map(ctx, &problem, &out);
}

ops_status ops_map(const ops_context *ctx, ops_tensor out, const ops_expr *expr, const ops_tensor *inputs,
                   int count, unsigned flags)
{
    return finish_call(ctx, __func__, map_expression(ctx, &out, expr, inputs, count, flags), &out, NULL);
}

static ops_status map_sum(const ops_context *ctx, const ops_tensor *result, const ops_tensor *a,
                          const ops_tensor *b)
{
    struct problem problem;
    struct map *const map = &problem.map;
    struct argument out;
    TRY(check_call(ctx, FAMILY_MAP, 0, 0));
    TRY(start_map(map, &out, result, "out"));
    TRY(add_input(map, &out, a, "a"));
    TRY(add_input(map, &out, b, "b"));
    opsi_affine_program(&map->program, sum);
    return solve_map(ctx, &problem, &out);
}

ops_status ops_add(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b)
{
    return finish_call(ctx, __func__, map_sum(ctx, &out, &a, &b), &out, NULL);
}

static ops_status map_copy(const ops_context *ctx, const ops_tensor *result, const ops_tensor *source)
{
    struct problem problem;
    struct map *const map = &problem.map;
    struct argument out, in;
    TRY(check_call(ctx, FAMILY_MAP, 0, 0));
    TRY(opsi_storage_check(&out, result, "out"));
    TRY(opsi_storage_check(&in, source, "in"));
    if (has_blocks(result->dtype) && has_blocks(source->dtype))
        return opsi_fail(OPS_ERR_UNSUPPORTED, "out and in both have blocks; copy through f32");
    if (!type_of(result->dtype)->writable)
        return opsi_fail(OPS_ERR_UNSUPPORTED, "out is %s, which libops reads but does not write",
                         type_of(result->dtype)->name);
    TRY(start_map_over(map, &out));
    TRY(opsi_map_add(map, &out, &in));
    map->is_f64 |= source->dtype == OPS_F64;
    return solve_map(ctx, &problem, &out);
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

static ops_status map_channels(const ops_context *ctx, const uint8_t formula[AFFINE_TERMS],
                               const ops_tensor *result, const ops_tensor *x, const ops_tensor *gamma,
                               const ops_tensor *beta)
{
    struct problem problem;
    struct map *const map = &problem.map;
    struct argument y;
    TRY(check_call(ctx, FAMILY_MAP, 0, 0));
    TRY(start_map(map, &y, result, "y"));
    if (result->rank < 2)
        return opsi_fail(OPS_ERR_SHAPE, "y is %s; it needs a batch axis and a channel axis",
                         opsi_shape_text(result).text);
    TRY(add_input(map, &y, x, "x"));
    TRY(add_channels(map, &y, gamma, "gamma"));
    if (beta)
        TRY(add_channels(map, &y, beta, "beta"));
    opsi_affine_program(&map->program, formula);
    return solve_map(ctx, &problem, &y);
}

ops_status ops_batch_k_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma)
{
    return finish_call(ctx, __func__, map_channels(ctx, scale, &y, &x, &gamma, NULL), &y, NULL);
}

ops_status ops_batch_k_scale_plus(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                  ops_tensor beta)
{
    return finish_call(ctx, __func__, map_channels(ctx, scale_plus, &y, &x, &gamma, &beta), &y, NULL);
}

ops_status ops_batch_k_minus_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                   ops_tensor beta)
{
    return finish_call(ctx, __func__, map_channels(ctx, minus_scale, &y, &x, &gamma, &beta), &y, NULL);
}
