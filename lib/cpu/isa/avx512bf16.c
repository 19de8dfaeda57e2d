#define REAL_BITS 32
#define BASE_TABLE opsi_kernels_avx512_f32
#define OVERRIDE_KERNELS opsi_override_avx512bf16
#include "cpu/simd/avx512bf16.h"

#include "cpu/product/kernels/pairs.h"
