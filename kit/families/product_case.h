/* A recipe for a product on awkward operands, which is run on every target and judged. */
#ifndef OPS_KIT_FAMILIES_PRODUCT_CASE_H
#define OPS_KIT_FAMILIES_PRODUCT_CASE_H

#include "kit/check.h"

enum call { LINEAR, LINEAR_MAP, GEMM, GEMV }; /* rows of product_ops */
enum bias { NO_BIAS, BIAS_BY_COLUMN, BIAS_BY_ROW, BIAS_SCALAR, BIAS_FULL, BIASES };

struct product_case {
    enum call call;
    int64_t m, n, k; /* a gemv has one row */
    struct shape batch;
    unsigned a_shared, b_shared; /* bit i: the factor has size 1 on batch axis i */
    bool vector;                 /* a has no row axis */
    unsigned flags;
    struct storage a, b, out;
    enum fill fill;
    int a_exponent, b_exponent; /* the fills are scaled by these powers of two, and the addend to match */
    bool cancels;               /* the sums need over 16 bits, and the addend takes nearly all of them away */
    enum bias bias;             /* linear */
    double alpha, beta;         /* gemm, gemv */
    bool in_place;              /* linear_map: the residual is the output */
    bool packed, constant;
    bool vendor_takes; /* under OPS_VENDOR_ALWAYS, the vendor library must be what runs */
};

/* A dense ops_linear with a bias, on PyTorch's [N, K] weights. */
struct product_case plain_case(ops_dtype dtype, int64_t m, int64_t n, int64_t k);
/* The same on f32, with weights of any type. k grows to a whole number of blocks. */
struct product_case weights_case(ops_dtype weights, int64_t m, int64_t n, int64_t k);
/* Passes over a case in a type that is not built. */
void check_product(const struct product_case *c);

#endif
