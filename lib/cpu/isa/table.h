/* Compiles the kernels of every family that is built, into one table.
 *
 * Parameters: a vocabulary; KERNEL_TABLE, the table's name; and for f32 with vectors, INTEGER_TABLE. */
#include "cpu/isa/kernels.h"

#include "cpu/elements/evaluate.h"
#if defined(HAVE_MAP) && !defined(SCALAR)
#include "cpu/map/kernels/affine.h"
#endif
#ifdef HAVE_PRODUCT
#include "cpu/product/kernels/table.h"
#endif
#ifdef HAVE_ROWS
#include "cpu/rows/kernels/table.h"
#endif
#ifdef HAVE_ATTENTION
#include "cpu/attention/kernels/table.h"
#endif

const struct kernels KERNEL_TABLE = {
    .real_size = sizeof(real),
    .lanes = LANES,
    .elements = {load, evaluate},
#if defined(HAVE_MAP) && !defined(SCALAR)
    .map = {evaluate_affine},
#endif
#ifdef HAVE_PRODUCT
    .product = &product_kernels,
#endif
#ifdef HAVE_ROWS
    .rows = &rows_kernels,
#endif
#ifdef HAVE_ATTENTION
    .attention = &attention_kernels,
#endif
};
