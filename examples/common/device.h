/* A context with the memory that a model has on it. */
#ifndef EXAMPLES_COMMON_DEVICE_H
#define EXAMPLES_COMMON_DEVICE_H

#include "common/checkpoint.h"
#include "common/huge_pages.h"

/* The last two arguments of ops_dense, ops_reshape and the functions here. */
#define SIZES(...)                                                             \
    (int)(sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t)), (const int64_t[]) \
    {                                                                          \
        __VA_ARGS__                                                            \
    }

struct device {
    ops_context ctx;
    struct arena arena;
    void **buffers; /* freed when it is closed */
    size_t buffer_count;
};

void device_open(struct device *device);
void device_close(struct device *device);
/* Dense, and not initialised. */
ops_tensor device_tensor(struct device *device, ops_dtype dtype, int rank, const int64_t *shape);
/* A copy of a checkpoint's tensor. The flags are ops_file_load's. */
ops_tensor device_load(struct device *device, struct checkpoint *checkpoint, const char *name, unsigned flags,
                       int rank, const int64_t *shape);
/* The same in another type, and not packed. */
ops_tensor device_convert(struct device *device, struct checkpoint *checkpoint, const char *name,
                          ops_dtype dtype, int rank, const int64_t *shape);

#endif
