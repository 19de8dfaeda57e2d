/* Attention on the CPU. */
#ifndef OPS_CPU_ATTENTION_SOLVER_H
#define OPS_CPU_ATTENTION_SOLVER_H

#include "dispatch/core/backend.h"

extern const struct solver opsi_cpu_attention_solver;

#endif
