/* What a handle knows about its GPU, and how to launch a kernel on it. All of it is constant once it is open.
 */
#ifndef OPS_CUDA_GPU_H
#define OPS_CUDA_GPU_H

#include "cuda/driver.h"
#include "cuda/kernels/arguments.h"
#include "cuda/kernels/catalog.h"
#include "dispatch/core/problem.h"

#include <stdlib.h>

enum module {
    MODULE_STRIDED,
    MODULE_STREAM,
    MODULE_CHANNELS,
    MODULE_BLOCKS,
    MODULE_RESIDENT,
    MODULE_QUANTISED,
    MODULE_NARROW,
    MODULE_ORDERED,
    MODULE_WIDE,
    MODULE_COUNT
};

#define PRODUCT_KERNELS(X) \
    RESIDENT_KERNELS(X) QUANTISED_KERNELS(X) NARROW_KERNELS(X) ORDERED_KERNELS(X) WIDE_KERNELS(X)
#define KERNEL_ID(name, ...) KERNEL_##name,

enum kernel {
    KERNEL_strided_f32,
    KERNEL_strided_f64,
    KERNEL_stream_short,
    KERNEL_stream_long,
    KERNEL_stream_exact,
    KERNEL_quantise_blocks,
    KERNEL_dequantise_blocks,
    KERNEL_channels_f32, /* these four are in the order of ops_dtype */
    KERNEL_channels_f64,
    KERNEL_channels_f16,
    KERNEL_channels_bf16,
    PRODUCT_KERNELS(KERNEL_ID) KERNEL_COUNT
};

struct kernel_info {
    const char *name, *path;
    enum module module;
    int32_t a_type, b_type; /* this and the rest are a product kernel's line in the catalog */
    int rows, columns, depth;
};

extern const struct kernel_info opsi_cuda_kernels[KERNEL_COUNT];

/* Architectures, as ten times the compute capability. */
enum { AMPERE = 80, HOPPER = 90 };

enum { BLOCK_LENGTH = 32 /* of quantised weights */, CACHE_LINE = 128 };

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
    CUfunction kernels[KERNEL_COUNT];
    struct cublas *cublas; /* NULL if absent or not wanted */
    bool cublas_always;
};

/* One operator call, with the GPU's context current. */
struct call {
    const struct gpu *gpu;
    CUstream stream;
    ops_workspace workspace;
};

struct launch {
    enum kernel kernel;
    int64_t blocks, block_rows; /* the grid's x and y */
    int64_t threads, shared_bytes;
};

ops_status opsi_cuda_load_kernels(struct gpu *gpu);
void opsi_cuda_unload_kernels(struct gpu *gpu);
ops_status opsi_cuda_launch(const struct call *call, const struct launch *launch, void *arguments);

enum access { READ, WRITE };

/* These fail, naming the memory, unless the GPU has this access to all of it. */
ops_status opsi_cuda_check_bytes(const struct call *call, const char *name, const void *start, size_t size,
                                 enum access access);
ops_status opsi_cuda_check_operand(const struct call *call, const struct operand *operand, int rank,
                                   const int64_t *shape, enum access access);

static inline int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

static inline int64_t round_up(int64_t count, int64_t step)
{
    return divide_up(count, step) * step;
}

static inline int64_t power_of_two_below(int64_t count)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)count - 1));
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
