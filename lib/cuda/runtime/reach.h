/* These fail, naming the memory, unless the GPU has the access to all of it. */
#ifndef OPS_CUDA_RUNTIME_REACH_H
#define OPS_CUDA_RUNTIME_REACH_H

#include "cuda/runtime/gpu.h"

enum access { READ, WRITE };

ops_status opsi_cuda_check_bytes(const struct call *call, const char *name, const void *start, size_t size,
                                 enum access access);
ops_status opsi_cuda_check_operand(const struct call *call, const struct operand *operand, int rank,
                                   const int64_t *shape, enum access access);
ops_status opsi_cuda_check_map(const struct call *call, const struct map *map);

#endif
