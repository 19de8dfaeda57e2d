/* Which memory and streams of a program's own the GPU backend takes, and which it refuses. */
#include "config.h"

#include "cuda_driver.h"

#include <cuda_runtime_api.h>

/* A reserved range, of which each granule is mapped with the access that a letter gives: w, r, none or
 * absent. */
struct reservation {
    CUdeviceptr base;
    size_t granule;
    const char *layout;
};

static struct reservation reserve(const char *layout)
{
    const CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    const CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    struct reservation range = {.layout = layout};
    CHECK_CUDA(cudaSetDevice(0));
    CHECK_CUDA(
        DRIVER(cuMemGetAllocationGranularity)(&range.granule, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK_CUDA(DRIVER(cuMemAddressReserve)(&range.base, strlen(layout) * range.granule, 0, 0, 0));
    for (size_t i = 0; layout[i]; i++) {
        if (layout[i] == '-')
            continue;
        const CUdeviceptr at = range.base + i * range.granule;
        const CUmemAccessDesc access = {gpu, layout[i] == 'w' ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                              : CU_MEM_ACCESS_FLAGS_PROT_READ};
        CUmemGenericAllocationHandle memory = 0;
        CHECK_CUDA(DRIVER(cuMemCreate)(&memory, range.granule, &kind, 0));
        CHECK_CUDA(DRIVER(cuMemMap)(at, range.granule, 0, memory, 0));
        CHECK_CUDA(DRIVER(cuMemRelease)(memory));
        if (layout[i] != 'n')
            CHECK_CUDA(DRIVER(cuMemSetAccess)(at, range.granule, &access, 1));
    }
    return range;
}

static void release(const struct reservation *range)
{
    for (size_t i = 0; range->layout[i]; i++)
        if (range->layout[i] != '-')
            CHECK_CUDA(DRIVER(cuMemUnmap)(range->base + i * range->granule, range->granule));
    CHECK_CUDA(DRIVER(cuMemAddressFree)(range->base, strlen(range->layout) * range->granule));
}

/* A row for every `step`-th granule, from the first on. */
static ops_tensor granules(const struct reservation *range, int64_t first, int64_t rows, int64_t step)
{
    const int64_t length = (int64_t)(range->granule / sizeof(float));
    ops_tensor view = ops_matrix((float *)(uintptr_t)range->base + first * length, OPS_F32, rows, length);
    view.stride[0] *= step;
    return view;
}

static void a_view_may_step_over_a_gap_but_not_touch_it(void)
{
    struct array *const seven = array_constant(OPS_F32, SHAPE(1), DENSE, 7);
    struct array *const out = array_new(OPS_F32, SHAPE(3, 1), DENSE, NANS);
    FOR_EACH_TARGET(t) {
        const ops_context *const ctx = &t->ctx;
        const struct reservation range = reserve("www-wn-");
        const ops_tensor x = array_on(seven, t);
        CHECK_OK(ops_copy(ctx, granules(&range, 0, 3, 1), x));
        CHECK_OK(ops_copy(ctx, granules(&range, 4, 3, -2), x));
        CHECK_OK(ops_add(ctx, granules(&range, 0, 3, 2), granules(&range, 0, 3, 2), x));
        CHECK_ERROR(ops_copy(ctx, granules(&range, 2, 2, 1), x), OPS_ERR_ARGUMENT, "out runs past the end");
        CHECK_ERROR(ops_copy(ctx, granules(&range, 0, 5, 1), x), OPS_ERR_ARGUMENT, "out runs past the end");
        CHECK_ERROR(ops_copy(ctx, granules(&range, 4, 2, 1), x), OPS_ERR_ARGUMENT, "out runs past the end");
        CHECK_ERROR(ops_copy(ctx, granules(&range, 0, 2, 1), granules(&range, 2, 2, 4)), OPS_ERR_ARGUMENT,
                    "in runs past the end");
        CHECK_ERROR(ops_copy(ctx, granules(&range, 3, 1, 1), x), OPS_ERR_ARGUMENT, "out is at");
        CHECK_ERROR(ops_copy(ctx, granules(&range, 5, 1, 1), x), OPS_ERR_ARGUMENT, "out is at");
        CHECK_ERROR(ops_download(ctx, temporary(3 * range.granule), granules(&range, 2, 1, 1).data,
                                 3 * range.granule),
                    OPS_ERR_ARGUMENT, "src runs past the end");
        CHECK_OK(ops_copy(ctx, array_on(out, t), ops_slice(granules(&range, 0, 3, 2), 1, 9, 1)));
        CHECK_ALL(out, t, 14);
        release(&range);
    }
}

static void memory_that_is_mapped_for_reading_is_not_written(void)
{
    enum { SIDE = 32 };
    FOR_EACH_TARGET(t) {
        const struct reservation range = reserve("wr");
        const ops_tensor y = ops_matrix(granules(&range, 0, 1, 1).data, OPS_F32, SIDE, SIDE);
        const ops_tensor fixed = ops_matrix(granules(&range, 1, 1, 1).data, OPS_F32, SIDE, SIDE);
        const ops_tensor x = array_on(array_constant(OPS_F32, SHAPE(SIDE, SIDE), DENSE, 1), t);
        ops_context ctx = t->ctx;
        ops_tensor packed;
        CHECK_OK(ops_linear(&ctx, y, fixed, fixed, fixed, 0));
        CHECK_ERROR(ops_linear(&ctx, fixed, x, x, x, 0), OPS_ERR_ARGUMENT, "out would be written");
        CHECK_ERROR(ops_copy(&ctx, granules(&range, 0, 2, 1), ops_vector(x.data, OPS_F32, 1)),
                    OPS_ERR_ARGUMENT, "may only read");
        CHECK_ERROR(ops_upload(&ctx, fixed.data, &ctx, sizeof ctx), OPS_ERR_ARGUMENT, "dst would be written");
        CHECK_ERROR(ops_pack(&ctx, &packed, fixed.data, range.granule, x, 0), OPS_ERR_ARGUMENT,
                    "memory would be written");
        ctx.workspace = (ops_workspace){fixed.data, range.granule};
        if (t->config.vendor == OPS_VENDOR_ALWAYS)
            CHECK_ERROR(ops_linear(&ctx, y, x, x, x, 0), OPS_ERR_ARGUMENT, "the workspace would be written");
        CHECK_OK(ops_sync(&ctx));
        release(&range);
    }
}

/* Each is several times the size of what the driver maps at once. */
static void large_memory_of_every_kind_is_in_reach(void)
{
    enum { LENGTH = 20 << 20, BYTES = LENGTH * sizeof(float) };
    struct array *const value = array_constant(OPS_F32, SHAPE(1), DENSE, 3);
    FOR_EACH_TARGET(t) {
        void *memory[4] = {NULL}, *const registered = aligned_alloc(1 << 16, BYTES);
        CHECK_CUDA(cudaMallocHost(&memory[0], BYTES));
        CHECK_CUDA(cudaMallocManaged(&memory[1], BYTES, cudaMemAttachGlobal));
        CHECK_CUDA(cudaMallocAsync(&memory[2], BYTES, t->ctx.stream.native));
        CHECK_CUDA(cudaHostRegister(registered, BYTES, cudaHostRegisterMapped));
        CHECK_CUDA(cudaHostGetDevicePointer(&memory[3], registered, 0));
        for (int i = 0; i < COUNT(memory); i++) {
            describe_case("kind %d", i);
            const ops_tensor all = ops_vector(memory[i], OPS_F32, LENGTH), one = array_on(value, t);
            CHECK_OK(ops_add(&t->ctx, all, one, one));
            CHECK_OK(ops_copy(&t->ctx, one, ops_slice(all, 0, LENGTH - 1, 1)));
            CHECK_ALL(value, t, 6);
        }
        CHECK_CUDA(cudaFreeHost(memory[0]));
        CHECK_CUDA(cudaFree(memory[1]));
        CHECK_CUDA(cudaFree(memory[2]));
        CHECK_CUDA(cudaHostUnregister(registered));
        free(registered);
    }
}

static void a_stream_of_another_context_is_refused(void)
{
    enum { SIDE = 256 };
    struct array *const ones = array_constant(OPS_F32, SHAPE(SIDE, SIDE), DENSE, 1);
    struct array *const out = array_constant(OPS_F32, SHAPE(SIDE, SIDE), DENSE, 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(ones, t), y = array_on(out, t);
        ops_context ctx = t->ctx;
        CUcontext other = create_context();
        CHECK_CUDA(DRIVER(cuStreamCreate)((CUstream *)&ctx.stream.native, CU_STREAM_NON_BLOCKING));
        CHECK_ERROR(ops_add(&ctx, y, x, x), OPS_ERR_ARGUMENT, "another CUDA context");
        if (t->config.vendor == OPS_VENDOR_NEVER) /* cuBLASLt's kernels belong to no context */
            CHECK_ERROR(ops_linear(&ctx, y, x, x, x, 0), OPS_ERR_ARGUMENT, "another CUDA context");
        CHECK_CUDA(DRIVER(cuCtxDestroy_v2)(other));
        CHECK_ALL(out, t, 7);
    }
}

int main(void)
{
    select_targets("cuda");
    RUN_ON_TARGETS(large_memory_of_every_kind_is_in_reach);
    RUN_ON_TARGETS(a_stream_of_another_context_is_refused);
    RUN_ON_TARGETS(a_view_may_step_over_a_gap_but_not_touch_it);
    RUN_ON_TARGETS(memory_that_is_mapped_for_reading_is_not_written);
    return finish_tests();
}
