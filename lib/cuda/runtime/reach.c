/* Refuses memory that the GPU cannot reach, since a fault would kill the context for the whole process.
 *
 * A view is in reach if all that it spans is. But it may also step over a gap, between two allocations or in
 * a reserved range, so a view that spans one is halved until its parts do not. */
#include "config.h"

#include "cuda/runtime/reach.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct extent {
    uintptr_t origin; /* of element [0, ..., 0] */
    int64_t element_bytes;
    int rank;
    int64_t shape[OPS_MAX_RANK], step[OPS_MAX_RANK]; /* steps are in bytes, and not negative */
};

/* What the driver knows of an address. */
struct mapping {
    uintptr_t end; /* of what is both allocated and mapped; 0 if this context cannot use the address */
    enum access access;
};

static struct mapping mapping_at(const struct gpu *gpu, uintptr_t address)
{
    /* The range is an allocation, or a whole reservation. One mapping may hold several small allocations. */
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,    CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,  CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    CUdeviceptr usable = 0, range = 0, mapped = 0;
    size_t range_size = 0, mapped_size = 0;
    uint64_t flags = 0;
    void *answers[] = {&usable, &flags, &range, &range_size, &mapped, &mapped_size};
    if (gpu->driver.pointer_attributes(6, wanted, answers, address) != CUDA_SUCCESS || usable != address ||
        flags == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE)
        return (struct mapping){0};
    const uintptr_t range_end = range + range_size, mapped_end = mapped + mapped_size;
    return (struct mapping){mapped_end > address && mapped_end < range_end ? mapped_end : range_end,
                            flags == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ ? READ : WRITE};
}

/* Linux 5.14 and later can say so without a fault; on older systems the answer is no. */
static bool host_can(enum access access, uintptr_t address)
{
    enum { POPULATE_READ = 22, POPULATE_WRITE = 23 };
    const int saved = errno;
    const bool can = madvise((void *)(address - address % (uintptr_t)sysconf(_SC_PAGESIZE)), 1,
                             access == READ ? POPULATE_READ : POPULATE_WRITE) == 0;
    errno = saved;
    return can;
}

/* Whether memory that the driver does not know is usable all the same. */
static bool usable_unknown(const struct call *call, enum access access, uintptr_t first, uintptr_t last)
{
    /* Such a GPU reaches what the host does. Asking about every page would take longer than the kernel. */
    if (call->gpu->reaches_host &&
        ((host_can(access, first) && host_can(access, last)) || !host_can(READ, (uintptr_t)call)))
        return true;
    /* What a graph allocates has an address during capture, but is not known until the graph runs. */
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return call->gpu->driver.stream_capturing(call->stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE && !host_can(READ, first);
}

static uintptr_t last_byte(const struct extent *extent)
{
    int64_t bytes = extent->element_bytes;
    for (int axis = 0; axis < extent->rank; axis++)
        bytes += (extent->shape[axis] - 1) * extent->step[axis];
    return extent->origin + (uintptr_t)bytes - 1;
}

/* The first address from the extent's origin on that lacks the access, if it is within the extent's span. */
static uintptr_t find_gap(const struct gpu *gpu, const struct extent *extent, enum access access)
{
    const uintptr_t last = last_byte(extent);
    for (uintptr_t address = extent->origin; address <= last;) {
        const struct mapping mapping = mapping_at(gpu, address);
        if (mapping.end <= address || mapping.access < access)
            return address;
        address = mapping.end;
    }
    return 0;
}

/* An address in one of the extent's elements that lacks the access, or 0. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the extent */
static uintptr_t find_fault(const struct gpu *gpu, const struct extent *extent, enum access access)
{
    const uintptr_t gap = find_gap(gpu, extent, access);
    if (gap < extent->origin + (uintptr_t)extent->element_bytes)
        return gap;
    int outermost = 0;
    for (int axis = 0; axis < extent->rank; axis++)
        if (extent->shape[axis] > 1 &&
            (extent->shape[outermost] == 1 || extent->step[axis] > extent->step[outermost]))
            outermost = axis;
    struct extent half = *extent;
    half.shape[outermost] /= 2;
    const uintptr_t fault = find_fault(gpu, &half, access);
    half.origin += (uintptr_t)(half.shape[outermost] * half.step[outermost]);
    half.shape[outermost] = extent->shape[outermost] - half.shape[outermost];
    return fault != 0 ? fault : find_fault(gpu, &half, access);
}

static ops_status check_extent(const struct call *call, const char *name, const struct extent *extent,
                               enum access access)
{
    const struct gpu *gpu = call->gpu;
    const uintptr_t fault = find_fault(gpu, extent, access);
    if (fault == 0)
        return OPS_OK;
    if (mapping_at(gpu, fault).end != 0)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s would be written at %p, which GPU %d may only read", name,
                         (void *)fault, gpu->index);
    if (fault != extent->origin)
        return opsi_fail(OPS_ERR_ARGUMENT, "%s runs past the end of its memory on GPU %d: %p is not mapped",
                         name, gpu->index, (void *)fault);
    if (usable_unknown(call, access, fault, last_byte(extent)))
        return OPS_OK;
    return opsi_fail(
        OPS_ERR_ARGUMENT, "%s is at %p, which GPU %d cannot reach; %s", name, (void *)fault, gpu->index,
        gpu->reaches_host ? "is it freed, read-only, too short or another GPU's?" : "is it host memory?");
}

ops_status opsi_cuda_check_bytes(const struct call *call, const char *name, const void *start, size_t size,
                                 enum access access)
{
    const struct extent extent = {.origin = (uintptr_t)start, .element_bytes = (int64_t)size};
    return check_extent(call, name, &extent, access);
}

ops_status opsi_cuda_check_operand(const struct call *call, const struct operand *operand, int rank,
                                   const int64_t *shape, enum access access)
{
    if (!operand->data)
        return OPS_OK;
    struct extent extent = {(uintptr_t)operand->data, dtype_size(operand->dtype), rank, {0}, {0}};
    for (int axis = 0; axis < rank; axis++) {
        const bool along_blocks = has_blocks(operand->dtype) && operand->stride[axis] == 1;
        const int64_t step =
            along_blocks ? extent.element_bytes : bytes_of(operand->dtype, operand->stride[axis]);
        extent.shape[axis] = step == 0      ? 1
                             : along_blocks ? blocks_of(operand->dtype, shape[axis])
                                            : shape[axis];
        extent.step[axis] = llabs(step);
        extent.origin += step < 0 ? (uintptr_t)((extent.shape[axis] - 1) * step) : 0;
    }
    return check_extent(call, operand->name, &extent, access);
}

ops_status opsi_cuda_check_map(const struct call *call, const struct map *map)
{
    for (int i = 0; i < map->count; i++)
        TRY(opsi_cuda_check_operand(call, &map->in[i], map->rank, map->shape, READ));
    return opsi_cuda_check_operand(call, &map->out, map->rank, map->shape, WRITE);
}
