#define REAL_BITS 32
#include "cpu/simd/neondot.h"

#include "cpu/product/kernels/integer.h"

const struct quantised_kernels opsi_integer_neondot = INTEGER_KERNELS;
