#define REAL_BITS 32
#define KERNEL_TABLE opsi_kernels_generic_f32
#include "cpu/simd/generic.h"

#include "cpu/isa/table.h"
