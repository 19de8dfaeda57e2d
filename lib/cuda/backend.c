/* The CUDA backend's table. Each entry makes the GPU's primary context current, and puts the caller's back.
 */
#include "dispatch/core/backend.h"

#include "cuda/cublas.h"
#include "cuda/map.h"
#include "cuda/product.h"

#include <string.h>

enum {
    PACKED_LAYOUT = 0x43550002,
    STAGING_PER_MULTIPROCESSOR = 512 << 10, /* bytes: sums for several waves of cuBLAS's largest tiles */
    MIN_STAGING = 8 << 20
};

/* ---- The context ---- */

struct visit {
    struct call call;
    bool pushed;
};

static ops_status enter(struct visit *visit, const ops_context *ctx)
{
    const struct gpu *gpu = ctx->handle->state;
    CUcontext current = NULL;
    *visit = (struct visit){.call = {gpu, ctx->stream.native, ctx->workspace}};
    if (gpu->driver.context_current(&current) == CUDA_SUCCESS && current == gpu->context)
        return OPS_OK;
    visit->pushed = true;
    return checked(&gpu->driver, gpu->driver.context_push(gpu->context), "use the GPU's context");
}

static ops_status enter_handle(struct visit *visit, ops_handle *handle)
{
    return enter(visit, &(const ops_context){.handle = handle});
}

/* The driver's own word for this is "invalid resource handle". */
static ops_status blame_foreign_stream(const struct call *call, ops_status status)
{
    CUcontext owner = NULL;
    if (call->gpu->driver.stream_context(call->stream, &owner) != CUDA_SUCCESS || owner == call->gpu->context)
        return status;
    return opsi_fail(OPS_ERR_ARGUMENT,
                     "ctx->stream belongs to another CUDA context than GPU %d's primary one (%s)",
                     call->gpu->index, ops_last_error());
}

static ops_status leave(const struct visit *visit, ops_status status)
{
    CUcontext popped = NULL;
    if (status == OPS_ERR_DEVICE)
        status = blame_foreign_stream(&visit->call, status);
    if (visit->pushed)
        (void)visit->call.gpu->driver.context_pop(&popped);
    return status;
}

/* ---- Opening and closing ---- */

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
    const ops_vendor vendor = handle->settings.vendor;
    char name[128] = "";
    TRY(checked(&gpu->driver, gpu->driver.device_name(name, sizeof name, gpu->device), "query the GPU"));
    TRY(opsi_cuda_load_kernels(gpu));
    const ops_status status = vendor == OPS_VENDOR_NEVER ? OPS_OK : opsi_cublas_open(gpu, &handle->settings);
    if (status != OPS_OK && (vendor == OPS_VENDOR_ALWAYS || status == OPS_ERR_MEMORY))
        return status;

    opsi_describe(handle, "cuda: %s (GPU %d), sm_%d", name, gpu->index, gpu->architecture);
    if (gpu->code_architecture != gpu->architecture)
        opsi_describe(handle, " with kernels for sm_%d", gpu->code_architecture);
    if (gpu->cublas) {
        const size_t version = opsi_cublas_version(gpu);
        opsi_describe(handle, ", cuBLAS %zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
        const int64_t staging =
            larger(MIN_STAGING, (int64_t)gpu->multiprocessors * STAGING_PER_MULTIPROCESSOR);
        handle->workspace_size = (size_t)(cublas_workspace_size(gpu) + staging);
    } else {
        opsi_describe(handle, ", no cuBLAS (%s)", status == OPS_OK ? "not asked for" : ops_last_error());
    }
    return OPS_OK;
}

static void cuda_close(ops_handle *handle)
{
    struct gpu *gpu = handle->state;
    struct visit visit;
    if (gpu->context) {
        const bool entered = enter_handle(&visit, handle) == OPS_OK;
        if (gpu->cublas)
            opsi_cublas_close(gpu, &handle->settings);
        opsi_cuda_unload_kernels(gpu);
        if (entered)
            (void)leave(&visit, OPS_OK);
        (void)gpu->driver.context_release(gpu->device);
    }
    opsi_host_free(&handle->settings, gpu);
    handle->state = NULL;
}

static ops_status start(ops_handle *handle)
{
    struct gpu *gpu = handle->state;
    CUcontext context = NULL;
    struct visit visit;
    TRY(find_device(gpu));
    TRY(checked(&gpu->driver, gpu->driver.context_retain(&context, gpu->device),
                "make a context on the GPU"));
    gpu->context = context;
    TRY(enter_handle(&visit, handle));
    return leave(&visit, load_code(handle));
}

static ops_status cuda_open(ops_handle *handle)
{
    struct gpu gpu = {.index = handle->settings.device_index,
                      .cublas_always = handle->settings.vendor == OPS_VENDOR_ALWAYS};
    TRY(opsi_cuda_driver_open(&gpu.driver));
    TRY(opsi_host_alloc(&handle->settings, &handle->state, sizeof gpu, _Alignof(struct gpu)));
    memcpy(handle->state, &gpu, sizeof gpu);
    handle->layout = PACKED_LAYOUT;
    const ops_status status = start(handle);
    if (status != OPS_OK)
        cuda_close(handle);
    return status == OPS_ERR_DEVICE ? OPS_ERR_UNAVAILABLE : status;
}

/* ---- Operators ---- */

/* Packed weights are their columns, each contiguous along k and starting on a chunk. Blocks would need too
 * much padding for that, and get none. */
static int64_t packed_pitch(int32_t dtype, int64_t k)
{
    return has_blocks(dtype) ? k : round_up(k, CHUNK / dtype_size(dtype));
}

static struct operand packed_view(struct operand b, int64_t k)
{
    memset(b.stride, 0, sizeof b.stride);
    b.stride[ROW] = 1;
    b.stride[COLUMN] = packed_pitch(b.dtype, k);
    b.packed = false;
    b.constant = true;
    return b;
}

static ops_status check_map(const struct call *call, const struct map *map)
{
    for (int i = 0; i < map->count; i++)
        TRY(opsi_cuda_check_operand(call, &map->in[i], map->rank, map->shape, READ));
    return opsi_cuda_check_operand(call, &map->out, map->rank, map->shape, WRITE);
}

static ops_status check_factor(const struct call *call, const struct product *product,
                               const struct operand *factor, int k_axis)
{
    int64_t shape[OPS_MAX_RANK];
    memcpy(shape, product->map.shape, sizeof shape);
    shape[k_axis] = product->k;
    return opsi_cuda_check_operand(call, factor, product->map.rank, shape, READ);
}

static ops_status run_product(const struct call *call, struct product product)
{
    if (product.b.packed)
        product.b = packed_view(product.b, product.k);
    TRY(check_factor(call, &product, &product.a, COLUMN));
    TRY(check_factor(call, &product, &product.b, ROW));
    TRY(check_map(call, &product.map));
    return opsi_cuda_product(call, &product);
}

static ops_status cuda_product(const ops_context *ctx, const struct product *product)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    return leave(&visit, run_product(&visit.call, *product));
}

static ops_status cuda_map(const ops_context *ctx, const struct map *map)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    const ops_status status = check_map(&visit.call, map);
    return leave(&visit, status == OPS_OK ? opsi_cuda_map(&visit.call, map) : status);
}

static ops_status wait_for(const struct call *call)
{
    const struct driver *driver = &call->gpu->driver;
    return checked(driver, driver->stream_synchronize(call->stream), "finish the stream's work");
}

static int64_t cuda_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n)
{
    (void)handle;
    return bytes_of(dtype, packed_pitch(dtype, k)) * n;
}

static struct operand as_bytes(struct operand blocks)
{
    blocks.stride[COLUMN] = bytes_of(blocks.dtype, blocks.stride[COLUMN]);
    blocks.dtype = OPS_I8;
    return blocks;
}

static ops_status run_pack(const struct call *call, void *memory, const struct operand *b, int64_t k,
                           int64_t n)
{
    const int64_t shape[2] = {[COLUMN] = n, [ROW] = k};
    const struct operand packed =
        packed_view((struct operand){.data = memory, .name = "memory", .dtype = b->dtype}, k);
    TRY(opsi_cuda_check_operand(call, b, 2, shape, READ));
    TRY(opsi_cuda_check_operand(call, &packed, 2, shape, WRITE));
    if (has_blocks(b->dtype)) {
        const struct operand to = as_bytes(packed), from = as_bytes(*b);
        TRY(opsi_cuda_copy_matrix(call, &to, &from, (const int64_t[]){n, bytes_of(b->dtype, k)}, ROW));
    } else {
        TRY(opsi_cuda_copy_matrix(call, &packed, b, shape, ROW));
    }
    return wait_for(call);
}

static ops_status cuda_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k,
                            int64_t n)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    return leave(&visit, run_pack(&visit.call, packed, b, k, n));
}

/* ---- Memory and streams ---- */

static ops_status cuda_alloc(ops_handle *handle, void **memory, size_t size)
{
    struct visit visit;
    TRY(enter_handle(&visit, handle));
    const struct gpu *gpu = visit.call.gpu;
    CUdeviceptr address = 0;
    const CUresult result = gpu->driver.allocate(&address, size);
    /* A size that no GPU could hold counts as an invalid value to the driver. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE)
        return leave(&visit, opsi_fail(OPS_ERR_MEMORY, "GPU %d has no room for %zu bytes", gpu->index, size));
    *memory = (void *)(uintptr_t)address;
    return leave(&visit, checked(&gpu->driver, result, "allocate on the GPU"));
}

static void cuda_free(ops_handle *handle, void *memory)
{
    struct visit visit;
    if (enter_handle(&visit, handle) != OPS_OK)
        return;
    (void)visit.call.gpu->driver.release((uintptr_t)memory);
    (void)leave(&visit, OPS_OK);
}

/* Both directions wait: from pinned memory the driver would return while it still reads. */
static ops_status transfer(const struct call *call, void *to, const void *from, size_t size, bool upload)
{
    const struct driver *driver = &call->gpu->driver;
    TRY(opsi_cuda_check_bytes(call, upload ? "dst" : "src", upload ? to : from, size, upload ? WRITE : READ));
    if (upload)
        TRY(checked(driver, driver->upload((uintptr_t)to, from, size, call->stream), "copy to the GPU"));
    else
        TRY(checked(driver, driver->download(to, (uintptr_t)from, size, call->stream), "copy from the GPU"));
    return wait_for(call);
}

static ops_status cuda_upload(const ops_context *ctx, void *device, const void *host, size_t size)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    return leave(&visit, transfer(&visit.call, device, host, size, true));
}

static ops_status cuda_download(const ops_context *ctx, void *host, const void *device, size_t size)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    return leave(&visit, transfer(&visit.call, host, device, size, false));
}

static ops_status cuda_sync(const ops_context *ctx)
{
    struct visit visit;
    TRY(enter(&visit, ctx));
    return leave(&visit, wait_for(&visit.call));
}

static ops_status cuda_stream_create(ops_handle *handle, ops_stream *stream)
{
    struct visit visit;
    TRY(enter_handle(&visit, handle));
    const struct driver *driver = &visit.call.gpu->driver;
    CUstream native = NULL;
    const CUresult result = driver->stream_create(&native, CU_STREAM_NON_BLOCKING);
    stream->native = native;
    return leave(&visit, checked(driver, result, "make a stream"));
}

static void cuda_stream_destroy(ops_handle *handle, ops_stream stream)
{
    struct visit visit;
    if (!stream.native || enter_handle(&visit, handle) != OPS_OK)
        return;
    (void)visit.call.gpu->driver.stream_destroy(stream.native);
    (void)leave(&visit, OPS_OK);
}

static ops_status plan_later(const ops_context *ctx, struct problem *problem, void *plan)
{
    (void)ctx, (void)problem, (void)plan;
    return OPS_OK;
}

static ops_status run(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)plan;
    return problem->family == FAMILY_MAP ? cuda_map(ctx, &problem->map)
                                         : cuda_product(ctx, &problem->product);
}

static const struct solver solver = {0, plan_later, run};

const struct backend opsi_cuda_backend = {
    .device = OPS_DEVICE_CUDA,
    .open = cuda_open,
    .close = cuda_close,
    .solver = {[FAMILY_MAP] = &solver, [FAMILY_PRODUCT] = &solver},
    .packed_size = cuda_packed_size,
    .pack = cuda_pack,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .upload = cuda_upload,
    .download = cuda_download,
    .sync = cuda_sync,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
};
