/* The steps that every operator shares. */
#include "dispatch/core/call.h"

#include "dispatch/core/form.h"
#include "dispatch/core/overlap.h"
#include "dispatch/core/parse.h"
#include "dispatch/core/seal.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

ops_status opsi_check_flags(unsigned flags, unsigned allowed)
{
    const unsigned refused = flags & ~allowed;
    const char *const name = refused & OPS_TRANS_A         ? "TRANS_A"
                             : refused & OPS_TRANS_B       ? "TRANS_B"
                             : refused & OPS_INTERLEAVED   ? "INTERLEAVED"
                             : refused & OPS_CAUSAL        ? "CAUSAL"
                             : refused & OPS_COUNT_PADDING ? "COUNT_PADDING"
                                                           : NULL;
    if (name)
        return opsi_fail(OPS_ERR_ARGUMENT, "flags has OPS_%s, which means nothing here", name);
    if (refused)
        return opsi_fail(OPS_ERR_ARGUMENT, "flags has %#x, which is no flag of this call", refused);
    if ((flags & OPS_REPRODUCIBLE) && (flags & OPS_FAST_MATH))
        return opsi_fail(OPS_ERR_ARGUMENT, "flags has both OPS_REPRODUCIBLE and OPS_FAST_MATH");
    return OPS_OK;
}

ops_status opsi_check_call(const ops_context *ctx, unsigned flags, unsigned allowed)
{
    TRY(check_context(ctx));
    if (ctx->workspace.size != 0)
        TRY(require(ctx->workspace.data, "ctx->workspace.data"));
    return opsi_check_flags(flags, allowed);
}

ops_status opsi_map_add(struct map *map, const struct argument *out, const struct argument *input)
{
    TRY(check_broadcast(input, out));
    TRY(opsi_check_apart_or_same(out, input));
    set_operand(&map->in[map->count++], input);
    return OPS_OK;
}

/* Math libraries differ in their last bits. */
static ops_status check_reproducible(const struct program *program, bool is_f64)
{
    for (int step = 0; step < program->length; step++) {
        const int opcode = program->code[step].opcode;
        if (comes_from_libm(opcode, is_f64))
            return opsi_fail(
                OPS_ERR_UNSUPPORTED,
                "expr calls %s, which%s comes from the math library and so cannot be OPS_REPRODUCIBLE",
                opsi_function_name(opcode), is_f64 ? " in f64" : "");
    }
    return OPS_OK;
}

/* By its bits, which rise with a positive double: the caller's floating-point mode may trap on a NaN. */
ops_status opsi_check_size(double value, const char *name)
{
    const double largest = FLT_MAX;
    uint64_t bits, limit;
    memcpy(&bits, &value, sizeof bits);
    memcpy(&limit, &largest, sizeof limit);
    if (bits <= limit || bits << 1 == 0)
        return OPS_OK;
    return opsi_fail(OPS_ERR_ARGUMENT, "%s is %s", name,
                     bits << 1 > limit << 1 ? "NaN, or too large for f32" : "negative");
}

ops_status opsi_check_exponential(bool is_f64, unsigned flags)
{
    if (is_f64 && (flags & OPS_REPRODUCIBLE))
        return opsi_fail(
            OPS_ERR_UNSUPPORTED,
            "out is f64, where exp comes from the math library and so cannot be OPS_REPRODUCIBLE");
    return OPS_OK;
}

const char *opsi_input_name(int index)
{
    static const char names[MAX_INPUTS][sizeof "inputs[0]"] = {"inputs[0]", "inputs[1]", "inputs[2]",
                                                               "inputs[3]", "inputs[4]", "inputs[5]",
                                                               "inputs[6]", "inputs[7]"};
    return names[index];
}

/* The first floating-point tensor decides whether the map is in f64. */
static inline ops_status add_inputs(struct map *map, const struct argument *out, const struct argument *over,
                                    const struct argument *workspace, const ops_tensor *inputs, int count)
{
    struct argument first_float = *out;
    for (int i = 0; i < count; i++) {
        struct argument input;
        TRY(check_numbers(&input, &inputs[i], opsi_input_name(i)));
        if (is_float(inputs[i].dtype)) {
            if (!is_float(first_float.tensor->dtype))
                first_float = input;
            TRY(check_same_precision(&first_float, &input));
        }
        if (workspace)
            TRY(check_apart(&input, workspace));
        if (over != out)
            TRY(check_apart(out, &input));
        TRY(opsi_map_add(map, over, &input));
    }
    map->is_f64 = first_float.tensor->dtype == OPS_F64;
    return OPS_OK;
}

ops_status opsi_map_add_expression(struct map *map, const struct argument *out, const struct argument *over,
                                   const struct argument *workspace, const ops_expr *expr,
                                   const ops_tensor *inputs, int count)
{
    if (count < 0 || count > MAX_INPUTS - map->count)
        return opsi_fail(OPS_ERR_ARGUMENT, "count is %d; valid values are 0 to %d", count,
                         MAX_INPUTS - map->count);
    if (count > 0)
        TRY(require(inputs, "inputs"));
    struct program *const program = &map->program;
    if (expr || over == out) /* a reduction needs none */
        TRY(opsi_expr_unseal(program, expr));
    if (program->unset)
        return opsi_fail(OPS_ERR_ARGUMENT, "expr reads p%d, which ops_expr_set has not given a value",
                         __builtin_ctz(program->unset));
    for (int input = map->count + count; input < MAX_INPUTS; input++)
        if (program->inputs >> input & 1)
            return opsi_fail(OPS_ERR_ARGUMENT, "expr reads x%d, which is %s, but count is %d", input,
                             opsi_input_name(input - map->count), count);
    TRY(add_inputs(map, out, over, workspace, inputs, count));
    return map->flags & OPS_REPRODUCIBLE ? check_reproducible(program, map->is_f64) : OPS_OK;
}

/* In one piece, so that the lines of two threads do not mix. */
static void print_line(const char *text)
{
    char line[MESSAGE_SIZE + 1];
    snprintf(line, sizeof line, "%s\n", text);
    fputs(line, stderr);
}

static void trace(const char *function, const ops_tensor *out, const ops_tensor *weights)
{
    char from[sizeof(struct shape_text) + 32] = "", line[MESSAGE_SIZE];
    if (weights)
        snprintf(from, sizeof from, " from %s%s %s", weights->layout ? "packed " : "",
                 type_of(weights->dtype)->name, opsi_shape_text(weights).text);
    snprintf(line, sizeof line, "%s: %s %s%s on %s", function, type_of(out->dtype)->name,
             opsi_shape_text(out).text, from, ops_last_path());
    print_line(line);
}

ops_status opsi_report_call(const ops_context *ctx, const char *function, ops_status status,
                            const ops_tensor *out, const ops_tensor *weights)
{
    if (status == OPS_OK) {
        if (is_recorder(ctx->handle))
            ctx->handle->backend->note_call(ctx->handle, function, status, out);
        if (ctx->handle->settings.trace)
            trace(function, out, weights);
        return OPS_OK;
    }
    opsi_set_path(NULL);
    opsi_finish_direct(ctx, function, status);
    if (ctx && ctx->handle && ctx->handle->settings.trace)
        print_line(ops_last_error());
    return status;
}

ops_status opsi_check_direct(const ops_context *ctx)
{
    TRY(check_context(ctx));
    if (is_recorder(ctx->handle))
        return opsi_fail(OPS_ERR_ARGUMENT, "ctx is a graph's recorder, which takes only operators");
    return OPS_OK;
}

ops_status opsi_finish_direct(const ops_context *ctx, const char *function, ops_status status)
{
    if (opsi_report(function, status) != OPS_OK && ctx && is_recorder(ctx->handle))
        ctx->handle->backend->note_call(ctx->handle, function, status, NULL);
    return status;
}
