/* Convolution and pooling on the GPU. */
#ifndef OPS_CUDA_CONV_SOLVER_H
#define OPS_CUDA_CONV_SOLVER_H

#include "cuda/runtime/gpu.h"

extern const struct solver opsi_cuda_conv_solver;

#endif
