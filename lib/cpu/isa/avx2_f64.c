#define REAL_BITS 64
#define KERNEL_TABLE opsi_kernels_avx2_f64
#include "cpu/simd/avx2.h"

#include "cpu/isa/table.h"
