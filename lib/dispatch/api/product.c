/* The matrix operators: each is checked and reduced to a product. */
#include "dispatch/core/call.h"
#include "dispatch/core/overlap.h"
#include "dispatch/core/simplify.h"
#include "dispatch/core/solve.h"
#include "dispatch/core/weights.h"

#include <string.h>

enum { TRANSPOSES = OPS_TRANS_A | OPS_TRANS_B };

/* A factor as its operator's caller knows it: the a of a gemv is a product's b. */
struct factor {
    const ops_tensor *tensor;
    const char *name;
    const char *flag; /* the flag that turns it */
    bool flagged;
    bool transposed;
};

/* A product on its way from the caller's arguments to a backend. */
struct call {
    struct problem problem;
    struct argument out, workspace;
    struct factor a, b;
};

static int64_t rows_of(const struct factor *factor)
{
    return size_from_end(factor->tensor, factor->transposed ? COLUMN : ROW);
}

static int64_t columns_of(const struct factor *factor)
{
    return size_from_end(factor->tensor, factor->transposed ? ROW : COLUMN);
}

__attribute__((cold)) static ops_status refuse_depths(const struct factor *a, const struct factor *b)
{
    const struct factor *const turned = columns_of(b) == columns_of(a)                    ? b
                                        : a->tensor->rank > 1 && rows_of(a) == rows_of(b) ? a
                                                                                          : NULL;
    const struct shape_text a_shape = opsi_shape_text(a->tensor), b_shape = opsi_shape_text(b->tensor);
    if (!turned)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s but %s is %s; the summed axes are %lld and %lld long",
                         a->name, a_shape.text, b->name, b_shape.text, (long long)columns_of(a),
                         (long long)rows_of(b));
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s but %s is %s; did you mean %s%s?", a->name, a_shape.text,
                     b->name, b_shape.text, turned->flagged ? "to leave out " : "", turned->flag);
}

static ops_status check_shapes(const struct call *call)
{
    const struct factor *const a = &call->a, *const b = &call->b;
    const ops_tensor *const out = call->out.tensor;
    const bool vector = a->tensor->rank == 1;
    if (b->tensor->rank < 2)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; it must be a matrix", b->name,
                         opsi_shape_text(b->tensor).text);
    if (a->tensor->rank < (a->transposed ? 2 : 1))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; it must be a matrix, or a vector without %s", a->name,
                         opsi_shape_text(a->tensor).text, a->flag);
    if (columns_of(a) != rows_of(b))
        return refuse_depths(a, b);
    if (vector && (out->rank < 1 || out->rank == OPS_MAX_RANK || size_from_end(out, COLUMN) != columns_of(b)))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s but the product is [%lld], with up to four batch axes",
                         call->out.name, opsi_shape_text(out).text, (long long)columns_of(b));
    if (!vector && (out->rank < 2 || size_from_end(out, ROW) != rows_of(a) ||
                    size_from_end(out, COLUMN) != columns_of(b)))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s but the product is [%lld, %lld]", call->out.name,
                         opsi_shape_text(out).text, (long long)rows_of(a), (long long)columns_of(b));
    return OPS_OK;
}

HOT_PATH ops_status check_batches(const struct call *call, const struct argument *factor)
{
    const int missing_row = call->a.tensor->rank == 1;
    for (int axis = FIRST_BATCH; axis < factor->tensor->rank; axis++) {
        const int64_t size = size_from_end(factor->tensor, axis);
        if (size != 1 && size != size_from_end(call->out.tensor, axis - missing_row))
            return opsi_fail(OPS_ERR_SHAPE, "%s is %s, whose batch axes do not broadcast to those of %s, %s",
                             factor->name, opsi_shape_text(factor->tensor).text, call->out.name,
                             opsi_shape_text(call->out.tensor).text);
    }
    return OPS_OK;
}

HOT_PATH ops_status set_factor(const struct call *call, struct operand *operand,
                               const struct argument *factor, bool transposed)
{
    TRY(check_same_precision(&call->out, factor));
    TRY(check_batches(call, factor));
    TRY(check_apart(&call->out, factor));
    set_operand(operand, factor);
    if (transposed)
        swap_sizes(&operand->stride[ROW], &operand->stride[COLUMN]);
    return OPS_OK;
}

/* Checks out = op(a) op(b), for the factors that the call holds. */
static ops_status start(const ops_context *ctx, struct call *call, const ops_tensor *out, const char *name,
                        unsigned flags)
{
    struct product *const product = &call->problem.product;
    struct argument a, b;
    TRY(start_map(&product->map, &call->out, out, name));
    TRY(check_argument(&a, call->a.tensor, call->a.name));
    TRY(check_weights(ctx->handle, &b, call->b.tensor, call->b.name, call->b.transposed));
    TRY(check_shapes(call));
    TRY(set_factor(call, &product->a, &a, call->a.transposed));
    TRY(set_factor(call, &product->b, &b, call->b.transposed));

    TRY(check_workspace(&call->workspace, ctx));
    TRY(check_apart(&call->out, &call->workspace));
    TRY(check_apart(&a, &call->workspace));
    TRY(check_apart(&b, &call->workspace));

    product->k = rows_of(&call->b);
    product->alpha = 1;
    product->beta = 0;
    product->map.flags = flags & MODES;
    product->map.count = 1;
    product->map.in[0] = (struct operand){.dtype = out->dtype};
    return OPS_OK;
}

static ops_status start_matrices(const ops_context *ctx, struct call *call, const ops_tensor *out,
                                 const char *name, const ops_tensor *a, const ops_tensor *b, unsigned flags)
{
    TRY(check_call(ctx, FAMILY_PRODUCT, flags, TRANSPOSES | MODES));
    call->a = (struct factor){a, "a", "OPS_TRANS_A", flags & OPS_TRANS_A, flags & OPS_TRANS_A};
    call->b = (struct factor){b, "b", "OPS_TRANS_B", flags & OPS_TRANS_B, flags & OPS_TRANS_B};
    return start(ctx, call, out, name, flags);
}

static ops_status add_bias(struct call *call, const ops_tensor *tensor)
{
    if (is_none(tensor))
        return OPS_OK;
    struct argument bias;
    TRY(check_argument(&bias, tensor, "bias"));
    TRY(check_same_precision(&call->out, &bias));
    TRY(check_broadcast(&bias, &call->out));
    TRY(check_apart(&call->out, &bias));
    TRY(check_apart(&bias, &call->workspace));
    set_operand(&call->problem.product.map.in[0], &bias);
    call->problem.product.beta = 1;
    return OPS_OK;
}

static void add_scales(struct product *product, double alpha, double beta)
{
    product->alpha = alpha;
    product->beta = beta;
    product->map.in[0] = product->map.out;
}

static void insert_row(int64_t axes[OPS_MAX_RANK], int64_t value)
{
    for (int axis = OPS_MAX_RANK - 1; axis > ROW; axis--)
        axes[axis] = axes[axis - 1];
    axes[ROW] = value;
}

/* By its bits, since the caller's floating-point mode may take a subnormal for zero, or trap on one. */
static bool is_zero(double scale)
{
    uint64_t bits;
    memcpy(&bits, &scale, sizeof bits);
    return bits << 1 == 0;
}

static ops_status solve_product(const ops_context *ctx, struct call *call)
{
    struct product *const product = &call->problem.product;
    struct map *const map = &product->map;
    if (is_empty(&call->out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    if (call->a.tensor->rank == 1 && call->out.tensor->rank > 1) {
        map->rank++; /* NOLINT(clang-analyzer-core.uninitialized.Assign): start_map has set it */
        insert_row(map->shape, 1);
        insert_row(map->out.stride, 0);
        for (int i = 0; i < map->count; i++)
            insert_row(map->in[i].stride, 0);
    }
    if (is_zero(product->beta))
        map->in[0] = (struct operand){.dtype = map->out.dtype};
    if (product->k == 0 || is_zero(product->alpha)) {
        product->k = 0;
        product->alpha = 1;
        product->a = (struct operand){.name = product->a.name, .dtype = product->a.dtype};
        product->b =
            (struct operand){.name = product->b.name,
                             .dtype = is_quantised(product->b.dtype) ? product->a.dtype : product->b.dtype};
    }
    opsi_product_simplify(product);
    call->problem.family = FAMILY_PRODUCT;
    return opsi_solve(ctx, &call->problem);
}

static ops_status linear(const ops_context *ctx, const ops_tensor *out, const ops_tensor *a,
                         const ops_tensor *b, const ops_tensor *bias, unsigned flags)
{
    struct call call;
    TRY(start_matrices(ctx, &call, out, "out", a, b, flags));
    TRY(add_bias(&call, bias));
    return solve_product(ctx, &call);
}

ops_status ops_linear(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b, ops_tensor bias,
                      unsigned flags)
{
    return finish_call(ctx, __func__, linear(ctx, &out, &a, &b, &bias, flags), &out, &b);
}

static ops_status linear_map(const ops_context *ctx, const ops_tensor *out, const ops_tensor *a,
                             const ops_tensor *b, const ops_tensor *bias, const ops_expr *expr,
                             const ops_tensor *inputs, int count, unsigned flags)
{
    struct call call;
    TRY(start_matrices(ctx, &call, out, "out", a, b, flags));
    TRY(add_bias(&call, bias));
    TRY(opsi_map_add_expression(&call.problem.product.map, &call.out, &call.out, &call.workspace, expr,
                                inputs, count));
    return solve_product(ctx, &call);
}

ops_status ops_linear_map(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b, ops_tensor bias,
                          const ops_expr *expr, const ops_tensor *inputs, int count, unsigned flags)
{
    return finish_call(ctx, __func__, linear_map(ctx, &out, &a, &b, &bias, expr, inputs, count, flags), &out,
                       &b);
}

static ops_status gemm(const ops_context *ctx, const ops_tensor *c, double alpha, const ops_tensor *a,
                       const ops_tensor *b, double beta, unsigned flags)
{
    struct call call;
    TRY(start_matrices(ctx, &call, c, "c", a, b, flags));
    add_scales(&call.problem.product, alpha, beta);
    return solve_product(ctx, &call);
}

ops_status ops_gemm(const ops_context *ctx, ops_tensor c, double alpha, ops_tensor a, ops_tensor b,
                    double beta, unsigned flags)
{
    return finish_call(ctx, __func__, gemm(ctx, &c, alpha, &a, &b, beta, flags), &c, &b);
}

static ops_status check_rank(const ops_tensor *tensor, const char *name, int rank)
{
    if (tensor->rank == rank)
        return OPS_OK;
    struct argument argument;
    TRY(opsi_storage_check(&argument, tensor, name));
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s; it must be a %s", name, opsi_shape_text(tensor).text,
                     rank == 1 ? "vector" : "matrix");
}

/* y' = x' op(a)' */
static ops_status gemv(const ops_context *ctx, const ops_tensor *y, double alpha, const ops_tensor *a,
                       const ops_tensor *x, double beta, unsigned flags)
{
    struct call call;
    TRY(check_call(ctx, FAMILY_PRODUCT, flags, OPS_TRANS_A | MODES));
    TRY(check_rank(y, "y", 1));
    TRY(check_rank(a, "a", 2));
    TRY(check_rank(x, "x", 1));
    call.a = (struct factor){x, "x", "", false, false};
    call.b = (struct factor){a, "a", "OPS_TRANS_A", flags & OPS_TRANS_A, !(flags & OPS_TRANS_A)};
    TRY(start(ctx, &call, y, "y", flags));
    add_scales(&call.problem.product, alpha, beta);
    return solve_product(ctx, &call);
}

ops_status ops_gemv(const ops_context *ctx, ops_tensor y, double alpha, ops_tensor a, ops_tensor x,
                    double beta, unsigned flags)
{
    return finish_call(ctx, __func__, gemv(ctx, &y, alpha, &a, &x, beta, flags), &y, &a);
}
