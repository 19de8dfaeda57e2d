/* The layouts and values that built programs depend on. None of these may ever change. */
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
    const size_t padding = offsetof(
                               struct {
                                   char c;
                                   int64_t i;
                               },
                               i) -
                           4;
    CHECK(offsetof(ops_config, reserved) == (P == 8 ? 56 : 36 + padding));
    CHECK(sizeof(ops_config) == offsetof(ops_config, reserved) + 64);
    CHECK(offsetof(ops_tensor, shape) == P + 16 + (P == 8 ? 0 : padding));
    CHECK(offsetof(ops_tensor, stride) == offsetof(ops_tensor, shape) + 48);
    CHECK(sizeof(ops_tensor) == offsetof(ops_tensor, shape) + 96);

    CHECK(sizeof(ops_stream) == P && sizeof(ops_workspace) == 2 * P && offsetof(ops_workspace, size) == P);
    CHECK(sizeof(ops_context) == 4 * P && offsetof(ops_context, stream) == P &&
          offsetof(ops_context, workspace) == 2 * P);
    CHECK(sizeof(ops_expr) == 1024);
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
        {OPS_MAX_RANK, 6},
        {OPS_CONSTANT, 1},
        {OPS_TRANS_A, 1},
        {OPS_TRANS_B, 2},
        {OPS_FAST_MATH, 4},
        {OPS_REPRODUCIBLE, 8},
    };
    for (int i = 0; i < COUNT(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            FAIL("constant number %d is %d, not %d", i, pairs[i][0], pairs[i][1]);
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
    RUN(the_header_and_the_library_agree_on_the_version);
    return finish_tests();
}
