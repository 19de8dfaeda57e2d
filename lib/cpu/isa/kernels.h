/* Contract: the table that table.h makes of one vocabulary, for one type of real. */
#ifndef OPS_CPU_ISA_KERNELS_H
#define OPS_CPU_ISA_KERNELS_H

#include "config.h"

#include "cpu/map/kernels/contract.h"
#include "cpu/product/kernels/contract.h"

/* Lets a linker drop what only vector kernels use. */
#if defined(HAVE_AVX2) || defined(HAVE_AVX512) || defined(HAVE_NEON)
enum { HAS_VECTOR_SETS = true };
#else
enum { HAS_VECTOR_SETS = false };
#endif

/* sums = a b, where a is one row and b is dense. It writes a whole vector. */
typedef void thin_kernel(float *sums, const float *a, const float *b, ptrdiff_t k, int n);
enum { MOST_THIN_COLUMNS = 8 };

struct kernels {
    int real_size, lanes;
    struct element_kernels elements;
    struct map_kernels map;
    thin_kernel *thin; /* NULL without vectors, and in f64 */

    /* NULL for a family that is not built, and for the last three in f64 with vectors. */
    const struct product_kernels *product;
    const struct rows_kernels *rows;
    const struct attention_kernels *attention;
    const struct conv_kernels *conv;
};

static inline int32_t real_dtype(const struct kernels *kernels)
{
    return kernels->real_size == sizeof(float) ? OPS_F32 : OPS_F64;
}

#endif
