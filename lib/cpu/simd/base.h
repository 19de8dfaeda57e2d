/* What every vocabulary starts from. */
#ifndef OPS_CPU_SIMD_BASE_H
#define OPS_CPU_SIMD_BASE_H

#include "config.h"

/* Where every processor has a better set, the portable one runs only on request, and is built for size. So is
 * its f64 where most have one. */
#if defined(SCALAR) && (defined(HAVE_NEON) || (defined(HAVE_AVX2) && REAL_BITS == 64))
#define BUILT_FOR_SIZE
#include "os/for_size.h"
#endif

#include "math/half.h"
#include "os/ieee.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Built for size, a kernel keeps its loops, and its shapes share one body. */
#if defined(__OPTIMIZE_SIZE__) || defined(BUILT_FOR_SIZE)
#define VECTOR_FN static inline
#define UNROLL
#else
#define VECTOR_FN static inline __attribute__((always_inline))
/* For loops over arrays of vectors, which stay in registers only if every index is a constant. */
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if REAL_BITS == 32
typedef float real;
#else
typedef double real;
#endif

#endif
