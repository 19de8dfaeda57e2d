/* ops_from_dlpack. */
#include "config.h"

#include "support/harness.h"

#ifdef HAVE_DLPACK_DLPACK_H
#include <ops_dlpack.h>

#include <string.h>

static float values[] = {0, 1, 2, 3, 4, 5, 6};
static int64_t shape[] = {2, 3};
static const DLTensor plain = {values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};

static void check_elements(const DLTensor *from, const float *wanted)
{
    ops_tensor view;
    float got[6] = {0};
    CHECK(ops_from_dlpack(&view, from, oracle.handle) == NULL);
    CHECK_OK(ops_copy(&oracle, ops_matrix(got, OPS_F32, 2, 3), view));
    for (int i = 0; i < COUNT(got); i++)
        CHECK(got[i] == wanted[i]);
}

static void offsets_strides_and_scalars_are_followed(void)
{
    DLTensor from = plain;
    check_elements(&from, values);
    from.byte_offset = 2 * sizeof(float);
    from.strides = (int64_t[]){-1, 2};
    check_elements(&from, (const float[]){2, 4, 6, 1, 3, 5});
    from.ndim = 0;
    from.shape = from.strides = NULL;
    check_elements(&from, (const float[]){2, 2, 2, 2, 2, 2});
}

static void every_shared_type_is_named(void)
{
    static const DLDataType types[] = {
        [OPS_F32] = {kDLFloat, 32, 1},   [OPS_F64] = {kDLFloat, 64, 1}, [OPS_F16] = {kDLFloat, 16, 1},
        [OPS_BF16] = {kDLBfloat, 16, 1}, [OPS_I8] = {kDLInt, 8, 1},     [OPS_I32] = {kDLInt, 32, 1},
        [OPS_I64] = {kDLInt, 64, 1},     [OPS_U8] = {kDLUInt, 8, 1}};
    for (int dtype = OPS_F32; dtype < COUNT(types); dtype++) {
        DLTensor from = plain;
        ops_tensor view;
        from.dtype = types[dtype];
        if (from.dtype.bits == 0) /* DLPack has no blocks */
            continue;
        CHECK(ops_from_dlpack(&view, &from, oracle.handle) == NULL && view.dtype == dtype);
    }
}

/* Above all as a bias, where a zeroed tensor would pass for none. */
static void check_refusal(const DLTensor *from, const char *cause)
{
    ops_tensor bias;
    float out;
    const char *const fault = ops_from_dlpack(&bias, from, oracle.handle);
    CHECK(fault && strstr(fault, cause));
    const ops_tensor one = ops_matrix(values, OPS_F32, 1, 1);
    CHECK_ERROR(ops_linear(&oracle, ops_matrix(&out, OPS_F32, 1, 1), one, one, bias, 0), OPS_ERR_ARGUMENT,
                "bias");
}

static void what_cannot_be_viewed_is_refused(void)
{
    DLTensor bad[] = {plain, plain, plain, plain, plain};
    bad[0].dtype.lanes = 4;
    bad[1].dtype = (DLDataType){kDLUInt, 32, 1};
    bad[2].ndim = OPS_MAX_RANK + 1;
    bad[3].shape = NULL;
    bad[4].device.device_type = kDLCUDA;
    static const char *const causes[] = {"dtype", "dtype", "ndim", "shape", "host memory"};
    for (int i = 0; i < COUNT(bad); i++)
        check_refusal(&bad[i], causes[i]);
    check_refusal(NULL, "NULL");
}

int main(void)
{
    RUN(offsets_strides_and_scalars_are_followed);
    RUN(every_shared_type_is_named);
    RUN(what_cannot_be_viewed_is_refused);
    return finish_tests();
}
#else
#include <stdio.h>

int main(void)
{
    puts("1..0 # SKIP DLPack's header is not installed");
}
#endif
