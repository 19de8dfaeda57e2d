#define REAL_BITS 64
#define KERNEL_TABLE opsi_kernels_generic_f64
#include "cpu/simd/generic.h"

#include "cpu/isa/table.h"
