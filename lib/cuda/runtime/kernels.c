/* Loads the embedded kernels, finds them and launches them. */
#include "cuda/runtime/kernels.h"

/* Shared memory and the L1 cache divide one store between them. */
enum shared_use { FIXED_SHARED, SHARED_BESIDE_CACHE, MOST_SHARED };

/* The build makes an image of each module's file. */
#define DECLARE_IMAGE(module, file, shared_use) extern const unsigned char opsi_cuda_##file##_image[];
EACH_MODULE(DECLARE_IMAGE)

#define MODULE_ROW(module, file, shared_use) {opsi_cuda_##file##_image, shared_use},
static const struct {
    const unsigned char *image;
    enum shared_use shared_use;
} modules[MODULE_COUNT] = {EACH_MODULE(MODULE_ROW)};

#define PRODUCT_ROW(module, name, engine, a, b, rows, columns, depth) \
    {#name, "cuda/" #name, MODULE_##module, OPS_##a, OPS_##b, rows, columns, depth},
#define MAP_ROW(module, name, type) PRODUCT_ROW(module, name, , type, type, 0, 0, 0)
const struct kernel opsi_cuda_kernels[KERNEL_COUNT] = {EACH_KERNEL(MAP_ROW, PRODUCT_ROW)};

const char *opsi_cuda_path_of(const struct kernel *kernel)
{
    switch (kernel - opsi_cuda_kernels) {
#define FALLBACK_CASE(name) \
    case KERNEL_##name: return "cuda/" #name "/general";
        EACH_FALLBACK(FALLBACK_CASE)
    default: return kernel->usual_path;
    }
}

const struct kernel *opsi_cuda_find_kernel(enum module module, int32_t a_type, int32_t b_type, int64_t rows)
{
    const struct kernel *found = NULL;
    for (const struct kernel *kernel = opsi_cuda_kernels; kernel < opsi_cuda_kernels + KERNEL_COUNT;
         kernel++) {
        if (kernel->module != module || kernel->a_type != a_type || kernel->b_type != b_type)
            continue;
        if (!found || kernel->rows > found->rows)
            found = kernel;
        if (kernel->rows >= rows)
            break;
    }
    return found;
}

static CUresult allow_shared_memory(const struct gpu *gpu, CUfunction function, enum shared_use use)
{
    const struct driver *driver = &gpu->driver;
    int fixed = 0;
    CUresult result = driver->function_attribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    if (result == CUDA_SUCCESS)
        result = driver->function_configure(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            gpu->shared_per_block - fixed);
    if (result == CUDA_SUCCESS && use == MOST_SHARED)
        result = driver->function_configure(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                            CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    return result;
}

/* Asking for a function also loads it, so no failure is left for its first launch. */
static CUresult load_kernel(struct gpu *gpu, int number)
{
    const struct kernel *kernel = &opsi_cuda_kernels[number];
    const enum shared_use use = modules[kernel->module].shared_use;
    CUmodule *const module = &gpu->modules[kernel->module];
    CUresult result = *module ? CUDA_SUCCESS : gpu->driver.module_load(module, modules[kernel->module].image);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.module_function(&gpu->functions[number], *module, kernel->name);
    if (result == CUDA_SUCCESS && use != FIXED_SHARED)
        result = allow_shared_memory(gpu, gpu->functions[number], use);
    return result;
}

ops_status opsi_cuda_load_kernels(struct gpu *gpu)
{
    CUresult result = CUDA_SUCCESS;
    for (int number = 0; number < KERNEL_COUNT && result == CUDA_SUCCESS; number++)
        result = load_kernel(gpu, number);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return opsi_fail(OPS_ERR_UNAVAILABLE, "this build has no kernels for sm_%d; see --with-cuda-arch",
                         gpu->architecture);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return opsi_fail(OPS_ERR_UNAVAILABLE,
                         "this build has only PTX for sm_%d, which a driver older than its toolkit refuses; "
                         "see --with-cuda-arch",
                         gpu->architecture);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.function_attribute(&gpu->code_architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                                gpu->functions[0]);
    return checked(&gpu->driver, result, "load the kernels");
}

void opsi_cuda_unload_kernels(struct gpu *gpu)
{
    for (enum module module = 0; module < MODULE_COUNT; module++) {
        if (gpu->modules[module])
            (void)gpu->driver.module_unload(gpu->modules[module]);
    }
}

ops_status opsi_cuda_launch(const struct call *call, const struct launch *launch, const void *arguments)
{
    const struct gpu *gpu = call->gpu;
    CUlaunchAttribute attributes[2];
    unsigned count = 0;
    /* The code decides, not the GPU: kernels compiled for less than Hopper do not wait. */
    if (gpu->code_architecture >= HOPPER && !launch->in_turn)
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                  .value.programmaticStreamSerializationAllowed = 1};
    if (launch->clustered)
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {1, (unsigned)launch->block_rows, 1}};
    const CUlaunchConfig config = {
        .gridDimX = (unsigned)launch->blocks,
        .gridDimY = (unsigned)launch->block_rows,
        .gridDimZ = 1,
        .blockDimX = (unsigned)launch->threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = (unsigned)launch->shared_bytes,
        .hStream = call->stream,
        .attrs = attributes,
        .numAttrs = count,
    };
    void *parameters[] = {(void *)(uintptr_t)arguments}; /* the driver only reads them */
    CUfunction function = gpu->functions[launch->kernel - opsi_cuda_kernels];
    opsi_set_path(opsi_cuda_path_of(launch->kernel));
    return checked(&gpu->driver, gpu->driver.launch(&config, function, parameters, NULL), "launch a kernel");
}
