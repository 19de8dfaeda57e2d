/* The layouts, values and functions that built programs depend on. None of these may ever change. */
#include "support/harness.h"

#include <stdio.h>
#include <string.h>

/* A pointer's size: the layouts are pinned for 32-bit and 64-bit systems. */
#define P sizeof(void *)

static void structs_keep_their_layout(void)
{
    CHECK(offsetof(ops_config, device) == 0 && offsetof(ops_config, device_index) == 4);
    CHECK(offsetof(ops_config, vendor) == 8 && offsetof(ops_config, threads) == 12);
    CHECK(offsetof(ops_config, isa) == 16 && offsetof(ops_config, user) == 16 + P);
    CHECK(offsetof(ops_config, alloc) == 16 + 2 * P && offsetof(ops_config, release) == 16 + 3 * P);
    CHECK(offsetof(ops_config, parallel_for) == 16 + 4 * P);
    CHECK(offsetof(ops_tensor, data) == 0 && offsetof(ops_tensor, dtype) == P &&
          offsetof(ops_tensor, rank) == P + 4);
    CHECK(offsetof(ops_tensor, flags) == P + 8 && offsetof(ops_tensor, layout) == P + 12);

    /* Where 64-bit integers are aligned to 4 bytes, as on i386, there is no padding before them. */
    const size_t padding = _Alignof(int64_t) - 4;
    CHECK(offsetof(ops_config, reserved) == (P == 8 ? 56 : 36 + padding));
    CHECK(sizeof(ops_config) == offsetof(ops_config, reserved) + 64);
    CHECK(offsetof(ops_tensor, shape) == P + 16 + (P == 8 ? 0 : padding));
    CHECK(offsetof(ops_tensor, stride) == offsetof(ops_tensor, shape) + 48);
    CHECK(sizeof(ops_tensor) == offsetof(ops_tensor, shape) + 96);

    CHECK(sizeof(ops_stream) == P && sizeof(ops_workspace) == 2 * P && offsetof(ops_workspace, size) == P);
    CHECK(sizeof(ops_context) == 4 * P && offsetof(ops_context, stream) == P &&
          offsetof(ops_context, workspace) == 2 * P);
    CHECK(offsetof(ops_context, handle) == 0 && offsetof(ops_workspace, data) == 0);
    CHECK(sizeof(ops_expr) == 1024 && _Alignof(ops_expr) == _Alignof(int64_t));

    typedef ops_attention_options options;
    const size_t view = sizeof(ops_tensor);
    CHECK(offsetof(options, scale) == 0 && offsetof(options, soft_cap) == 8 &&
          offsetof(options, window) == 16);
    CHECK(offsetof(options, bias) == 24 && offsetof(options, lengths) == 24 + view);
    CHECK(offsetof(options, starts) == 24 + 2 * view && offsetof(options, sinks) == 24 + 3 * view);
    CHECK(offsetof(options, reserved) == 24 + 4 * view && sizeof(options) == 24 + 4 * view + 64);

    CHECK(offsetof(ops_window, size) == 0 && offsetof(ops_window, stride) == 16 &&
          offsetof(ops_window, dilation) == 32);
    CHECK(offsetof(ops_window, pad_before) == 48 && offsetof(ops_window, pad_after) == 64);
    CHECK(offsetof(ops_window, groups) == 80 && offsetof(ops_window, reserved) == 88 &&
          sizeof(ops_window) == 128);
}

static void constants_keep_their_values(void)
{
    static const int pairs[][2] = {
        {OPS_OK, 0},
        {OPS_ERR_ARGUMENT, 1},
        {OPS_ERR_SHAPE, 2},
        {OPS_ERR_UNSUPPORTED, 3},
        {OPS_ERR_MEMORY, 4},
        {OPS_ERR_UNAVAILABLE, 5},
        {OPS_ERR_DEVICE, 6},
        {OPS_ERR_FILE, 7},
        {OPS_DEVICE_AUTO, 0},
        {OPS_DEVICE_CPU, 1},
        {OPS_DEVICE_CUDA, 2},
        {OPS_DEVICE_REFERENCE, 3},
        {OPS_VENDOR_AUTO, 0},
        {OPS_VENDOR_NEVER, 1},
        {OPS_VENDOR_ALWAYS, 2},
        {OPS_F32, 1},
        {OPS_F64, 2},
        {OPS_F16, 3},
        {OPS_BF16, 4},
        {OPS_I8, 5},
        {OPS_Q8_0, 6},
        {OPS_Q4_0, 7},
        {OPS_I32, 8},
        {OPS_I64, 9},
        {OPS_U8, 10},
        {OPS_Q4_1, 11},
        {OPS_Q5_0, 12},
        {OPS_Q5_1, 13},
        {OPS_Q2_K, 14},
        {OPS_Q3_K, 15},
        {OPS_Q4_K, 16},
        {OPS_Q5_K, 17},
        {OPS_Q6_K, 18},
        {OPS_IQ4_NL, 19},
        {OPS_IQ4_XS, 20},
        {OPS_MAX_RANK, 6},
        {OPS_CONSTANT, 1},
        {OPS_TRANS_A, 1},
        {OPS_TRANS_B, 2},
        {OPS_FAST_MATH, 4},
        {OPS_REPRODUCIBLE, 8},
        {OPS_INTERLEAVED, 16},
        {OPS_CAUSAL, 32},
        {OPS_COUNT_PADDING, 64},
        {OPS_REDUCE_SUM, 1},
        {OPS_REDUCE_MEAN, 2},
        {OPS_REDUCE_MAX, 3},
        {OPS_REDUCE_MIN, 4},
    };
    for (int i = 0; i < COUNT(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            FAIL("constant number %d is %d, not %d", i, pairs[i][0], pairs[i][1]);
}

/* Takes the function's address too, so this program does not link if it is no longer exported. */
#define CHECK_TYPE(function, result, ...)                           \
    CHECK(_Generic(&(function), result(*)(__VA_ARGS__)              \
                   : is_linked((void (*)(void))(function)), default \
                   : false))

static bool is_linked(void (*volatile function)(void))
{
    return function != NULL;
}

typedef const ops_context *context;
typedef ops_tensor tensor;

static void functions_keep_their_types(void)
{
    CHECK_TYPE(ops_version, const char *, void);
    CHECK_TYPE(ops_status_string, const char *, ops_status);
    CHECK_TYPE(ops_last_error, const char *, void);
    CHECK_TYPE(ops_last_path, const char *, void);
    CHECK_TYPE(ops_handle_create, ops_status, ops_handle **, const ops_config *);
    CHECK_TYPE(ops_handle_destroy, void, ops_handle *);
    CHECK_TYPE(ops_handle_device, ops_device, const ops_handle *);
    CHECK_TYPE(ops_handle_describe, const char *, const ops_handle *);
    CHECK_TYPE(ops_workspace_size, size_t, const ops_handle *);
    CHECK_TYPE(ops_stream_create, ops_status, ops_handle *, ops_stream *);
    CHECK_TYPE(ops_stream_destroy, void, ops_handle *, ops_stream);
    CHECK_TYPE(ops_open, ops_status, ops_context *, const ops_config *);
    CHECK_TYPE(ops_close, void, ops_context *);
    CHECK_TYPE(ops_alloc, ops_status, ops_handle *, void **, size_t);
    CHECK_TYPE(ops_free, void, ops_handle *, void *);
    CHECK_TYPE(ops_upload, ops_status, context, void *, const void *, size_t);
    CHECK_TYPE(ops_download, ops_status, context, void *, const void *, size_t);
    CHECK_TYPE(ops_sync, ops_status, context);
    CHECK_TYPE(ops_none, tensor, void);
    CHECK_TYPE(ops_vector, tensor, const void *, ops_dtype, int64_t);
    CHECK_TYPE(ops_matrix, tensor, const void *, ops_dtype, int64_t, int64_t);
    CHECK_TYPE(ops_dense, tensor, const void *, ops_dtype, int, const int64_t *);
    CHECK_TYPE(ops_transpose, tensor, tensor, int, int);
    CHECK_TYPE(ops_slice, tensor, tensor, int, int64_t, int64_t);
    CHECK_TYPE(ops_expr_parse, ops_status, ops_expr *, const char *);
    CHECK_TYPE(ops_expr_set, ops_status, ops_expr *, int, double);
    CHECK_TYPE(ops_linear, ops_status, context, tensor, tensor, tensor, tensor, unsigned);
    CHECK_TYPE(ops_linear_map, ops_status, context, tensor, tensor, tensor, tensor, const ops_expr *,
               const tensor *, int, unsigned);
    CHECK_TYPE(ops_gemm, ops_status, context, tensor, double, tensor, tensor, double, unsigned);
    CHECK_TYPE(ops_gemv, ops_status, context, tensor, double, tensor, tensor, double, unsigned);
    CHECK_TYPE(ops_batch_k_scale, ops_status, context, tensor, tensor, tensor);
    CHECK_TYPE(ops_batch_k_scale_plus, ops_status, context, tensor, tensor, tensor, tensor);
    CHECK_TYPE(ops_batch_k_minus_scale, ops_status, context, tensor, tensor, tensor, tensor);
    CHECK_TYPE(ops_map, ops_status, context, tensor, const ops_expr *, const tensor *, int, unsigned);
    CHECK_TYPE(ops_add, ops_status, context, tensor, tensor, tensor);
    CHECK_TYPE(ops_copy, ops_status, context, tensor, tensor);
    CHECK_TYPE(ops_pack_size, ops_status, const ops_handle *, size_t *, tensor, unsigned);
    CHECK_TYPE(ops_pack, ops_status, context, tensor *, void *, size_t, tensor, unsigned);
}

static void functions_of_the_second_version_keep_their_types(void)
{
    CHECK_TYPE(ops_dtype_name, const char *, ops_dtype);
    CHECK_TYPE(ops_bytes, size_t, ops_dtype, int64_t);
    CHECK_TYPE(ops_reshape, tensor, tensor, int, const int64_t *);
    CHECK_TYPE(ops_permute, tensor, tensor, const int *);
    CHECK_TYPE(ops_select, tensor, tensor, int, int64_t);
    CHECK_TYPE(ops_broadcast, tensor, tensor, int, const int64_t *);
    CHECK_TYPE(ops_reduce, ops_status, context, tensor, ops_reduction, const ops_expr *, const tensor *, int,
               unsigned);
    CHECK_TYPE(ops_softmax, ops_status, context, tensor, tensor, unsigned);
    CHECK_TYPE(ops_log_softmax, ops_status, context, tensor, tensor, unsigned);
    CHECK_TYPE(ops_rms_norm, ops_status, context, tensor, tensor, tensor, double, unsigned);
    CHECK_TYPE(ops_layer_norm, ops_status, context, tensor, tensor, tensor, tensor, double, unsigned);
    CHECK_TYPE(ops_top_k, ops_status, context, tensor, tensor, tensor);
    CHECK_TYPE(ops_gather, ops_status, context, tensor, tensor, tensor);
    CHECK_TYPE(ops_scatter, ops_status, context, tensor, tensor, tensor);
    CHECK_TYPE(ops_rope, ops_status, context, tensor, tensor, tensor, tensor, tensor, unsigned);
    CHECK_TYPE(ops_attention, ops_status, context, tensor, tensor, tensor, tensor,
               const ops_attention_options *, unsigned);
    CHECK_TYPE(ops_graph_begin, ops_status, context, ops_graph **, ops_context *);
    CHECK_TYPE(ops_graph_end, ops_status, ops_graph *);
    CHECK_TYPE(ops_graph_run, ops_status, context, ops_graph *);
    CHECK_TYPE(ops_graph_describe, const char *, const ops_graph *);
    CHECK_TYPE(ops_graph_destroy, void, ops_graph *);
}

static void functions_of_the_third_version_keep_their_types(void)
{
    typedef const ops_context *context;
    typedef const ops_window *window;
    typedef ops_tensor tensor;
    CHECK_TYPE(ops_conv, ops_status, context, tensor, tensor, tensor, tensor, window, const ops_expr *,
               const tensor *, int, unsigned);
    CHECK_TYPE(ops_pool, ops_status, context, tensor, ops_reduction, tensor, window, unsigned);
    CHECK_TYPE(ops_pack_filters_size, ops_status, const ops_handle *, size_t *, tensor, window, unsigned);
    CHECK_TYPE(ops_pack_filters, ops_status, context, tensor *, void *, size_t, tensor, window, unsigned);
}

static void the_header_and_the_library_agree_on_the_version(void)
{
    char header[32];
    snprintf(header, sizeof header, "%d.%d.%d", OPS_VERSION_MAJOR, OPS_VERSION_MINOR, OPS_VERSION_PATCH);
    CHECK(strcmp(header, ops_version()) == 0);
}

int main(void)
{
    RUN(structs_keep_their_layout);
    RUN(constants_keep_their_values);
    RUN(functions_keep_their_types);
    RUN(functions_of_the_second_version_keep_their_types);
    RUN(functions_of_the_third_version_keep_their_types);
    RUN(the_header_and_the_library_agree_on_the_version);
    return finish_tests();
}
