#define REAL_BITS 32
#define BASE_TABLE opsi_kernels_neon_f32
#define PAIR_TABLE opsi_pairs_neonbf16
#include "cpu/simd/neonbf16.h"

#include "cpu/product/kernels/pairs.h"
