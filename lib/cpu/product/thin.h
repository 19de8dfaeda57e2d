/* A thin product has one row, and fewer columns than fill a vector. The loop nest would leave most lanes
 * idle, or spend its time setting out on each of a large batch. */
#ifndef OPS_CPU_PRODUCT_THIN_H
#define OPS_CPU_PRODUCT_THIN_H

#include "cpu/cpu.h"

bool opsi_is_thin(const struct cpu *cpu, const struct product *product);
void opsi_multiply_thin(const struct cpu *cpu, const struct product *product);

/* Most products are told apart at once, as a tiny one would feel the call. */
static inline bool is_thin(const struct cpu *cpu, const struct product *product)
{
    return HAS_VECTOR_SETS && product->map.shape[COLUMN] <= MOST_THIN_COLUMNS && opsi_is_thin(cpu, product);
}

#endif
