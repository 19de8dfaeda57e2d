/* ops_attention, checked and reduced to its problem. */
#include "os/for_size.h"

#include "dispatch/core/call.h"
#include "dispatch/core/indices.h"
#include "dispatch/core/solve.h"
#include "os/float_mode.h"

#include <float.h>
#include <math.h>

struct call {
    struct problem problem;
    struct argument out, workspace;
};

static ops_status set_input(const struct call *call, struct operand *operand, const struct argument *input)
{
    TRY(check_apart(&call->out, input));
    TRY(check_apart(input, &call->workspace));
    set_operand(operand, input);
    return OPS_OK;
}

static ops_status set_floats(const struct call *call, struct operand *operand, const ops_tensor *tensor,
                             const char *name)
{
    struct argument input;
    TRY(check_argument(&input, tensor, name));
    TRY(check_same_precision(&call->out, &input));
    return set_input(call, operand, &input);
}

/* ---- Shapes ---- */

static ops_status check_heads(const ops_tensor *tensor, const char *name, const char *axes,
                              const ops_tensor *out)
{
    if (tensor->rank != 3 && tensor->rank != 4)
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s; it must be [batch, %s], with or without the batch", name,
                         opsi_shape_text(tensor).text, axes);
    if (size_from_end(tensor, SEQUENCE) != 1 &&
        size_from_end(tensor, SEQUENCE) != size_from_end(out, SEQUENCE))
        return opsi_fail(OPS_ERR_SHAPE, "%s is %s, whose batch does not broadcast to that of out, %s", name,
                         opsi_shape_text(tensor).text, opsi_shape_text(out).text);
    return OPS_OK;
}

static ops_status check_agree(const ops_tensor *a, const char *a_name, const ops_tensor *b,
                              const char *b_name, int axis, const char *what)
{
    if (size_from_end(a, axis) == size_from_end(b, axis))
        return OPS_OK;
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s but %s is %s; they differ in their %s", a_name,
                     opsi_shape_text(a).text, b_name, opsi_shape_text(b).text, what);
}

static ops_status set_shape(struct attention *attention, const ops_tensor *out, const ops_tensor *q,
                            const ops_tensor *k, const ops_tensor *v)
{
    TRY(check_heads(out, "out", "heads, queries, value size", out));
    TRY(check_heads(q, "q", "heads, queries, size", out));
    TRY(check_heads(k, "k", "kv heads, keys, size", out));
    TRY(check_heads(v, "v", "kv heads, keys, value size", out));
    TRY(check_agree(q, "q", k, "k", COLUMN, "size"));
    TRY(check_agree(k, "k", v, "v", HEAD, "heads"));
    TRY(check_agree(k, "k", v, "v", ROW, "keys"));
    TRY(check_agree(out, "out", q, "q", HEAD, "heads"));
    TRY(check_agree(out, "out", q, "q", ROW, "queries"));
    TRY(check_agree(out, "out", v, "v", COLUMN, "value size"));
    attention->sequences = size_from_end(out, SEQUENCE);
    attention->heads = size_from_end(q, HEAD);
    attention->kv_heads = size_from_end(k, HEAD);
    attention->queries = size_from_end(q, ROW);
    attention->keys = size_from_end(k, ROW);
    if (attention->heads > 0 && (attention->kv_heads == 0 || attention->heads % attention->kv_heads != 0))
        return opsi_fail(OPS_ERR_SHAPE, "q is %s but k is %s; %lld heads cannot share %lld evenly",
                         opsi_shape_text(q).text, opsi_shape_text(k).text, (long long)attention->heads,
                         (long long)attention->kv_heads);
    const bool long_keys = size_from_end(k, COLUMN) > MOST_HEAD_SIZE;
    if (long_keys || size_from_end(v, COLUMN) > MOST_HEAD_SIZE)
        return opsi_fail(OPS_ERR_UNSUPPORTED, "%s is %s; a head's size is at most %d", long_keys ? "k" : "v",
                         opsi_shape_text(long_keys ? k : v).text, MOST_HEAD_SIZE);
    attention->size = (int)size_from_end(k, COLUMN);
    attention->value_size = (int)size_from_end(v, COLUMN);
    return OPS_OK;
}

/* ---- Options ---- */

static ops_status set_bias(struct call *call, const ops_tensor *bias)
{
    struct attention *const attention = &call->problem.attention;
    attention->bias = (struct operand){.dtype = attention->out.dtype};
    if (is_none(bias))
        return OPS_OK;
    TRY(set_floats(call, &attention->bias, bias, "options->bias"));
    const ops_tensor scores = {
        .rank = 4, .shape = {attention->sequences, attention->heads, attention->queries, attention->keys}};
    return check_broadcast(&(struct argument){bias, "options->bias", 0, 0},
                           &(struct argument){&scores, "the scores", 0, 0});
}

static ops_status check_vector(const ops_tensor *tensor, const char *name, int64_t size, const char *of)
{
    if (tensor->rank <= 1 && (size_from_end(tensor, COLUMN) == size || size_from_end(tensor, COLUMN) == 1))
        return OPS_OK;
    return opsi_fail(OPS_ERR_SHAPE, "%s is %s; it must be [%lld], one for each %s, or [1]", name,
                     opsi_shape_text(tensor).text, (long long)size, of);
}

static ops_status set_sinks(struct call *call, const ops_tensor *sinks)
{
    struct attention *const attention = &call->problem.attention;
    attention->sinks = (struct operand){.dtype = attention->out.dtype};
    if (is_none(sinks))
        return OPS_OK;
    TRY(set_floats(call, &attention->sinks, sinks, "options->sinks"));
    return check_vector(sinks, "options->sinks", attention->heads, "head");
}

/* One index for each sequence. */
static ops_status set_places(const ops_context *ctx, const struct call *call, struct operand *operand,
                             const ops_tensor *tensor, const char *name, struct index_range range)
{
    *operand = (struct operand){.dtype = OPS_I64};
    if (is_none(tensor))
        return OPS_OK;
    struct argument places;
    TRY(opsi_indices_check(&places, tensor, name));
    TRY(check_vector(tensor, name, call->problem.attention.sequences, "sequence"));
    TRY(set_input(call, operand, &places));
    return opsi_check_index_range(ctx->handle, &places, range);
}

static ops_status set_options(const ops_context *ctx, struct call *call, const ops_attention_options *options)
{
    struct attention *const attention = &call->problem.attention;
    for (size_t i = 0; i < sizeof options->reserved / sizeof *options->reserved; i++)
        if (options->reserved[i] != 0)
            return opsi_fail(OPS_ERR_ARGUMENT,
                             "options->reserved[%zu] is not zero; start from a zeroed struct", i);
    TRY(opsi_check_size(fabs(options->scale), "options->scale"));
    TRY(opsi_check_size(options->soft_cap, "options->soft_cap"));
    if (options->window < 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "options->window is %lld; 0 is for none",
                         (long long)options->window);
    attention->window = options->window;

    const float_mode callers = enter_default_mode();
    attention->scale = options->scale != 0 ? options->scale : attention->size ? 1 / sqrt(attention->size) : 1;
    attention->soft_cap = options->soft_cap;
    const bool cap_vanishes = options->soft_cap != 0 && options->soft_cap < FLT_MIN;
    restore_mode(callers);
    if (cap_vanishes)
        return opsi_fail(OPS_ERR_ARGUMENT, "options->soft_cap is too small for f32; 0 is for none");

    TRY(set_bias(call, &options->bias));
    TRY(set_sinks(call, &options->sinks));
    TRY(set_places(ctx, call, &attention->lengths, &options->lengths, "options->lengths",
                   (struct index_range){0, attention->keys, "k", attention->keys, "keys"}));
    return set_places(ctx, call, &attention->starts, &options->starts, "options->starts",
                      (struct index_range){.lowest = INT64_MIN, .highest = INT64_MAX});
}

static ops_status attend(const ops_context *ctx, const ops_tensor *out, const ops_tensor *q,
                         const ops_tensor *k, const ops_tensor *v, const ops_attention_options *options,
                         unsigned flags)
{
    static const ops_attention_options defaults;
    struct call call;
    struct attention *const attention = &call.problem.attention;
    TRY(check_call(ctx, FAMILY_ATTENTION, flags, MODES | OPS_CAUSAL));
    TRY(check_argument(&call.out, out, "out"));
    TRY(check_distinct_elements(&call.out));
    TRY(check_workspace(&call.workspace, ctx));
    TRY(check_apart(&call.out, &call.workspace));
    set_operand(&attention->out, &call.out);
    attention->out.constant = false;
    attention->is_f64 = out->dtype == OPS_F64;
    attention->causal = flags & OPS_CAUSAL;
    attention->flags = flags & MODES;
    TRY(set_floats(&call, &attention->q, q, "q"));
    TRY(set_floats(&call, &attention->k, k, "k"));
    TRY(set_floats(&call, &attention->v, v, "v"));
    TRY(set_shape(attention, out, q, k, v));
    TRY(opsi_check_exponential(attention->is_f64, flags));
    TRY(set_options(ctx, &call, options ? options : &defaults));
    if (is_empty(&call.out)) {
        opsi_set_path(NULL);
        return OPS_OK;
    }
    call.problem.family = FAMILY_ATTENTION;
    return opsi_solve(ctx, &call.problem);
}

ops_status ops_attention(const ops_context *ctx, ops_tensor out, ops_tensor q, ops_tensor k, ops_tensor v,
                         const ops_attention_options *options, unsigned flags)
{
    return finish_call(ctx, __func__, attend(ctx, &out, &q, &k, &v, options, flags), &out, &k);
}
