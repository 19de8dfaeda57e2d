#define REAL_BITS 32
#define INTEGER_TABLE opsi_integer_avxvnni
#include "cpu/simd/avxvnni.h"

#include "cpu/product/kernels/integer.h"
