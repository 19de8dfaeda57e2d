#define REAL_BITS 32
#define KERNEL_TABLE opsi_kernels_avx2_f32
#include "cpu/simd/avx2.h"

#include "cpu/isa/table.h"
