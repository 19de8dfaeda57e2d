/* The CUDA backend's table, and the opening and closing of a handle. */
#include "cuda/attention/solver.h"
#include "cuda/conv/filters.h"
#include "cuda/conv/solver.h"
#include "cuda/map/solver.h"
#include "cuda/product/bundle.h"
#include "cuda/product/pack.h"
#include "cuda/product/solver.h"
#include "cuda/rows/solver.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/replay.h"

#include <string.h>

/* Bytes of workspace for the partial results of rows and of attention. cuBLAS asks for more. */
enum { PARTIALS_PER_MULTIPROCESSOR = 128 << 10 };

static ops_status find_device(struct gpu *gpu)
{
    const struct driver *driver = &gpu->driver;
    int count = 0;
    TRY(checked(driver, driver->device_count(&count), "count the GPUs"));
    if (gpu->index >= count)
        return opsi_fail(OPS_ERR_UNAVAILABLE, "there is no GPU %d: the driver sees %d", gpu->index, count);
    TRY(checked(driver, driver->device_get(&gpu->device, gpu->index), "find the GPU"));

    int major = 0;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } facts[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&gpu->architecture, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&gpu->shared_per_multiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {&gpu->shared_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&gpu->shared_reserved, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
        {&gpu->reaches_host, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS},
    };
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        TRY(checked(driver, driver->device_attribute(facts[i].value, facts[i].attribute, gpu->device),
                    "query the GPU"));
    gpu->architecture += 10 * major;
    return OPS_OK;
}

static ops_status load_code(ops_handle *handle)
{
    struct gpu *gpu = handle->state;
    char name[128] = "";
    TRY(checked(&gpu->driver, gpu->driver.device_name(name, sizeof name, gpu->device), "query the GPU"));
    TRY(opsi_cuda_load_kernels(gpu));
    opsi_describe(handle, "cuda: %s (GPU %d), sm_%d", name, gpu->index, gpu->architecture);
    if (gpu->code_architecture != gpu->architecture)
        opsi_describe(handle, " with kernels for sm_%d", gpu->code_architecture);
    handle->workspace_size = (size_t)gpu->multiprocessors * PARTIALS_PER_MULTIPROCESSOR;
#ifdef HAVE_PRODUCT
    TRY(opsi_cuda_open_products(handle));
#endif
    return OPS_OK;
}

static void cuda_close(ops_handle *handle)
{
    const ops_context ctx = {.handle = handle};
    struct gpu *gpu = handle->state;
    if (gpu->context) {
        bool switched;
        const bool entered = opsi_cuda_enter(&ctx, &switched) == OPS_OK;
#ifdef HAVE_PRODUCT
        opsi_cuda_close_products(handle);
#endif
        opsi_cuda_unload_kernels(gpu);
        if (entered)
            (void)opsi_cuda_leave(&ctx, switched, OPS_OK);
        (void)gpu->driver.context_release(gpu->device);
    }
    opsi_host_free(&handle->settings, gpu);
    handle->state = NULL;
}

static ops_status start(ops_handle *handle)
{
    const ops_context ctx = {.handle = handle};
    struct gpu *gpu = handle->state;
    CUcontext context = NULL;
    bool switched;
    TRY(find_device(gpu));
    TRY(checked(&gpu->driver, gpu->driver.context_retain(&context, gpu->device),
                "make a context on the GPU"));
    gpu->context = context;
    TRY(opsi_cuda_enter(&ctx, &switched));
    return opsi_cuda_leave(&ctx, switched, load_code(handle));
}

static ops_status cuda_open(ops_handle *handle)
{
    struct gpu gpu = {.index = handle->settings.device_index};
    TRY(opsi_cuda_driver_open(&gpu.driver));
    TRY(opsi_host_alloc(&handle->settings, &handle->state, sizeof gpu, _Alignof(struct gpu)));
    memcpy(handle->state, &gpu, sizeof gpu);
    const ops_status status = start(handle);
    if (status != OPS_OK)
        cuda_close(handle);
    return status == OPS_ERR_DEVICE ? OPS_ERR_UNAVAILABLE : status;
}

const struct backend opsi_cuda_backend = {
    .device = OPS_DEVICE_CUDA,
    .open = cuda_open,
    .close = cuda_close,
    .enter = opsi_cuda_enter,
    .leave = opsi_cuda_leave,
#ifdef HAVE_MAP
    .solver[FAMILY_MAP] = &opsi_cuda_map_solver,
#endif
#ifdef HAVE_PRODUCT
    .solver[FAMILY_PRODUCT] = &opsi_cuda_product_solver,
    .bundler = &opsi_cuda_bundler,
    .packed_size = opsi_cuda_packed_size,
    .pack = opsi_cuda_pack,
#endif
#ifdef HAVE_ROWS
    .solver[FAMILY_ROWS] = &opsi_cuda_rows_solver,
#endif
#ifdef HAVE_ATTENTION
    .solver[FAMILY_ATTENTION] = &opsi_cuda_attention_solver,
#endif
#ifdef HAVE_CONV
    .solver[FAMILY_CONV] = &opsi_cuda_conv_solver,
    .packed_filters_size = opsi_cuda_filters_size,
    .pack_filters = opsi_cuda_pack_filters,
#endif
    .replayer = &opsi_cuda_replayer,
    .alloc = opsi_cuda_alloc,
    .free = opsi_cuda_free,
    .upload = opsi_cuda_upload,
    .download = opsi_cuda_download,
    .sync = opsi_cuda_sync,
    .stream_create = opsi_cuda_stream_create,
    .stream_destroy = opsi_cuda_stream_destroy,
};
