#define REAL_BITS 64
#define KERNEL_TABLE opsi_kernels_neon_f64
#include "cpu/simd/neon.h"

#include "cpu/isa/table.h"
