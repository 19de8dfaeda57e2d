/* Maps on the CPU. */
#ifndef OPS_CPU_MAP_SOLVER_H
#define OPS_CPU_MAP_SOLVER_H

#include "cpu/cpu.h"

extern const struct solver opsi_cpu_map_solver;

/* Plans and runs a map that is one pass of another problem. */
void opsi_cpu_map(const struct cpu *cpu, struct map *map);

#endif
