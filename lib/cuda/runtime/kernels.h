/* The table of kernels, and their launch. */
#ifndef OPS_CUDA_RUNTIME_KERNELS_H
#define OPS_CUDA_RUNTIME_KERNELS_H

#include "cuda/device/arguments.h"
#include "cuda/runtime/gpu.h"

/* A line of the catalog. A map kernel's type is a_type and b_type, and it has no tile. */
struct kernel {
    const char *name, *usual_path;
    enum module module;
    int32_t a_type, b_type;
    int rows, columns, depth;
};

extern const struct kernel opsi_cuda_kernels[KERNEL_COUNT];

#define KERNEL_NAMED(name) (&opsi_cuda_kernels[KERNEL_##name])

/* What ops_last_path calls it. */
const char *opsi_cuda_path_of(const struct kernel *kernel);

/* Among a module's kernels for these types, the first with enough rows, or else the tallest. NULL if it has
 * none. */
const struct kernel *opsi_cuda_find_kernel(enum module module, int32_t a_type, int32_t b_type, int64_t rows);

struct launch {
    const struct kernel *kernel;
    int64_t blocks, block_rows; /* the grid's x and y */
    int64_t threads, shared_bytes;
    /* Not started early. That would put its blocks wherever there is room, and so two on some multiprocessors
     * while others have none. */
    bool in_turn;
    bool clustered; /* the blocks along y are one cluster, of at most most_in_cluster */
};

/* Blocks that can run together, and reach each other's shared memory. */
static inline int most_in_cluster(const struct gpu *gpu)
{
    return gpu->code_architecture >= HOPPER ? MOST_IN_CLUSTER : 1;
}

ops_status opsi_cuda_load_kernels(struct gpu *gpu);
void opsi_cuda_unload_kernels(struct gpu *gpu);
ops_status opsi_cuda_launch(const struct call *call, const struct launch *launch, const void *arguments);

#endif
