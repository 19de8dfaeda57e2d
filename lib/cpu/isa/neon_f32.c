#define REAL_BITS 32
#define KERNEL_TABLE opsi_kernels_neon_f32
#define INTEGER_TABLE opsi_integer_neon
#include "cpu/simd/neon.h"

#include "cpu/isa/table.h"
