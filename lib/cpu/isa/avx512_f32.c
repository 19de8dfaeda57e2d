#define REAL_BITS 32
#define KERNEL_TABLE opsi_kernels_avx512_f32
#define INTEGER_TABLE opsi_integer_avx512
#include "cpu/simd/avx512.h"

#include "cpu/isa/table.h"
