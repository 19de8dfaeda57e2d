/* Maps and rows have no kernels here: most of them promise the same bits on every processor. */
#define REAL_BITS 32
#define INTEGER_TABLE opsi_integer_neon
#include "cpu/simd/neon32.h"

#include "cpu/elements/evaluate.h"
#include "cpu/isa/kernels.h"
#ifdef HAVE_PRODUCT
#include "cpu/product/kernels/table.h"
#endif
#ifdef HAVE_ATTENTION
#include "cpu/attention/kernels/table.h"
#endif
#ifdef HAVE_CONV
#include "cpu/conv/kernels/table.h"
#endif

const struct kernels opsi_kernels_neon_f32 = {
    .real_size = sizeof(real),
    .lanes = LANES,
    .elements = {load, evaluate},
#ifdef HAVE_PRODUCT
    .product = &product_kernels,
#endif
#ifdef HAVE_ATTENTION
    .attention = &attention_kernels,
#endif
#ifdef HAVE_CONV
    .conv = &conv_kernels,
#endif
};
