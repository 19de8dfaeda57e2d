#define REAL_BITS 32
#define MATRIX_TABLE opsi_matrix_amx
#include "cpu/simd/amx.h"

#include "cpu/product/kernels/matrix.h"
