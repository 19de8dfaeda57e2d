/* Loads the embedded kernels and launches them. */
#include "cuda/gpu.h"

/* The build makes these from the files of the same names in kernels/. */
extern const unsigned char opsi_cuda_strided_image[], opsi_cuda_stream_image[], opsi_cuda_channels_image[],
    opsi_cuda_blocks_image[], opsi_cuda_resident_image[], opsi_cuda_quantised_image[],
    opsi_cuda_narrow_image[], opsi_cuda_ordered_image[], opsi_cuda_wide_image[];

static const struct {
    const unsigned char *image;
    bool sized_at_launch; /* its kernels' shared memory is */
} modules[MODULE_COUNT] = {
    [MODULE_STRIDED] = {opsi_cuda_strided_image, false},
    [MODULE_STREAM] = {opsi_cuda_stream_image, true},
    [MODULE_CHANNELS] = {opsi_cuda_channels_image, false},
    [MODULE_BLOCKS] = {opsi_cuda_blocks_image, false},
    [MODULE_RESIDENT] = {opsi_cuda_resident_image, false},
    [MODULE_QUANTISED] = {opsi_cuda_quantised_image, true},
    [MODULE_NARROW] = {opsi_cuda_narrow_image, true},
    [MODULE_ORDERED] = {opsi_cuda_ordered_image, true},
    [MODULE_WIDE] = {opsi_cuda_wide_image, true},
};

#define MAP(name, module) [KERNEL_##name] = {#name, "cuda/" #name, module, 0, 0, 0, 0, 0}
#define PRODUCT(module, name, engine, a, b, rows, columns, depth) \
    [KERNEL_##name] = {#name, "cuda/" #name, module, OPS_##a, OPS_##b, rows, columns, depth},
#define RESIDENT(...) PRODUCT(MODULE_RESIDENT, __VA_ARGS__)
#define QUANTISED(...) PRODUCT(MODULE_QUANTISED, __VA_ARGS__)
#define NARROW(...) PRODUCT(MODULE_NARROW, __VA_ARGS__)
#define ORDERED(...) PRODUCT(MODULE_ORDERED, __VA_ARGS__)
#define WIDE(...) PRODUCT(MODULE_WIDE, __VA_ARGS__)

/* clang-format off */
const struct kernel_info opsi_cuda_kernels[KERNEL_COUNT] = {
    MAP(strided_f32, MODULE_STRIDED), MAP(strided_f64, MODULE_STRIDED),
    MAP(stream_short, MODULE_STREAM), MAP(stream_long, MODULE_STREAM), MAP(stream_exact, MODULE_STREAM),
    MAP(quantise_blocks, MODULE_BLOCKS), MAP(dequantise_blocks, MODULE_BLOCKS),
    MAP(channels_f32, MODULE_CHANNELS), MAP(channels_f64, MODULE_CHANNELS),
    MAP(channels_f16, MODULE_CHANNELS), MAP(channels_bf16, MODULE_CHANNELS),
    RESIDENT_KERNELS(RESIDENT) QUANTISED_KERNELS(QUANTISED) NARROW_KERNELS(NARROW) ORDERED_KERNELS(ORDERED)
    WIDE_KERNELS(WIDE)
};
/* clang-format on */

/* Asking for a function also loads it, so no failure is left for its first launch. */
static CUresult load_kernel(struct gpu *gpu, enum kernel kernel)
{
    const struct driver *driver = &gpu->driver;
    const struct kernel_info *info = &opsi_cuda_kernels[kernel];
    CUresult result = CUDA_SUCCESS;
    if (!gpu->modules[info->module])
        result = driver->module_load(&gpu->modules[info->module], modules[info->module].image);
    if (result == CUDA_SUCCESS)
        result = driver->module_function(&gpu->kernels[kernel], gpu->modules[info->module], info->name);
    if (result != CUDA_SUCCESS || !modules[info->module].sized_at_launch)
        return result;

    int fixed = 0;
    result = driver->function_attribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, gpu->kernels[kernel]);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver->function_configure(gpu->kernels[kernel], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        gpu->shared_per_block - fixed);
    /* The quantised kernels want what is left over as cache. */
    if (result != CUDA_SUCCESS || info->module == MODULE_QUANTISED)
        return result;
    return driver->function_configure(gpu->kernels[kernel],
                                      CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                      CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
}

ops_status opsi_cuda_load_kernels(struct gpu *gpu)
{
    CUresult result = CUDA_SUCCESS;
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT && result == CUDA_SUCCESS; kernel++)
        result = load_kernel(gpu, kernel);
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
                                                gpu->kernels[0]);
    return checked(&gpu->driver, result, "load the kernels");
}

void opsi_cuda_unload_kernels(struct gpu *gpu)
{
    for (enum module module = 0; module < MODULE_COUNT; module++) {
        if (gpu->modules[module])
            (void)gpu->driver.module_unload(gpu->modules[module]);
    }
}

ops_status opsi_cuda_launch(const struct call *call, const struct launch *launch, void *arguments)
{
    const struct gpu *gpu = call->gpu;
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {
        .gridDimX = (unsigned)launch->blocks,
        .gridDimY = (unsigned)launch->block_rows,
        .gridDimZ = 1,
        .blockDimX = (unsigned)launch->threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = (unsigned)launch->shared_bytes,
        .hStream = call->stream,
        .attrs = &overlap,
        /* The code decides, not the GPU: kernels compiled for less than Hopper do not wait. */
        .numAttrs = gpu->code_architecture >= HOPPER,
    };
    opsi_set_path(opsi_cuda_kernels[launch->kernel].path);
    return checked(&gpu->driver, gpu->driver.launch(&config, gpu->kernels[launch->kernel], &arguments, NULL),
                   "launch a kernel");
}
