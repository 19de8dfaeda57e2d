/* A sweep is a map in the kernels' terms, or a piece of one. */
#ifndef OPS_CUDA_MAP_SWEEP_H
#define OPS_CUDA_MAP_SWEEP_H

#include "cuda/map/arguments.h"
#include "cuda/runtime/kernels.h"

struct sweep {
    int rank;
    int64_t shape[OPS_MAX_RANK];
    bool is_f64, needs_libm, exact;
    struct map_arguments arguments;
};

/* Picks the kernel, and completes the arguments for it. No kernel means that it takes several launches. */
struct launch opsi_cuda_plan_sweep(const struct gpu *gpu, struct sweep *sweep);

ops_status opsi_cuda_run_sweep(const struct call *call, const struct sweep *sweep,
                               const struct launch *launch);

#endif
