/* Refuses memory that the GPU cannot reach, since a fault would kill the context for the whole process. */
#include "config.h"

#include "cuda/gpu.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Where the allocation that holds an address ends, or 0 if this context cannot use the address as it is. */
static CUdeviceptr mapped_until(const struct gpu *gpu, const char *address)
{
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    const CUdeviceptr given = (uintptr_t)address;
    CUdeviceptr usable = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    void *answers[] = {&usable, &start, &size};
    if (gpu->driver.pointer_attributes(3, wanted, answers, given) != CUDA_SUCCESS || usable != given)
        return 0;
    return start + size;
}

/* Linux 5.14 and later can say so without a fault; on older systems the answer is no. */
static bool host_can_read(const char *address)
{
    enum { POPULATE_READ = 22 };
    const int saved = errno;
    const bool readable = madvise((char *)address - (uintptr_t)address % (uintptr_t)sysconf(_SC_PAGESIZE), 1,
                                  POPULATE_READ) == 0;
    errno = saved;
    return readable;
}

/* What a graph allocates has an address during capture, but the driver does not know it until the graph runs.
 */
static bool may_belong_to_graph(const struct call *call, const char *address)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return call->gpu->driver.stream_capturing(call->stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE && !host_can_read(address);
}

ops_status opsi_cuda_check_range(const struct call *call, const char *name, const char *first,
                                 const char *last)
{
    const struct gpu *gpu = call->gpu;
    const CUdeviceptr end = mapped_until(gpu, first);
    if (end == 0) {
        if (gpu->reaches_host || may_belong_to_graph(call, first))
            return OPS_OK;
        return opsi_fail(OPS_ERR_ARGUMENT, "%s is at %p, which GPU %d cannot reach; is it host memory?", name,
                         (const void *)first, gpu->index);
    }
    /* One view may span several allocations that were mapped side by side. */
    if ((uintptr_t)last >= end && mapped_until(gpu, last) == 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s runs %llu bytes past the end of its memory on GPU %d", name,
                         (uintptr_t)last + 1 - end, gpu->index);
    return OPS_OK;
}

ops_status opsi_cuda_check_operand(const struct call *call, const struct operand *operand, int rank,
                                   const int64_t *shape)
{
    if (!operand->data)
        return OPS_OK;
    int64_t lowest = 0;
    int64_t highest = dtype_size(operand->dtype) - 1;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t span = bytes_of(operand->dtype, (shape[axis] - 1) * operand->stride[axis]);
        *(span < 0 ? &lowest : &highest) += span;
    }
    return opsi_cuda_check_range(call, operand->name, operand->data + lowest, operand->data + highest);
}
