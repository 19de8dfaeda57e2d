/* Convolution and pooling on the CPU. */
#ifndef OPS_CPU_CONV_SOLVER_H
#define OPS_CPU_CONV_SOLVER_H

#include "dispatch/core/backend.h"

extern const struct solver opsi_cpu_conv_solver;

#endif
