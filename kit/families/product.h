/* What cases need to know of products. Their inputs are a, the weights, the bias, then an expression's. */
#ifndef OPS_KIT_FAMILIES_PRODUCT_H
#define OPS_KIT_FAMILIES_PRODUCT_H

#include "kit/work.h"

enum { BIAS = WEIGHTS + 1, RESIDUAL };

/* Under OPS_FAST_MATH, this many activations may be quantised with one scale. */
enum { ACTIVATION_RUN = SHORTEST_BLOCK };

static inline bool may_quantise_activations(const struct work *work)
{
    return work->flags & OPS_FAST_MATH && is_quantised(work->weight_type);
}

/* The one expression whose error the bound knows. */
#define GELU_AND_RESIDUAL "gelu(x0) + x1"

/* ops_linear, ops_linear_map, ops_gemm and ops_gemv */
extern const struct op product_ops[];

#endif
