/* The kernels of convolution and pooling; see cuda/device/catalog.h. */
#ifndef OPS_CUDA_CONV_CATALOG_H
#define OPS_CUDA_CONV_CATALOG_H

#include "config.h"

/* clang-format off */
#ifdef HAVE_CONV
#define CONV_MODULES(X) \
    X(CONV_GEMM, conv_gemm, MOST_SHARED) \
    X(DEPTHWISE, depthwise, FIXED_SHARED) \
    X(POOL,      pool,      FIXED_SHARED)

/* As the products' lists, but depth is that of a block. Each way to multiply has the same tiles, in this order. */
#define CONV_GEMM_KERNELS(X) \
    X(CONV_GEMM, conv_gemm_f16_64x64,   Tensor, F16,  F16,   64, 64,  64) \
    X(CONV_GEMM, conv_gemm_f16_128x32,  Tensor, F16,  F16,  128, 32,  64) \
    X(CONV_GEMM, conv_gemm_f16_16x32,   Tensor, F16,  F16,   16, 32, 256) \
    X(CONV_GEMM, conv_gemm_bf16_64x64,  Tensor, BF16, BF16,  64, 64,  64) \
    X(CONV_GEMM, conv_gemm_bf16_128x32, Tensor, BF16, BF16, 128, 32,  64) \
    X(CONV_GEMM, conv_gemm_bf16_16x32,  Tensor, BF16, BF16,  16, 32, 256) \
    X(CONV_GEMM, conv_gemm_tf32_64x64,  Tensor, F32,  F32,   64, 64,  32) \
    X(CONV_GEMM, conv_gemm_tf32_128x32, Tensor, F32,  F32,  128, 32,  32) \
    X(CONV_GEMM, conv_gemm_tf32_16x32,  Tensor, F32,  F32,   16, 32, 128) \
    X(CONV_GEMM, conv_gemm_f32_64x64,   Scalar, F32,  F32,   64, 64,  32) \
    X(CONV_GEMM, conv_gemm_f32_128x32,  Scalar, F32,  F32,  128, 32,  32) \
    X(CONV_GEMM, conv_gemm_f32_16x32,   Scalar, F32,  F32,   16, 32, 128)

#define CONV_STEM_KERNELS(X) \
    X(CONV_GEMM, conv_stem_f16,  Tensor, F16,  F16,  128, 32, 64) \
    X(CONV_GEMM, conv_stem_bf16, Tensor, BF16, BF16, 128, 32, 64) \
    X(CONV_GEMM, conv_stem_tf32, Tensor, F32,  F32,  128, 32, 32) \
    X(CONV_GEMM, conv_stem_f32,  Scalar, F32,  F32,  128, 32, 32)

/* These take any operands and any expression, and keep the order of OPS_REPRODUCIBLE. */
#define CONV_ORDERED_KERNELS(X) \
    X(CONV_GEMM, conv_ordered_f32, Scalar, F32, F32, 64, 64, 32) \
    X(CONV_GEMM, conv_ordered_f64, Scalar, F64, F64, 64, 64, 16)

/* In these two lists, a kernel on quads needs its inputs in quads of its type. The others take any. */
#define DEPTHWISE_KERNELS(X) \
    X(DEPTHWISE, depthwise_quads_f16,  Quads, F16,  F16,  0, 0, 0) \
    X(DEPTHWISE, depthwise_quads_bf16, Quads, BF16, BF16, 0, 0, 0) \
    X(DEPTHWISE, depthwise_quads_f32,  Quads, F32,  F32,  0, 0, 0) \
    X(DEPTHWISE, depthwise_any,        Any,   F32,  F32,  0, 0, 0)

#define POOL_KERNELS(X) \
    X(POOL, pool_quads_f16,  Quads, F16,  F16,  0, 0, 0) \
    X(POOL, pool_quads_bf16, Quads, BF16, BF16, 0, 0, 0) \
    X(POOL, pool_quads_f32,  Quads, F32,  F32,  0, 0, 0) \
    X(POOL, pool_any,        Any,   F32,  F32,  0, 0, 0) \
    X(POOL, pool_f64,        Any,   F64,  F64,  0, 0, 0)

#define CONV_KERNELS(X) \
    CONV_GEMM_KERNELS(X) CONV_STEM_KERNELS(X) CONV_ORDERED_KERNELS(X) DEPTHWISE_KERNELS(X) POOL_KERNELS(X)

#define CONV_FALLBACKS(X) X(conv_ordered_f32) X(conv_ordered_f64) X(depthwise_any) X(pool_any) X(pool_f64)
#else
#define CONV_FALLBACKS(X)
#define CONV_MODULES(X)
#define CONV_KERNELS(X)
#endif
/* clang-format on */

#endif
