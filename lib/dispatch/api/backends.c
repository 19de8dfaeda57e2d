/* The one file that names the backends. */
#include "config.h"

#include "dispatch/api/backends.h"

#include <stdio.h>

extern const struct backend opsi_cpu_backend, opsi_cuda_backend, opsi_reference_backend;

static ops_status open_as(ops_handle *handle, const struct backend *backend)
{
    *handle = (ops_handle){.backend = backend, .settings = handle->settings};
    return backend->open(handle);
}

static ops_status open_cuda(ops_handle *handle)
{
#ifdef HAVE_CUDA
    return open_as(handle, &opsi_cuda_backend);
#else
    (void)handle;
    return opsi_fail(OPS_ERR_UNAVAILABLE, "this libops was built without CUDA");
#endif
}

static ops_status open_reference(ops_handle *handle)
{
#ifdef WITHOUT_DOUBLE
    (void)handle;
    return opsi_fail(OPS_ERR_UNAVAILABLE,
                     "the reference computes in double, which this libops was built without");
#else
    return open_as(handle, &opsi_reference_backend);
#endif
}

static ops_status open_best(ops_handle *handle)
{
    if (open_cuda(handle) == OPS_OK)
        return OPS_OK;
    char reason[MESSAGE_SIZE];
    snprintf(reason, sizeof reason, "%s", ops_last_error());
    TRY(open_as(handle, &opsi_cpu_backend));
    opsi_describe(handle, "; not the GPU: %s", reason);
    return OPS_OK;
}

ops_status opsi_backend_open(ops_handle *handle)
{
    switch (handle->settings.device) {
    case OPS_DEVICE_CUDA: return open_cuda(handle);
    case OPS_DEVICE_REFERENCE: return open_reference(handle);
    case OPS_DEVICE_CPU:
        TRY(open_as(handle, &opsi_cpu_backend));
        opsi_describe(handle, "; not the GPU: the CPU was asked for");
        return OPS_OK;
    default: return open_best(handle);
    }
}
