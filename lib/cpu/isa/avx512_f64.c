#define REAL_BITS 64
#define KERNEL_TABLE opsi_kernels_avx512_f64
#include "cpu/simd/avx512.h"

#include "cpu/isa/table.h"
