#define REAL_BITS 32
#define TWO_ROW_TABLE opsi_two_rows_neoni8mm
#include "cpu/simd/neoni8mm.h"

#include "cpu/product/kernels/two_rows.h"
