/* Compiles the kernels of rows, into the table rows_kernels.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/norm.h"
#include "cpu/rows/kernels/reduce.h"
#include "cpu/rows/kernels/rope.h"
#include "cpu/rows/kernels/softmax.h"
#include "cpu/rows/kernels/top_k.h"
#ifdef HAS_NARROW_VECTORS
#include "cpu/rows/kernels/across.h"
#endif

static const struct rows_kernels rows_kernels = {
    .softmax = softmax_rows,
    .norm = norm_rows,
    .top_k = top_k_rows,
    .rope = rope_rows,
#ifdef HAS_NARROW_VECTORS
    .across = rows_across,
    .reduce_abreast = reduce_abreast,
    .longest_across = LONGEST_ACROSS,
#endif
    .reduce_along = reduce_along,
    .reduce_across = reduce_across,
    .reduce_part = reduce_part,
    .join_parts = join_parts,
};
