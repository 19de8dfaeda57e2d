/* The CUDA driver, for tests that must also start where there is none. */
#ifndef OPS_TEST_CUDA_DRIVER_H
#define OPS_TEST_CUDA_DRIVER_H

#include "cuda_support.h"

#include <cuda.h>
#include <dlfcn.h>

static inline void *driver_function(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

#define DRIVER(symbol) (*(__typeof__(symbol) **)&(void *){driver_function(#symbol)})

/* One that is not the primary context. It becomes current. */
static inline CUcontext create_context(void)
{
    CUresult (*create)(CUcontext *, unsigned, CUdevice) = NULL;
    CUcontext context = NULL;
    memcpy(&create, &(void *){driver_function("cuCtxCreate_v2")}, sizeof create);
    CHECK_CUDA(create(&context, 0, 0));
    return context;
}

#endif
