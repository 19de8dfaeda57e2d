/* The CUDA driver, opened at run time. */
#ifndef OPS_CUDA_RUNTIME_DRIVER_H
#define OPS_CUDA_RUNTIME_DRIVER_H

#include "dispatch/core/report.h"

#include <cuda.h>

/* X(member, symbol). A symbol's suffix fixes its signature, whatever a later toolkit calls the default. */
#define DRIVER_FUNCTIONS(X)                           \
    X(init, cuInit)                                   \
    X(error_string, cuGetErrorString)                 \
    X(device_count, cuDeviceGetCount)                 \
    X(device_get, cuDeviceGet)                        \
    X(device_name, cuDeviceGetName)                   \
    X(device_attribute, cuDeviceGetAttribute)         \
    X(context_retain, cuDevicePrimaryCtxRetain)       \
    X(context_release, cuDevicePrimaryCtxRelease_v2)  \
    X(context_current, cuCtxGetCurrent)               \
    X(context_push, cuCtxPushCurrent_v2)              \
    X(context_pop, cuCtxPopCurrent_v2)                \
    X(module_load, cuModuleLoadData)                  \
    X(module_unload, cuModuleUnload)                  \
    X(module_function, cuModuleGetFunction)           \
    X(function_attribute, cuFuncGetAttribute)         \
    X(function_configure, cuFuncSetAttribute)         \
    X(launch, cuLaunchKernelEx)                       \
    X(allocate, cuMemAlloc_v2)                        \
    X(release, cuMemFree_v2)                          \
    X(pointer_attributes, cuPointerGetAttributes)     \
    X(upload, cuMemcpyHtoDAsync_v2)                   \
    X(download, cuMemcpyDtoHAsync_v2)                 \
    X(stream_create, cuStreamCreate)                  \
    X(stream_destroy, cuStreamDestroy_v2)             \
    X(stream_context, cuStreamGetCtx)                 \
    X(stream_capturing, cuStreamIsCapturing)          \
    X(stream_synchronize, cuStreamSynchronize)        \
    X(capture_begin, cuStreamBeginCapture_v2)         \
    X(capture_end, cuStreamEndCapture)                \
    X(graph_instantiate, cuGraphInstantiateWithFlags) \
    X(graph_destroy, cuGraphDestroy)                  \
    X(graph_upload, cuGraphUpload)                    \
    X(graph_launch, cuGraphLaunch)                    \
    X(executable_destroy, cuGraphExecDestroy)

#define FUNCTION_POINTER(member, symbol) __typeof__(symbol) *(member);

struct driver {
    DRIVER_FUNCTIONS(FUNCTION_POINTER)
};

/* A function's name, and where in a table its address goes. */
struct symbol {
    const char *name;
    size_t offset;
};

/* Opens a library and fills the table. The last symbol has no name. */
ops_status opsi_cuda_bind(void *table, const char *library_name, const struct symbol *symbols);

/* Loads and initialises the driver. Any failure is OPS_ERR_UNAVAILABLE. */
ops_status opsi_cuda_driver_open(struct driver *driver);

/* Fails with "cannot <action>" and the driver's reason. */
ops_status opsi_cuda_driver_fail(const struct driver *driver, CUresult result, const char *action);

static inline ops_status checked(const struct driver *driver, CUresult result, const char *action)
{
    return result == CUDA_SUCCESS ? OPS_OK : opsi_cuda_driver_fail(driver, result, action);
}

#endif
