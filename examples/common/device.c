/* Owns a context and device memory. */
#include "common/device.h"

#include "common/program.h"

#include <stdlib.h>

void device_open(struct device *device)
{
    *device = (struct device){0};
    must(ops_open(&device->ctx,
                  &(ops_config){.user = &device->arena, .alloc = arena_alloc, .release = arena_release}));
}

void device_close(struct device *device)
{
    while (device->buffer_count > 0)
        ops_free(device->ctx.handle, device->buffers[--device->buffer_count]);
    free(device->buffers);
    ops_close(&device->ctx);
    arena_close(&device->arena);
}

static void **next_buffer(struct device *device)
{
    device->buffers = resized(device->buffers, device->buffer_count + 1, sizeof *device->buffers);
    return &device->buffers[device->buffer_count++];
}

ops_tensor device_tensor(struct device *device, ops_dtype dtype, int rank, const int64_t *shape)
{
    size_t size = ops_bytes(dtype, 1);
    for (int axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(size, shape[axis], &size))
            fail("the model needs more memory than there can be");
    void **const memory = next_buffer(device);
    must(ops_alloc(device->ctx.handle, memory, size));
    return ops_dense(*memory, dtype, rank, shape);
}

ops_tensor device_load(struct device *device, struct checkpoint *checkpoint, const char *name, unsigned flags,
                       int rank, const int64_t *shape)
{
    ops_tensor tensor = checkpoint_view(checkpoint, name, rank, shape);
    must(ops_file_load(&device->ctx, &tensor, next_buffer(device), checkpoint->file, name, flags));
    return tensor;
}

ops_tensor device_convert(struct device *device, struct checkpoint *checkpoint, const char *name,
                          ops_dtype dtype, int rank, const int64_t *shape)
{
    ops_tensor stored = checkpoint_view(checkpoint, name, rank, shape);
    ops_tensor converted = device_tensor(device, dtype, stored.rank, stored.shape);
    void *memory;
    must(ops_file_load(&device->ctx, &stored, &memory, checkpoint->file, name, 0));
    must(ops_copy(&device->ctx, converted, stored));
    must(ops_sync(&device->ctx));
    ops_free(device->ctx.handle, memory);
    converted.flags |= OPS_CONSTANT;
    return converted;
}
