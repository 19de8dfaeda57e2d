#define REAL_BITS 32
#define BASE_TABLE opsi_kernels_avx512_f32
#define PAIR_TABLE opsi_pairs_avx512bf16
#include "cpu/simd/avx512bf16.h"

#include "cpu/product/kernels/pairs.h"
