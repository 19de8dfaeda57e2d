/* Compiles the kernels of every family that is built, into one table.
 *
 * Parameters: a vocabulary; KERNEL_TABLE, the table's name; and for f32 with vectors, INTEGER_TABLE. */
#include "cpu/isa/kernels.h"

/* Networks do not run in f64, so there the families past products are not worth their size in every set. */
#if REAL_BITS == 32 || defined(SCALAR)
#define HAS_EVERY_FAMILY 1
#else
#define HAS_EVERY_FAMILY 0
#endif

#include "cpu/elements/evaluate.h"
#if defined(HAVE_MAP) && !defined(SCALAR)
#include "cpu/map/kernels/affine.h"
#if REAL_BITS == 32
#include "cpu/map/kernels/encode.h"
#endif
#endif
#ifdef HAVE_PRODUCT
#include "cpu/product/kernels/table.h"
#ifdef HAS_NARROW_VECTORS
#include "cpu/product/kernels/thin.h"
#endif
#endif
#if defined(HAVE_ROWS) && HAS_EVERY_FAMILY
#include "cpu/rows/kernels/table.h"
#endif
#if defined(HAVE_ATTENTION) && HAS_EVERY_FAMILY
#include "cpu/attention/kernels/table.h"
#endif
#if defined(HAVE_CONV) && HAS_EVERY_FAMILY
#include "cpu/conv/kernels/table.h"
#endif

const struct kernels KERNEL_TABLE = {
    .real_size = sizeof(real),
    .lanes = LANES,
    .elements = {load, evaluate},
#if defined(HAVE_MAP) && !defined(SCALAR)
    .map.affine = evaluate_affine,
#if REAL_BITS == 32
    .map.encode_q8_0 = IS_BUILT(OPS_Q8_0) ? encode_q8_0 : NULL,
#endif
#endif
#ifdef HAVE_PRODUCT
    .product = &product_kernels,
#ifdef HAS_NARROW_VECTORS
    .thin = thin,
#endif
#endif
#if defined(HAVE_ROWS) && HAS_EVERY_FAMILY
    .rows = &rows_kernels,
#endif
#if defined(HAVE_ATTENTION) && HAS_EVERY_FAMILY
    .attention = &attention_kernels,
#endif
#if defined(HAVE_CONV) && HAS_EVERY_FAMILY
    .conv = &conv_kernels,
#endif
};
