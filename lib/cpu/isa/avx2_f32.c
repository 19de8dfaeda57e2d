#define REAL_BITS 32
#define KERNEL_TABLE opsi_kernels_avx2_f32
#define INTEGER_TABLE opsi_integer_avx2
#include "cpu/simd/avx2.h"

#include "cpu/isa/table.h"
