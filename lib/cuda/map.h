/* Maps on the GPU. */
#ifndef OPS_CUDA_MAP_H
#define OPS_CUDA_MAP_H

#include "cuda/gpu.h"

ops_status opsi_cuda_map(const struct call *call, const struct map *map);

/* to is contiguous along the inner axis. Without from, it is filled with zeros. */
ops_status opsi_cuda_copy_matrix(const struct call *call, const struct operand *to,
                                 const struct operand *from, const int64_t shape[2], int inner);

/* Ends a product whose alpha * (a b) is in sums. */
ops_status opsi_cuda_second_pass(const struct call *call, const struct product *product,
                                 const struct operand *sums);

/* Runs the map if it is a shift, scale and offset per channel on whole chunks, and says whether it did. */
ops_status opsi_cuda_try_channels(const struct call *call, const struct map *map, bool *done);

#endif
