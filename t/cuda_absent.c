/* A CUDA build on a machine that lacks the driver or cuBLAS. This program's dlopen stands in for libc's. */
#include "config.h"

#include "cuda_support.h"

#include <dlfcn.h>
#include <unistd.h>

static const char *swapped, *substitute;
static int attempts;

void *dlopen(const char *file, int mode)
{
    void *(*libc_dlopen)(const char *, int);
    *(void **)&libc_dlopen = dlsym(RTLD_NEXT, "dlopen");
    const bool swap = swapped && file && strstr(file, swapped);
    attempts += swap;
    return libc_dlopen(swap ? substitute : file, mode);
}

static void swap_library(const char *name, const char *path)
{
    swapped = name;
    substitute = path;
    attempts = 0;
}

/* The handle says why, and still multiplies. */
static void check_fallback(ops_config config, ops_device device, const char *reason, const char *path)
{
    struct target own = {.config = config};
    if (!CHECK_OK(ops_open(&own.ctx, &config)))
        return;
    own.config.device = ops_handle_device(own.ctx.handle);
    CHECK(own.config.device == (int32_t)device);
    if (!strstr(ops_handle_describe(own.ctx.handle), reason))
        FAIL("\"%s\" does not say \"%s\"", ops_handle_describe(own.ctx.handle), reason);

    enum { SIZE = 256 };
    static float values[SIZE * SIZE];
    for (int i = 0; i < SIZE * SIZE; i++)
        values[i] = 2;
    const ops_tensor a = device_matrix(&own, OPS_F32, SIZE, SIZE),
                     out = device_matrix(&own, OPS_F32, SIZE, SIZE);
    CHECK_OK(ops_upload(&own.ctx, a.data, values, sizeof values));
    CHECK_OK(ops_linear(&own.ctx, out, a, a, ops_none(), 0));
    CHECK_PATH(path);
    CHECK_OK(ops_download(&own.ctx, values, out.data, sizeof values));
    CHECK(values[0] == 4 * SIZE && values[SIZE * SIZE - 1] == 4 * SIZE);
    ops_free(own.ctx.handle, a.data);
    ops_free(own.ctx.handle, out.data);
    ops_close(&own.ctx);
}

static void check_without_gpu(const char *reason)
{
    ops_handle *handle = NULL;
    check_fallback((ops_config){.vendor = OPS_VENDOR_NEVER}, OPS_DEVICE_CPU, reason, "cpu/");
    CHECK_ERROR(ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CUDA}), OPS_ERR_UNAVAILABLE,
                reason);
}

static void without_a_driver_the_cpu_runs(void)
{
    swap_library("libcuda.so", "/absent/libcuda.so.1");
    check_without_gpu("libcuda.so.1: cannot open");
    swap_library("libcuda.so", "libm.so.6");
    check_without_gpu("it has no cuInit");
    swap_library(NULL, NULL);
}

static void without_cublas_own_kernels_run(void)
{
    FOR_EACH_TARGET(t) {
        ops_handle *handle = NULL;
        swap_library("libcublasLt.so", "/absent/libcublasLt.so");
        check_fallback((ops_config){.vendor = OPS_VENDOR_NEVER}, OPS_DEVICE_CUDA, "not asked for", "cuda/");
        CHECK(attempts == 0);
        check_fallback((ops_config){0}, OPS_DEVICE_CUDA, "no cuBLAS (/absent/libcublasLt.so", "cuda/");
        CHECK_ERROR(
            ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_ALWAYS}),
            OPS_ERR_UNAVAILABLE, "libcublasLt.so");
        swap_library(NULL, NULL);
    }
}

static void with_the_stub_driver_the_cpu_runs(void)
{
    if (access(STUB_DRIVER, R_OK) != 0) {
        skip_test("this toolkit has no stub driver");
        return;
    }
    swap_library("libcuda.so", STUB_DRIVER);
    check_without_gpu("the toolkit's stub");
}

int main(void)
{
    unsetenv("OPS_DEVICE");
    unsetenv("OPS_VENDOR");
    select_targets("cuda own");
    RUN(without_a_driver_the_cpu_runs);
    RUN_ON_TARGETS(without_cublas_own_kernels_run);
    RUN(with_the_stub_driver_the_cpu_runs); /* last, since the stub stays loaded under the driver's name */
    return finish_tests();
}
