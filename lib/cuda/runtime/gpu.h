/* What a handle knows about its GPU. All of it is constant once the handle is open. */
#ifndef OPS_CUDA_RUNTIME_GPU_H
#define OPS_CUDA_RUNTIME_GPU_H

#include "cuda/device/catalog.h"
#include "cuda/runtime/driver.h"
#include "dispatch/core/backend.h"

#define MODULE_NUMBER(module, ...) MODULE_##module,
#define KERNEL_NUMBER(module, name, ...) KERNEL_##name,
enum module { EACH_MODULE(MODULE_NUMBER) MODULE_COUNT };
enum { EACH_KERNEL(KERNEL_NUMBER, KERNEL_NUMBER) KERNEL_COUNT };

/* Architectures, as ten times the compute capability. */
enum { AMPERE = 80, HOPPER = 90 };

enum { CACHE_LINE = 128 };

struct gpu {
    struct driver driver;
    CUdevice device;
    CUcontext context;
    int index;
    int architecture;
    int code_architecture; /* what the loaded kernels were compiled for, which may be older */
    int multiprocessors;
    int shared_per_multiprocessor, shared_per_block, shared_reserved; /* bytes; the last is taken per block */
    int reaches_host;                                                 /* it can use any host memory */
    CUmodule modules[MODULE_COUNT];
    CUfunction functions[KERNEL_COUNT];
    struct cublas *cublas; /* NULL if absent or not wanted */
    bool cublas_always;
};

/* A caller's ops_context, in this backend's terms. */
struct call {
    const struct gpu *gpu;
    CUstream stream;
    ops_workspace workspace;
};

static inline struct call call_of(const ops_context *ctx)
{
    return (struct call){ctx->handle->state, ctx->stream.native, ctx->workspace};
}

#endif
