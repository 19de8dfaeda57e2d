/* Bad arguments get a status and a message that names the cause, and the output stays as it was. */
#include "support/refusal.h"

#include <string.h>

static _Alignas(double) float a_data[4 * 64], b_data[32 * 64];
static ops_tensor out, a, b, none;
static ops_context cpu;

static ops_status linear_on(ops_tensor left)
{
    return ops_linear(&cpu, out, left, b, none, OPS_TRANS_B);
}

static void null_pointers(void)
{
    const ops_expr expr = expression("x0");
    ops_context broken = cpu;
    void *memory;
    size_t size;
    broken.workspace.data = NULL;
    REFUSED(ops_linear(NULL, out, a, b, none, OPS_TRANS_B), ARGUMENT, "ops_linear: ctx is NULL");
    REFUSED(ops_copy(&(ops_context){0}, out, out), ARGUMENT, "ops_copy: ctx->handle is NULL");
    REFUSED(ops_add(&broken, out, out, out), ARGUMENT, "ctx->workspace.data is NULL");
    REFUSED(linear_on(WITH(a, data, NULL)), ARGUMENT, "a is [4, 64] but its data is NULL");
    REFUSED(ops_map(&cpu, out, NULL, &out, 1, 0), ARGUMENT, "expr is NULL");
    REFUSED(ops_map(&cpu, out, &expr, NULL, 1, 0), ARGUMENT, "inputs is NULL");
    REFUSED(ops_linear_map(&cpu, out, a, b, none, NULL, NULL, 0, OPS_TRANS_B), ARGUMENT, "expr is NULL");
    REFUSED(ops_expr_parse(NULL, "x0"), ARGUMENT, "expr is NULL");
    REFUSED(ops_expr_parse(&(ops_expr){{0}}, NULL), ARGUMENT, "text is NULL");
    REFUSED(ops_expr_set(NULL, 0, 0), ARGUMENT, "expr is NULL");
    REFUSED(ops_open(NULL, NULL), ARGUMENT, "ops_open: ctx is NULL");
    REFUSED(ops_handle_create(NULL, NULL), ARGUMENT, "handle is NULL");
    REFUSED(ops_stream_create(NULL, &broken.stream), ARGUMENT, "handle is NULL");
    REFUSED(ops_stream_create(cpu.handle, NULL), ARGUMENT, "stream is NULL");
    REFUSED(ops_alloc(NULL, &memory, 1), ARGUMENT, "handle is NULL");
    REFUSED(ops_alloc(cpu.handle, NULL, 1), ARGUMENT, "memory is NULL");
    REFUSED(ops_upload(&cpu, out_data, NULL, 4), ARGUMENT, "host is NULL");
    REFUSED(ops_download(&cpu, out_data, NULL, 4), ARGUMENT, "src is NULL");
    REFUSED(ops_sync(NULL), ARGUMENT, "ctx is NULL");
    REFUSED(ops_pack_size(NULL, &size, b, 0), ARGUMENT, "handle is NULL");
    REFUSED(ops_pack_size(cpu.handle, NULL, b, 0), ARGUMENT, "size is NULL");
    REFUSED(ops_pack(&cpu, NULL, out_data, 0, b, 0), ARGUMENT, "packed is NULL");
    REFUSED(ops_pack(&cpu, &changed, NULL, SIZE_MAX, b, 0), ARGUMENT, "memory is NULL");
    ops_close(NULL);
    ops_handle_destroy(NULL);
    ops_free(NULL, NULL);
    ops_stream_destroy(NULL, cpu.stream);
    CHECK(ops_handle_device(NULL) == OPS_DEVICE_AUTO && ops_workspace_size(NULL) == 0 &&
          ops_handle_describe(NULL));
}

static void unsound_tensors(void)
{
    REFUSED(linear_on(none), ARGUMENT, "a has dtype 0");
    REFUSED(linear_on(WITH(a, dtype, 99)), ARGUMENT, "a has dtype 99");
    REFUSED(linear_on(WITH(a, rank, 7)), ARGUMENT, "a has rank 7");
    REFUSED(linear_on(WITH(a, rank, -1)), ARGUMENT, "a has rank -1");
    REFUSED(linear_on(WITH(a, flags, 2)), ARGUMENT, "a has flags 0x2");
    REFUSED(linear_on(WITH(a, layout, 6)), ARGUMENT, "a has layout 0x6");
    REFUSED(linear_on(WITH(a, shape[0], -4)), SHAPE, "a is [-4, 64]; a size cannot be negative");
    REFUSED(linear_on(WITH(a, shape[0], INT64_MAX)), SHAPE, "overflows");
    REFUSED(linear_on(WITH(a, stride[0], INT64_MIN)), SHAPE, "overflows");
    REFUSED(linear_on(WITH(a, stride[1], INT64_MAX / 100)), SHAPE, "overflows");
    REFUSED(linear_on(WITH(a, data, (char *)a_data + 2)), ARGUMENT, "not aligned for f32");
    REFUSED(linear_on(WITH(a, dtype, OPS_F64)), UNSUPPORTED, "out is f32 but a is f64");
    REFUSED(ops_add(&cpu, out, out, ops_vector((double[]){1}, OPS_F64, 1)), UNSUPPORTED, "b is f64");
}

static void transfers_of_a_negative_size(void)
{
    REFUSED(ops_upload(&cpu, out_data, a_data, (size_t)-4), ARGUMENT, "dst has size");
    REFUSED(ops_download(&cpu, out_data, a_data, (size_t)-4), ARGUMENT, "host has size");
}

static void a_misused_view_helper_is_reported_by_the_operator(void)
{
    REFUSED(linear_on(ops_transpose(a, 0, 2)), ARGUMENT, "a was made from axis 2 of a tensor of rank 2");
    REFUSED(linear_on(ops_transpose(ops_slice(a, -3, 0, 1), 0, 1)), ARGUMENT, "axis -3");
    REFUSED(linear_on(ops_slice(a, 0, 2, 3)), ARGUMENT, "start 2 and count 3 from an axis of 4");
    REFUSED(linear_on(ops_slice(a, 0, -1, 1)), ARGUMENT, "start -1");
    REFUSED(linear_on(ops_slice(a, 0, 1, INT64_MAX)), ARGUMENT, "a was sliced");
    REFUSED(linear_on(ops_slice(WITH(a, stride[0], INT64_MAX), 0, 2, 1)), SHAPE, "overflow");
    REFUSED(linear_on(ops_dense(a_data, OPS_F32, 7, a.shape)), ARGUMENT, "made with rank 7");
    REFUSED(linear_on(ops_dense(a_data, OPS_F32, 2, NULL)), ARGUMENT, "NULL shape");
    REFUSED(linear_on(ops_matrix(a_data, OPS_F32, 4, -1)), SHAPE, "negative");
    REFUSED(ops_linear(&cpu, out, a, b, ops_slice(a, 5, 0, 0), OPS_TRANS_B), ARGUMENT,
            "bias was made from axis 5");
}

static void flags_that_do_not_apply(void)
{
    const ops_expr expr = expression("x0");
    REFUSED(ops_linear(&cpu, out, a, b, none, OPS_TRANS_B | 128), ARGUMENT, "flags has 0x80");
    REFUSED(ops_map(&cpu, out, &expr, &out, 1, OPS_TRANS_A), ARGUMENT,
            "OPS_TRANS_A, which means nothing here");
    REFUSED(ops_gemv(&cpu, out, 1, a, a, 0, OPS_TRANS_B), ARGUMENT, "OPS_TRANS_B, which means nothing here");
    REFUSED(ops_map(&cpu, out, &expr, &out, 1, OPS_CAUSAL), ARGUMENT, "OPS_CAUSAL, which means nothing here");
    REFUSED(ops_map(&cpu, out, &expr, &out, 1, OPS_REPRODUCIBLE | OPS_FAST_MATH), ARGUMENT, "both");
}

static void features_that_are_not_offered(void)
{
    const ops_expr sine = expression("sin(x0)");
    REFUSED(ops_map(&cpu, out, &sine, &out, 1, OPS_REPRODUCIBLE), UNSUPPORTED, "expr calls sin");
    const ops_expr gate = expression("elu(x0, 1)");
    const ops_tensor wide = ops_vector(out_data, OPS_F64, 4);
    REFUSED(ops_map(&cpu, wide, &gate, &wide, 1, OPS_REPRODUCIBLE), UNSUPPORTED, "elu, which in f64");
    FOR_EACH_TYPE(dtype, is_quantised)
        REFUSED(linear_on(WITH(a, dtype, dtype)), UNSUPPORTED, "may be quantised");
    FOR_EACH_TYPE(dtype, is_index_type) {
        REFUSED(linear_on(WITH(a, dtype, dtype)), UNSUPPORTED, "it must be of a floating-point type");
        REFUSED(ops_add(&cpu, out, out, ops_vector(a_data, dtype, 32)), UNSUPPORTED, "floating-point type");
    }
    REFUSED(ops_linear(&cpu, WITH(out, dtype, OPS_I32), a, b, none, OPS_TRANS_B), UNSUPPORTED, "out is i32");
    REFUSED(ops_linear(&cpu, out, a, WITH(b, dtype, OPS_U8), none, OPS_TRANS_B), UNSUPPORTED,
            "b is u8; of the integer types, weights may only be i8");
    REFUSED(ops_map(&cpu, WITH(out, dtype, OPS_I32), &sine,
                    (ops_tensor[]){ops_vector(a_data, OPS_F32, 32), ops_vector(b_data, OPS_F64, 32)}, 2, 0),
            UNSUPPORTED, "inputs[0] is f32 but inputs[1] is f64");
}

static void shapes_that_do_not_fit(void)
{
    const ops_tensor x = ops_vector(a_data, OPS_F32, 64), y = ops_vector(out_data, OPS_F32, 32);
    const ops_expr expr = expression("x0 + x2");
    REFUSED(ops_linear(&cpu, out, a, b, none, 0), SHAPE,
            "ops_linear: a is [4, 64] but b is [32, 64]; did you mean OPS_TRANS_B?");
    REFUSED(linear_on(ops_transpose(a, 0, 1)), SHAPE, "did you mean OPS_TRANS_A?");
    REFUSED(ops_gemm(&cpu, out, 1, a, ops_transpose(b, 0, 1), 0, OPS_TRANS_B), SHAPE,
            "to leave out OPS_TRANS_B?");
    REFUSED(linear_on(WITH(a, shape[1], 63)), SHAPE, "the summed axes are 63 and 64 long");
    REFUSED(linear_on(WITH(a, shape[0], 1)), SHAPE, "out is [4, 32] but the product is [1, 32]");
    REFUSED(linear_on(ops_dense(a_data, OPS_F32, 0, NULL)), SHAPE, "a is []");
    REFUSED(ops_linear(&cpu, out, a, x, none, 0), SHAPE, "b is [64]; it must be a matrix");
    REFUSED(ops_linear(&cpu, y, x, b, none, OPS_TRANS_A | OPS_TRANS_B), SHAPE,
            "a vector without OPS_TRANS_A");
    REFUSED(linear_on(ops_dense(b_data, OPS_F32, 3, (int64_t[]){2, 4, 64})), SHAPE,
            "batch axes do not broadcast");
    REFUSED(ops_linear(&cpu, out, a, b, ops_vector(a_data, OPS_F32, 4), OPS_TRANS_B), SHAPE,
            "bias is [4], which does not broadcast to out, [4, 32]");
    REFUSED(ops_gemv(&cpu, y, 1, b, x, 0, OPS_TRANS_A), SHAPE,
            "x is [64] but a is [32, 64]; did you mean to leave out OPS_TRANS_A?");
    REFUSED(ops_gemv(&cpu, WITH(y, shape[0], 31), 1, b, x, 0, 0), SHAPE, "y is [31] but the product is [32]");
    REFUSED(ops_gemv(&cpu, out, 1, b, x, 0, 0), SHAPE, "y is [4, 32]; it must be a vector");
    REFUSED(ops_batch_k_scale(&cpu, out, out, x), SHAPE, "gamma is [64] but y is [4, 32]");
    REFUSED(ops_batch_k_scale(&cpu, y, y, x), SHAPE, "a batch axis and a channel axis");
    REFUSED(ops_batch_k_scale_plus(&cpu, out, out, WITH(x, shape[0], 32), none), ARGUMENT,
            "beta has dtype 0");
    REFUSED(ops_copy(&cpu, out, a), SHAPE, "in is [4, 64], which does not broadcast");
    REFUSED(ops_map(&cpu, out, &expr, (ops_tensor[]){out, out}, 2, 0), ARGUMENT,
            "expr reads x2, which is inputs[2], but count is 2");
    REFUSED(ops_linear_map(&cpu, out, a, b, none, &expr, &out, 1, OPS_TRANS_B), ARGUMENT,
            "x2, which is inputs[1], but count is 1");
    REFUSED(ops_linear_map(&cpu, out, a, b, none, &expr, &out, 8, OPS_TRANS_B), ARGUMENT,
            "count is 8; valid values are 0 to 7");
    REFUSED(ops_map(&cpu, out, &expr, &out, -1, 0), ARGUMENT, "count is -1");
}

static void overlaps(void)
{
    REFUSED(ops_linear(&cpu, out, a, b, out, OPS_TRANS_B), ARGUMENT, "out overlaps bias");
    REFUSED(ops_linear(&cpu, WITH(out, stride[0], 0), a, b, none, OPS_TRANS_B), ARGUMENT,
            "out overlaps itself");
    REFUSED(ops_copy(&cpu, ops_slice(out, 1, 1, 31), ops_slice(out, 1, 0, 31)), ARGUMENT, "out overlaps in");
    REFUSED(ops_copy(&cpu, out, WITH(out, dtype, OPS_F16)), ARGUMENT, "out overlaps in");
    REFUSED(ops_add(&cpu, out, out, ops_slice(out, 0, 0, 1)), ARGUMENT, "out overlaps b");
}

static void no_operand_of_a_product_may_lie_in_the_workspace(void)
{
    static float row[32];
    const ops_tensor extra = ops_vector(row, OPS_F32, 32);
    const ops_expr expr = expression("x0 + x1");
    ops_context crowded = {cpu.handle, {0}, {b_data + 8, 4}};
    REFUSED(ops_linear(&crowded, out, a, b, none, OPS_TRANS_B), ARGUMENT, "b overlaps the workspace");
    crowded.workspace.data = row + 31;
    REFUSED(ops_linear(&crowded, out, a, b, extra, OPS_TRANS_B), ARGUMENT, "bias overlaps the workspace");
    REFUSED(ops_linear_map(&crowded, out, a, b, none, &expr, &extra, 1, OPS_TRANS_B), ARGUMENT,
            "inputs[0] overlaps the workspace");
    crowded.workspace.size = SIZE_MAX;
    REFUSED(ops_linear(&crowded, out, a, b, none, OPS_TRANS_B), ARGUMENT, "the workspace has size");
}

static void blocks_must_be_whole_and_run_along_the_sum(void)
{
    for (ops_dtype dtype = OPS_Q8_0; dtype <= OPS_Q4_0; dtype++) {
        const ops_tensor blocks = ops_matrix(b_data, dtype, 32, 64), half = ops_slice(a, 1, 0, 32);
        REFUSED(ops_linear(&cpu, out, half, WITH(blocks, shape[1], 32), none, 0), SHAPE,
                "along the summed axis");
        REFUSED(ops_linear(&cpu, out, a, ops_transpose(blocks, 0, 1), none, 0), SHAPE, "that has stride 64");
        REFUSED(ops_linear(&cpu, out, a, WITH(blocks, shape[1], 48), none, OPS_TRANS_B), SHAPE,
                "its last axis must be a multiple of 32");
        REFUSED(ops_linear(&cpu, out, a, WITH(blocks, stride[0], 80), none, OPS_TRANS_B), SHAPE,
                "stride 80 on axis 0");
        REFUSED(ops_linear(&cpu, out, half, ops_slice(blocks, 1, 16, 32), none, OPS_TRANS_B), SHAPE,
                "cuts a block");
        REFUSED(ops_linear(&cpu, out, a, WITH(blocks, data, (char *)b_data + 1), none, OPS_TRANS_B), ARGUMENT,
                "not aligned");
        REFUSED(ops_copy(&cpu, ops_matrix(out_data, dtype, 1, 64), ops_slice(blocks, 0, 0, 1)), UNSUPPORTED,
                "both have blocks");
        REFUSED(ops_copy(&cpu, ops_dense(out_data, dtype, 0, NULL), ops_vector(a_data, OPS_F32, 1)), SHAPE,
                "a multiple of 32");
    }
}

static void packed_weights_go_only_where_they_were_packed_for(void)
{
    const struct target target = {.ctx = cpu};
    const ops_tensor square = pack_on(ops_matrix(b_data, OPS_F32, 32, 32), 0, &target);
    const ops_tensor packed = pack_on(b, OPS_TRANS_B, &target);
    size_t size;
    must(ops_pack_size(cpu.handle, &size, b, OPS_TRANS_B));
    REFUSED(ops_linear(&oracle, out, a, packed, none, OPS_TRANS_B), ARGUMENT, "pack it with this handle");
    REFUSED(ops_linear(&cpu, out, a, packed, none, 0), ARGUMENT, "b was packed with OPS_TRANS_B");
    REFUSED(ops_gemm(&cpu, out, 1, ops_slice(a, 1, 0, 32), square, 0, OPS_TRANS_B), ARGUMENT,
            "packed without OPS_TRANS_B");
    REFUSED(linear_on(packed), ARGUMENT, "only the weights of a product may be packed");
    REFUSED(ops_copy(&cpu, b, packed), ARGUMENT, "only the weights of a product may be packed");
    REFUSED(ops_linear(&cpu, out, a, ops_transpose(packed, 0, 1), none, 0), ARGUMENT,
            "transpose of a packed tensor");
    REFUSED(ops_linear(&cpu, out, a, WITH(packed, stride[1], 1), none, OPS_TRANS_B), ARGUMENT,
            "have been changed");
    REFUSED(ops_linear(&cpu, WITH(out, data, (float *)packed.data + 256), a, packed, none, OPS_TRANS_B),
            ARGUMENT, "out overlaps b");
    REFUSED(ops_pack(&cpu, &changed, out_data, size - 1, b, OPS_TRANS_B), ARGUMENT, "ask ops_pack_size");
    REFUSED(ops_pack(&cpu, &changed, b_data, size, b, OPS_TRANS_B), ARGUMENT, "memory overlaps b");
    REFUSED(ops_pack_size(cpu.handle, &size, packed, OPS_TRANS_B), ARGUMENT, "packed already");
    REFUSED(ops_pack_size(cpu.handle, &size, ops_dense(b_data, OPS_F32, 3, (int64_t[]){2, 2, 2}), 0),
            UNSUPPORTED, "one matrix");
}

static void success_keeps_the_last_error_and_failure_clears_the_path(void)
{
    float x = 1;
    const ops_tensor one = ops_vector(&x, OPS_F32, 1);
    CHECK_ERROR(ops_copy(&cpu, one, none), OPS_ERR_ARGUMENT, "ops_copy: in");
    CHECK(strcmp(ops_last_path(), "none") == 0);
    CHECK_OK(ops_copy(&cpu, one, one));
    CHECK(strncmp(ops_last_path(), "cpu/", 4) == 0 && strstr(ops_last_error(), "ops_copy: in"));
    CHECK(strcmp(ops_status_string(OPS_ERR_SHAPE), "bad shape") == 0);
    CHECK(strcmp(ops_status_string((ops_status)99), "unknown status") == 0);
}

int main(void)
{
    mark_output();
    out = ops_matrix(out_data, OPS_F32, 4, 32);
    a = ops_matrix(a_data, OPS_F32, 4, 64);
    b = ops_matrix(b_data, OPS_F32, 32, 64);
    none = ops_none();
    must(ops_open(&cpu, &(ops_config){.device = OPS_DEVICE_CPU}));
    RUN(null_pointers);
    RUN(unsound_tensors);
    RUN(transfers_of_a_negative_size);
    RUN(a_misused_view_helper_is_reported_by_the_operator);
    RUN(flags_that_do_not_apply);
    RUN(features_that_are_not_offered);
    RUN(shapes_that_do_not_fit);
    RUN(overlaps);
    RUN(no_operand_of_a_product_may_lie_in_the_workspace);
    RUN(blocks_must_be_whole_and_run_along_the_sum);
    RUN(packed_weights_go_only_where_they_were_packed_for);
    RUN(success_keeps_the_last_error_and_failure_clears_the_path);
    ops_close(&cpu);
    return finish_tests();
}
