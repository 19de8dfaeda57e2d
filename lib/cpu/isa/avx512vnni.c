#define REAL_BITS 32
#define INTEGER_TABLE opsi_integer_avx512vnni
#include "cpu/simd/avx512vnni.h"

#include "cpu/product/kernels/integer.h"
