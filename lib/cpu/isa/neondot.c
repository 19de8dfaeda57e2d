#define REAL_BITS 32
#define INTEGER_TABLE opsi_integer_neondot
#include "cpu/simd/neondot.h"

#include "cpu/product/kernels/integer.h"
