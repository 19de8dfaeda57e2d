/* Rows on the CPU. */
#ifndef OPS_CPU_ROWS_SOLVER_H
#define OPS_CPU_ROWS_SOLVER_H

#include "dispatch/core/backend.h"

extern const struct solver opsi_cpu_rows_solver;

#endif
