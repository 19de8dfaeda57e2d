/* The operators on rows, and attention, refuse bad arguments by name, and their output stays as it was. */
#include "support/refusal.h"

#include <math.h>
#include <string.h>

#define TENSOR(data, dtype, ...) ops_dense(data, dtype, SHAPE(__VA_ARGS__).rank, (int64_t[]){__VA_ARGS__})
#define INDICES(...) ops_vector((int32_t[]){__VA_ARGS__}, OPS_I32, COUNT(((int32_t[]){__VA_ARGS__})))

/* Inputs may overlap each other, so most lie in here. */
static _Alignas(double) float in_data[2048];
static ops_tensor out, x, none;
static ops_context cpu;

static ops_tensor floats(int64_t rows, int64_t columns)
{
    return ops_matrix(in_data, OPS_F32, rows, columns);
}

/* Of any size, since it repeats one element. */
static ops_tensor endless(ops_dtype dtype, int64_t rows, int64_t columns)
{
    return ops_broadcast(ops_vector(in_data, dtype, 1), 2, (int64_t[]){rows, columns});
}

/* ---- What they all share ---- */

enum { MOST_TENSORS = 8 };

/* A sound call. Its first `outputs` operands are written, and each input has memory of its own. */
static const struct sound_call {
    const char *function;
    int outputs;
    struct {
        const char *name;
        ops_dtype dtype;
        int64_t shape[3];
    } operand[MOST_TENSORS];
} sound_calls[] = {
    {"ops_softmax", 1, {{"out", OPS_F32, {4, 8}}, {"x", OPS_F32, {4, 8}}}},
    {"ops_log_softmax", 1, {{"out", OPS_F32, {4, 8}}, {"x", OPS_F32, {4, 8}}}},
    {"ops_rms_norm", 1, {{"out", OPS_F32, {4, 8}}, {"x", OPS_F32, {4, 8}}, {"gamma", OPS_F32, {8}}}},
    {"ops_layer_norm",
     1,
     {{"out", OPS_F32, {4, 8}}, {"x", OPS_F32, {4, 8}}, {"gamma", OPS_F32, {8}}, {"beta", OPS_F32, {8}}}},
    {"ops_reduce",
     1,
     {{"out", OPS_F32, {4, 1}}, {"inputs[0]", OPS_F32, {4, 8}}, {"inputs[1]", OPS_F32, {8}}}},
    {"ops_top_k", 2, {{"indices", OPS_I32, {4, 2}}, {"values", OPS_F32, {4, 2}}, {"x", OPS_F32, {4, 8}}}},
    {"ops_gather", 1, {{"out", OPS_F32, {4, 8}}, {"table", OPS_F32, {3, 8}}, {"indices", OPS_I32, {4}}}},
    {"ops_scatter", 1, {{"table", OPS_F32, {3, 8}}, {"rows", OPS_F32, {4, 8}}, {"indices", OPS_I32, {4}}}},
    {"ops_rope",
     1,
     {{"out", OPS_F32, {4, 8}},
      {"x", OPS_F32, {4, 8}},
      {"cosines", OPS_F32, {3, 4}},
      {"sines", OPS_F32, {3, 4}},
      {"positions", OPS_I32, {4}}}},
    {"ops_attention",
     1,
     {{"out", OPS_F32, {2, 3, 4}},
      {"q", OPS_F32, {2, 3, 4}},
      {"k", OPS_F32, {1, 5, 4}},
      {"v", OPS_F32, {1, 5, 4}},
      {"options->bias", OPS_F32, {3, 5}},
      {"options->lengths", OPS_I32, {1}},
      {"options->starts", OPS_I32, {1}},
      {"options->sinks", OPS_F32, {2}}}},
};

/* In the order of that table. */
static ops_status make_call(int which, const ops_context *ctx, const ops_tensor *t)
{
    const ops_attention_options options = {.bias = t[4], .lengths = t[5], .starts = t[6], .sinks = t[7]};
    switch (which) {
    case 0: return ops_softmax(ctx, t[0], t[1], 0);
    case 1: return ops_log_softmax(ctx, t[0], t[1], 0);
    case 2: return ops_rms_norm(ctx, t[0], t[1], t[2], 1e-5, 0);
    case 3: return ops_layer_norm(ctx, t[0], t[1], t[2], t[3], 1e-5, 0);
    case 4: return ops_reduce(ctx, t[0], OPS_REDUCE_SUM, NULL, t + 1, 2, 0);
    case 5: return ops_top_k(ctx, t[1], t[0], t[2]);
    case 6: return ops_gather(ctx, t[0], t[1], t[2]);
    case 7: return ops_scatter(ctx, t[0], t[1], t[2]);
    case 8: return ops_rope(ctx, t[0], t[1], t[2], t[3], t[4], 0);
    default: return ops_attention(ctx, t[0], t[1], t[2], t[3], &options, 0);
    }
}

static void check_refused_by_name(int which, const ops_context *ctx, const ops_tensor *sound, int i,
                                  ops_tensor bad, ops_status status, const char *text)
{
    const struct sound_call *const call = &sound_calls[which];
    ops_tensor t[MOST_TENSORS];
    memcpy(t, sound, sizeof t);
    t[i] = bad;
    describe_case("%s of %s", call->operand[i].name, call->function);
    CHECK_ERROR(make_call(which, ctx, t), status, text);
    check_untouched();
    const size_t length = strlen(call->function);
    CHECK(strncmp(ops_last_error(), call->function, length) == 0 &&
          strstr(ops_last_error() + length, call->operand[i].name));
    CHECK(strcmp(ops_last_path(), "none") == 0);
}

static void check_operand(int which, const ops_tensor *t, int i)
{
    const ops_context crowded = {cpu.handle, {0}, {t[i].data, 1}};
    const struct {
        ops_tensor tensor;
        ops_status status;
        const char *text;
    } faults[] = {
        {ops_dense(NULL, (ops_dtype)t[i].dtype, t[i].rank, t[i].shape), OPS_ERR_ARGUMENT, "its data is NULL"},
        {ops_dense(t[i].data, (ops_dtype)99, t[i].rank, t[i].shape), OPS_ERR_ARGUMENT, "has dtype 99"},
        {ops_dense((char *)t[i].data + 2, (ops_dtype)t[i].dtype, t[i].rank, t[i].shape), OPS_ERR_ARGUMENT,
         "not aligned"},
        {ops_vector(t[i].data, (ops_dtype)t[i].dtype, -1), OPS_ERR_SHAPE, "cannot be negative"},
        {ops_vector(t[i].data, (ops_dtype)t[i].dtype, INT64_MAX), OPS_ERR_SHAPE, "overflows"},
        {ops_select(t[i], 0, 9), OPS_ERR_ARGUMENT, "was selected at index 9"},
    };
    for (int fault = 0; fault < COUNT(faults); fault++)
        check_refused_by_name(which, &cpu, t, i, faults[fault].tensor, faults[fault].status,
                              faults[fault].text);
    check_refused_by_name(which, &crowded, t, i, t[i], OPS_ERR_ARGUMENT, "overlaps the workspace");
    for (int output = 0; output < i && output < sound_calls[which].outputs; output++)
        check_refused_by_name(which, &cpu, t, i, WITH(t[i], data, (float *)t[output].data + 1),
                              OPS_ERR_ARGUMENT, "overlaps");
    if (i < sound_calls[which].outputs)
        check_refused_by_name(which, &cpu, t, i, WITH(t[i], stride[0], 0), OPS_ERR_ARGUMENT,
                              "overlaps itself");
}

static void check_every_operand(int which)
{
    enum { ROOM = 48 }; /* in floats, for each operand */
    const struct sound_call *const call = &sound_calls[which];
    ops_tensor t[MOST_TENSORS] = {{0}};
    int count = 0;
    for (; count < MOST_TENSORS && call->operand[count].name; count++) {
        const int64_t *const shape = call->operand[count].shape;
        t[count] = ops_dense((count < call->outputs ? out_data : in_data) + count * ROOM,
                             call->operand[count].dtype, 1 + (shape[1] != 0) + (shape[2] != 0), shape);
    }
    describe_case("%s", call->function);
    CHECK_OK(make_call(which, &cpu, t));
    mark_output();
    REFUSED(make_call(which, NULL, t), ARGUMENT, "ctx is NULL");
    REFUSED(make_call(which, &(ops_context){0}, t), ARGUMENT, "ctx->handle is NULL");
    for (int i = 0; i < count; i++)
        check_operand(which, t, i);
}

static void every_operand_is_checked_and_named(void)
{
    for (int which = 0; which < COUNT(sound_calls); which++)
        check_every_operand(which);
}

/* ---- Each by itself ---- */

static void softmax_and_the_norms(void)
{
    const ops_tensor gamma = ops_vector(in_data, OPS_F32, 32), wide = ops_vector(out_data, OPS_F64, 4);
    REFUSED(ops_softmax(&cpu, out, floats(4, 31), 0), SHAPE,
            "x is [4, 31], which does not broadcast to out, [4, 32]");
    REFUSED(ops_softmax(&cpu, WITH(out, rank, 0), x, 0), SHAPE, "out has rank 0; it needs an axis");
    REFUSED(ops_softmax(&cpu, out, none, 0), ARGUMENT, "x has dtype 0");
    REFUSED(ops_softmax(&cpu, out, WITH(x, dtype, OPS_I32), 0), UNSUPPORTED,
            "x is i32; it must be of a floating");
    REFUSED(ops_softmax(&cpu, out, x, OPS_CAUSAL), ARGUMENT, "OPS_CAUSAL, which means nothing here");
    REFUSED(ops_softmax(&cpu, out, x, OPS_FAST_MATH | OPS_REPRODUCIBLE), ARGUMENT, "both");
    REFUSED(ops_softmax(&cpu, wide, wide, OPS_REPRODUCIBLE), UNSUPPORTED, "exp comes from the math library");
    REFUSED(ops_log_softmax(&cpu, wide, wide, OPS_REPRODUCIBLE), UNSUPPORTED, "cannot be OPS_REPRODUCIBLE");
    REFUSED(ops_log_softmax(&cpu, out, WITH(x, dtype, OPS_F64), 0), UNSUPPORTED, "out is f32 but x is f64");
    REFUSED(ops_rms_norm(&cpu, out, x, WITH(gamma, shape[0], 4), 0, 0), SHAPE,
            "gamma is [4], which does not");
    REFUSED(ops_rms_norm(&cpu, out, x, WITH(gamma, dtype, OPS_F64), 0, 0), UNSUPPORTED, "gamma is f64");
    REFUSED(ops_rms_norm(&cpu, out, x, out, 0, 0), ARGUMENT, "out overlaps gamma");
    REFUSED(ops_rms_norm(&cpu, out, x, gamma, -1e-5, 0), ARGUMENT, "epsilon is negative");
    REFUSED(ops_rms_norm(&cpu, out, x, gamma, NAN, 0), ARGUMENT, "epsilon is NaN");
    REFUSED(ops_layer_norm(&cpu, out, x, none, none, INFINITY, 0), ARGUMENT, "too large for f32");
    REFUSED(ops_layer_norm(&cpu, out, x, none, floats(2, 32), 0, 0), SHAPE, "beta is [2, 32]");
    REFUSED(ops_layer_norm(&cpu, out, x, none, none, 0, OPS_INTERLEAVED), ARGUMENT, "OPS_INTERLEAVED, which");
}

static ops_status sum_of(ops_tensor sums, const char *text, ops_tensor first, ops_tensor second,
                         unsigned flags)
{
    const ops_expr expr = expression(text);
    return ops_reduce(&cpu, sums, OPS_REDUCE_SUM, &expr, (ops_tensor[]){first, second}, 2, flags);
}

static void reductions(void)
{
    const ops_tensor sums = ops_matrix(out_data, OPS_F32, 4, 1), total = ops_slice(sums, 0, 0, 1);
    const int64_t many = INT64_C(1) << 40;
    REFUSED(ops_reduce(&cpu, sums, (ops_reduction)0, NULL, &x, 1, 0), ARGUMENT, "how is 0");
    REFUSED(ops_reduce(&cpu, sums, (ops_reduction)5, NULL, &x, 1, 0), ARGUMENT, "how is 5");
    REFUSED(ops_reduce(&cpu, sums, OPS_REDUCE_MAX, NULL, NULL, 1, 0), ARGUMENT, "inputs is NULL");
    REFUSED(ops_reduce(&cpu, sums, OPS_REDUCE_MAX, NULL, &x, 0, 0), ARGUMENT,
            "count is 0; valid values are 1 to 8");
    REFUSED(ops_reduce(&cpu, sums, OPS_REDUCE_MAX, NULL, &x, 9, 0), ARGUMENT, "count is 9");
    REFUSED(ops_reduce(&cpu, sums, OPS_REDUCE_MIN, &(ops_expr){{0}}, &x, 1, 0), ARGUMENT, "ops_expr_parse");
    REFUSED(sum_of(ops_select(sums, 1, 0), "x0", x, x, 0), SHAPE,
            "out is [4] but inputs[0] is [4, 32]; out keeps each reduced axis, with size 1");
    REFUSED(sum_of(WITH(sums, shape[0], 2), "x0", x, x, 0), SHAPE, "inputs[0] is [4, 32], which does not");
    REFUSED(sum_of(sums, "x0", x, floats(4, 31), 0), SHAPE,
            "inputs[1] is [4, 31], which does not broadcast to out before it is reduced, [4, 32]");
    REFUSED(sum_of(total, "x0", endless(OPS_F32, many, 1), endless(OPS_F32, 1, many), 0), SHAPE, "overflows");
    REFUSED(sum_of(sums, "x2", x, x, 0), ARGUMENT, "expr reads x2");
    REFUSED(sum_of(sums, "p1", x, x, 0), ARGUMENT, "expr reads p1");
    REFUSED(sum_of(sums, "x0", x, sums, 0), ARGUMENT, "out overlaps inputs[1]");
    REFUSED(sum_of(sums, "sin(x0)", x, x, OPS_REPRODUCIBLE), UNSUPPORTED, "expr calls sin");
    REFUSED(sum_of(WITH(sums, dtype, OPS_I32), "x0", x, x, 0), UNSUPPORTED, "out is i32");
    REFUSED(sum_of(sums, "x0", x, WITH(x, dtype, OPS_F64), 0), UNSUPPORTED, "inputs[1] is f64");
    REFUSED(sum_of(sums, "x0", x, WITH(x, dtype, OPS_Q8_0), 0), UNSUPPORTED, "may be quantised");
}

static void top_k(void)
{
    const ops_tensor indices = ops_matrix(out_data, OPS_I32, 4, 2),
                     values = ops_matrix(out_data + 64, OPS_F32, 4, 2);
    REFUSED(ops_top_k(&cpu, values, none, x), ARGUMENT, "indices has dtype 0");
    REFUSED(ops_top_k(&cpu, indices, values, x), UNSUPPORTED, "indices is f32; it must be i32 or i64");
    REFUSED(ops_top_k(&cpu, none, WITH(indices, dtype, OPS_U8), x), UNSUPPORTED, "indices is u8");
    REFUSED(ops_top_k(&cpu, none, WITH(indices, rank, 0), x), SHAPE, "indices has rank 0");
    REFUSED(ops_top_k(&cpu, none, indices, WITH(x, rank, 0)), SHAPE, "x has rank 0");
    REFUSED(ops_top_k(&cpu, values, indices, floats(4, 1)), SHAPE, "x is [4, 1]; a row has no 2 largest");
    REFUSED(ops_top_k(&cpu, none, ops_slice(indices, 1, 0, 1), floats(4, 0)), SHAPE, "no 1 largest");
    REFUSED(ops_top_k(&cpu, values, indices, floats(3, 32)), SHAPE, "x is [3, 32], which does not broadcast");
    REFUSED(ops_top_k(&cpu, WITH(values, shape[1], 1), indices, x), SHAPE,
            "values is [4, 1] but indices is [4, 2]");
    REFUSED(ops_top_k(&cpu, values, indices, WITH(x, dtype, OPS_F64)), UNSUPPORTED,
            "values is f32 but x is f64");
    REFUSED(ops_top_k(&cpu, none, indices, endless(OPS_F32, 1, INT64_C(1) << 32)), SHAPE,
            "too long for indices in i32");
    REFUSED(
        ops_top_k(&cpu, none, ops_matrix(out_data, OPS_I64, 32, 1), endless(OPS_F32, 1, INT64_C(1) << 59)),
        SHAPE, "overflows");
}

static void gather_and_scatter(void)
{
    const ops_tensor ids = INDICES(0, 1, 2, 3),
                     grid = TENSOR(((int64_t[]){0, 1, INT64_MAX, 3}), OPS_I64, 2, 2);
    REFUSED(ops_gather(&cpu, out, x, INDICES(1, 0, 4, 2)), ARGUMENT, "indices[2] is 4, but table has 4 rows");
    REFUSED(ops_gather(&cpu, out, x, INDICES(1, 0, 3, -1)), ARGUMENT, "indices[3] is -1");
    REFUSED(ops_gather(&cpu, TENSOR(out_data, OPS_F32, 2, 2, 32), x, ops_transpose(grid, 0, 1)), ARGUMENT,
            "indices[0, 1] is 9223372036854775807");
    REFUSED(ops_gather(&cpu, ops_select(out, 0, 0), x, ops_select(INDICES(9), 0, 0)), ARGUMENT,
            "indices is 9");
    REFUSED(ops_gather(&cpu, out, floats(0, 32), ids), ARGUMENT, "table has 0 rows");
    REFUSED(ops_gather(&cpu, out, x, WITH(ids, dtype, OPS_F32)), UNSUPPORTED, "indices is f32");
    REFUSED(ops_gather(&cpu, out, floats(4, 31), ids), SHAPE, "out is [4, 32], but the indices pick [4, 31]");
    REFUSED(ops_gather(&cpu, out, x, INDICES(0)), SHAPE, "the indices pick [1, 32]");
    REFUSED(ops_gather(&cpu, out, WITH(x, rank, 0), ids), SHAPE, "table has rank 0");
    REFUSED(ops_gather(&cpu, out, TENSOR(in_data, OPS_F32, 4, 1, 1, 1, 1, 32), grid), SHAPE,
            "more than 6 axes");
    REFUSED(ops_gather(&cpu, WITH(out, dtype, OPS_Q8_0), x, ids), UNSUPPORTED, "may be quantised");
    REFUSED(ops_gather(&cpu, ops_vector(out_data, OPS_F32, 4), ops_vector(in_data, OPS_Q8_0, 32), ids), SHAPE,
            "its blocks cannot run along the axis that is indexed");
    REFUSED(ops_scatter(&cpu, out, x, INDICES(0, -1, 2, 4)), ARGUMENT,
            "indices[3] is 4, but table has 4 rows");
    REFUSED(ops_scatter(&cpu, out, floats(3, 32), ids), SHAPE,
            "rows is [3, 32], but the indices pick [4, 32]");
    REFUSED(ops_scatter(&cpu, WITH(out, rank, 0), x, ids), SHAPE, "table has rank 0");
    REFUSED(ops_scatter(&cpu, out, floats(1, 1), endless(OPS_I32, 1, INT64_C(1) << 59)), SHAPE, "overflows");
    REFUSED(ops_scatter(&cpu, out, out, ids), ARGUMENT, "table overlaps rows");
    REFUSED(ops_scatter(&cpu, WITH(out, dtype, OPS_Q8_0), x, ids), UNSUPPORTED, "may be quantised");
}

static void a_packed_table_must_be_packed_by_its_rows(void)
{
    const struct target target = {.ctx = cpu};
    const ops_tensor ids = INDICES(0, 1, 2, 3), packed = pack_on(x, OPS_TRANS_B, &target);
    REFUSED(ops_gather(&cpu, out, pack_on(x, 0, &target), ids), ARGUMENT,
            "table was packed without OPS_TRANS_B");
    REFUSED(ops_gather(&oracle, out, packed, ids), ARGUMENT, "pack it with this handle");
    REFUSED(ops_gather(&cpu, out, packed, INDICES(0, 1, 2, 4)), ARGUMENT, "table has 4 rows");
    REFUSED(ops_gather(&cpu, out, ops_reshape(packed, 2, x.shape), ids), ARGUMENT, "of a packed tensor");
    REFUSED(ops_scatter(&cpu, packed, x, ids), ARGUMENT, "table has layout");
    REFUSED(ops_softmax(&cpu, out, packed, 0), ARGUMENT, "x has layout");
}

static void rope(void)
{
    const ops_tensor table = floats(5, 16), places = INDICES(0, 1, 2, 4);
    REFUSED(ops_rope(&cpu, out, x, table, table, INDICES(0, 1, 5, 4), 0), ARGUMENT,
            "positions[2] is 5, but cosines has 5 places");
    REFUSED(ops_rope(&cpu, out, out, table, table, INDICES(0, 1, 2, -1), 0), ARGUMENT, "positions[3] is -1");
    REFUSED(ops_rope(&cpu, out, x, table, table, INDICES(0, 1), 0), SHAPE,
            "positions is [2], which does not broadcast to the rows of out, [4, 32]");
    REFUSED(ops_rope(&cpu, out, x, table, table, none, 0), ARGUMENT, "positions has dtype 0");
    REFUSED(ops_rope(&cpu, out, x, table, table, WITH(places, dtype, OPS_F32), 0), UNSUPPORTED, "i32 or i64");
    REFUSED(ops_rope(&cpu, out, x, floats(5, 32), floats(5, 32), places, 0), SHAPE, "with at most 16 pairs");
    REFUSED(ops_rope(&cpu, out, x, ops_select(table, 0, 0), table, places, 0), SHAPE,
            "must be [places, pairs]");
    REFUSED(ops_rope(&cpu, out, x, table, floats(5, 8), places, 0), SHAPE,
            "cosines is [5, 16] but sines is [5, 8]");
    REFUSED(ops_rope(&cpu, out, x, table, WITH(table, dtype, OPS_F64), places, 0), UNSUPPORTED,
            "sines is f64");
    REFUSED(ops_rope(&cpu, out, x, table, table, places, OPS_CAUSAL), ARGUMENT, "OPS_CAUSAL");
}

static ops_tensor heads(int64_t batch, int64_t count, int64_t rows, int64_t size)
{
    return TENSOR(in_data, OPS_F32, batch, count, rows, size);
}

static ops_status attend_to(ops_tensor q, ops_tensor k, ops_tensor v, const ops_attention_options *options)
{
    return ops_attention(&cpu, TENSOR(out_data, OPS_F32, 2, 4, 3, 4), q, k, v, options, OPS_CAUSAL);
}

static void the_shapes_of_attention(void)
{
    const ops_tensor q = heads(2, 4, 3, 8), k = heads(2, 2, 5, 8), v = heads(2, 2, 5, 4);
    const ops_tensor wide = TENSOR(in_data, OPS_F64, 1, 1, 4), wide_out = TENSOR(out_data, OPS_F64, 1, 1, 4);
    REFUSED(attend_to(x, k, v, NULL), SHAPE, "q is [4, 32]; it must be [batch, heads, queries, size]");
    REFUSED(attend_to(q, heads(3, 2, 5, 8), v, NULL), SHAPE,
            "k is [3, 2, 5, 8], whose batch does not broadcast");
    REFUSED(attend_to(heads(2, 4, 3, 7), k, v, NULL), SHAPE, "they differ in their size");
    REFUSED(attend_to(ops_transpose(q, 1, 2), k, v, NULL), SHAPE,
            "out is [2, 4, 3, 4] but q is [2, 3, 4, 8]; they differ in their heads");
    REFUSED(attend_to(heads(2, 4, 1, 8), k, v, NULL), SHAPE, "they differ in their queries");
    REFUSED(attend_to(q, k, heads(2, 1, 5, 4), NULL), SHAPE, "v is [2, 1, 5, 4]; they differ in their heads");
    REFUSED(attend_to(q, k, heads(2, 2, 6, 4), NULL), SHAPE, "they differ in their keys");
    REFUSED(attend_to(q, k, k, NULL), SHAPE, "they differ in their value size");
    REFUSED(attend_to(q, heads(2, 3, 5, 8), heads(2, 3, 5, 4), NULL), SHAPE, "4 heads cannot share 3 evenly");
    REFUSED(attend_to(q, heads(2, 0, 5, 8), heads(2, 0, 5, 4), NULL), SHAPE, "cannot share 0");
    REFUSED(attend_to(ops_broadcast(floats(1, 513), 3, (int64_t[]){4, 3, 513}), heads(1, 1, 1, 513),
                      heads(1, 1, 1, 4), NULL),
            UNSUPPORTED, "a head's size is at most 512");
    REFUSED(attend_to(q, WITH(k, dtype, OPS_I8), v, NULL), UNSUPPORTED, "k is i8");
    REFUSED(attend_to(q, k, WITH(v, dtype, OPS_F64), NULL), UNSUPPORTED, "out is f32 but v is f64");
    REFUSED(ops_attention(&cpu, wide_out, wide_out, wide, wide, NULL, 0), ARGUMENT, "out overlaps q");
    REFUSED(ops_attention(&cpu, wide_out, wide, wide, wide, NULL, OPS_REPRODUCIBLE), UNSUPPORTED,
            "exp comes from");
    REFUSED(ops_attention(&cpu, wide_out, wide, wide, wide, NULL, OPS_TRANS_B), ARGUMENT, "OPS_TRANS_B");
}

#define ATTEND_WITH(...) \
    attend_to(heads(2, 4, 3, 8), heads(2, 2, 5, 8), heads(2, 2, 5, 4), &(ops_attention_options){__VA_ARGS__})

static void the_options_of_attention(void)
{
    REFUSED(ATTEND_WITH(.reserved[7] = 1), ARGUMENT, "options->reserved[7] is not zero");
    REFUSED(ATTEND_WITH(.scale = NAN), ARGUMENT, "options->scale is NaN");
    REFUSED(ATTEND_WITH(.scale = -1e39), ARGUMENT, "too large for f32");
    REFUSED(ATTEND_WITH(.soft_cap = -1), ARGUMENT, "options->soft_cap is negative");
    REFUSED(ATTEND_WITH(.soft_cap = INFINITY), ARGUMENT, "options->soft_cap is NaN, or too large");
    REFUSED(ATTEND_WITH(.soft_cap = 1e-40), ARGUMENT, "options->soft_cap is too small");
    REFUSED(ATTEND_WITH(.window = -1), ARGUMENT, "options->window is -1; 0 is for none");
    REFUSED(ATTEND_WITH(.bias = floats(2, 5)), SHAPE,
            "options->bias is [2, 5], which does not broadcast to the scores, [2, 4, 3, 5]");
    REFUSED(ATTEND_WITH(.bias = ops_vector(in_data, OPS_U8, 5)), UNSUPPORTED, "options->bias is u8");
    REFUSED(ATTEND_WITH(.sinks = ops_vector(in_data, OPS_F32, 2)), SHAPE,
            "it must be [4], one for each head");
    REFUSED(ATTEND_WITH(.lengths = INDICES(5, 6)), ARGUMENT, "options->lengths[1] is 6, but k has 5 keys");
    REFUSED(ATTEND_WITH(.lengths = INDICES(-1)), ARGUMENT, "options->lengths[0] is -1");
    REFUSED(ATTEND_WITH(.lengths = INDICES(1, 1, 1)), SHAPE, "it must be [2], one for each sequence");
    REFUSED(ATTEND_WITH(.starts = ops_matrix(in_data, OPS_I64, 2, 1)), SHAPE, "options->starts is [2, 1]");
    REFUSED(ATTEND_WITH(.starts = ops_vector(in_data, OPS_F32, 2)), UNSUPPORTED, "i32 or i64");
}

int main(void)
{
    mark_output();
    out = ops_matrix(out_data, OPS_F32, 4, 32);
    x = floats(4, 32);
    none = ops_none();
    must(ops_open(&cpu, &(ops_config){.device = OPS_DEVICE_CPU}));
    RUN(every_operand_is_checked_and_named);
    RUN(softmax_and_the_norms);
    RUN(reductions);
    RUN(top_k);
    RUN(gather_and_scatter);
    RUN(a_packed_table_must_be_packed_by_its_rows);
    RUN(rope);
    RUN(the_shapes_of_attention);
    RUN(the_options_of_attention);
    ops_close(&cpu);
    return finish_tests();
}
