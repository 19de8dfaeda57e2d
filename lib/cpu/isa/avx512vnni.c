#define REAL_BITS 32
#include "cpu/simd/avx512vnni.h"

#include "cpu/product/kernels/integer.h"

const struct quantised_kernels opsi_integer_avx512vnni = INTEGER_KERNELS;
