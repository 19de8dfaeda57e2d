/* Every kernel. Device code makes the kernels from these lists, and the host its table. */
#ifndef OPS_CUDA_DEVICE_CATALOG_H
#define OPS_CUDA_DEVICE_CATALOG_H

#include "config.h"

#include "cuda/attention/catalog.h"
#include "cuda/conv/catalog.h"
#include "cuda/rows/catalog.h"

/* clang-format off */

/* A module is one file of kernels. X(module, file, how its kernels use shared memory) */
#define MAP_MODULES(X) \
    X(STRIDED,  strided,  FIXED_SHARED) \
    X(STREAM,   stream,   MOST_SHARED) \
    X(CHANNELS, channels, FIXED_SHARED) \
    X(BLOCKS,   blocks,   FIXED_SHARED)

/* X(module, name, the type that it is made for) */
#define STRIDED_KERNELS(X) \
    X(STRIDED, strided_f32, F32) \
    X(STRIDED, strided_f64, F64)

#define FENCE_KERNEL(X) X(STRIDED, fence, F32)

#define STREAM_KERNELS(X) \
    X(STREAM, stream_short, F32) \
    X(STREAM, stream_long,  F32) \
    X(STREAM, stream_exact, F32)

#define CHANNELS_KERNELS(X) \
    X(CHANNELS, channels_f32,  F32) \
    X(CHANNELS, channels_f64,  F64) \
    X(CHANNELS, channels_f16,  F16) \
    X(CHANNELS, channels_bf16, BF16)

#define BLOCKS_KERNELS(X) \
    X(BLOCKS, quantise_blocks,   F32) \
    X(BLOCKS, dequantise_blocks, F32)

#define MAP_KERNELS(X) \
    STRIDED_KERNELS(X) FENCE_KERNEL(X) STREAM_KERNELS(X) CHANNELS_KERNELS(X) BLOCKS_KERNELS(X)

#ifdef HAVE_PRODUCT
#define PRODUCT_MODULES(X) \
    X(GEMV,      gemv,           FIXED_SHARED) \
    X(BUNDLE,    bundle,         FIXED_SHARED) \
    X(QUANTISED, quantised_gemv, SHARED_BESIDE_CACHE) \
    X(INTEGER,   integer_gemv,   MOST_SHARED) \
    X(DECODING,  decoding_gemm,  MOST_SHARED) \
    X(SKINNY,    skinny_gemm,    MOST_SHARED) \
    X(ORDERED,   ordered_gemm,   MOST_SHARED) \
    X(WIDE,      wide_gemm,      MOST_SHARED)

/* X(module, name, engine, a's type, b's type, rows, columns, depth): a block computes rows by columns of the
 * output, and depth is how much of k a warp takes at a time. Of two that suit, the first is taken. */
#define GEMV_KERNELS(X) \
    X(GEMV, gemv_f16_1x8,        Scalar,    F16,  F16,   1,  8, 256) \
    X(GEMV, gemv_f16_8x16,       Tensor,    F16,  F16,   8, 16, 256) \
    X(GEMV, gemv_f16_16x16,      Tensor,    F16,  F16,  16, 16, 128) \
    X(GEMV, gemv_bf16_1x8,       Scalar,    BF16, BF16,  1,  8, 256) \
    X(GEMV, gemv_bf16_8x16,      Tensor,    BF16, BF16,  8, 16, 256) \
    X(GEMV, gemv_bf16_16x16,     Tensor,    BF16, BF16, 16, 16, 128) \
    X(GEMV, gemv_f32_1x4,        Scalar,    F32,  F32,   1,  4, 256) \
    X(GEMV, gemv_f32_4x8,        Scalar,    F32,  F32,   4,  8, 128) \
    X(GEMV, gemv_f32_4x4,        Scalar,    F32,  F32,   4,  4, 256) \
    X(GEMV, gemv_f32_f16_1x8,    Scalar,    F32,  F16,   1,  8, 256) \
    X(GEMV, gemv_f32_f16_4x8,    Scalar,    F32,  F16,   4,  8, 256) \
    X(GEMV, gemv_f32_bf16_1x8,   Scalar,    F32,  BF16,  1,  8, 256) \
    X(GEMV, gemv_f32_bf16_4x8,   Scalar,    F32,  BF16,  4,  8, 256) \
    X(GEMV, gemv_f16_unaligned,  Unaligned, F16,  F16,   4,  8, 128) \
    X(GEMV, gemv_bf16_unaligned, Unaligned, BF16, BF16,  4,  8, 128)

/* The last takes every quantised type, by a row of any float. */
#define BUNDLE_KERNELS(X) \
    X(BUNDLE, bundle_f16_1x8,      Scalar,  F16,  F16,   1,  8, 256) \
    X(BUNDLE, bundle_f16_8x16,     Tensor,  F16,  F16,   8, 16, 128) \
    X(BUNDLE, bundle_f16_16x16,    Tensor,  F16,  F16,  16, 16, 128) \
    X(BUNDLE, bundle_bf16_1x8,     Scalar,  BF16, BF16,  1,  8, 256) \
    X(BUNDLE, bundle_bf16_8x16,    Tensor,  BF16, BF16,  8, 16, 128) \
    X(BUNDLE, bundle_bf16_16x16,   Tensor,  BF16, BF16, 16, 16, 128) \
    X(BUNDLE, bundle_f32_1x4,      Scalar,  F32,  F32,   1,  4, 256) \
    X(BUNDLE, bundle_f32_f16_1x8,  Scalar,  F32,  F16,   1,  8, 256) \
    X(BUNDLE, bundle_f32_bf16_1x8, Scalar,  F32,  BF16,  1,  8, 256) \
    X(BUNDLE, bundle_decoded_1x4,  Decoded, F32,  I8,    1,  4, 256)

#define QUANTISED_KERNELS(X) \
    X(QUANTISED, quantised_gemv_f16_i8_8x16,     Tensor, F16,  I8,    8, 16, 256) \
    X(QUANTISED, quantised_gemv_f16_i8_16x16,    Tensor, F16,  I8,   16, 16, 256) \
    X(QUANTISED, quantised_gemv_f16_q8_0_8x16,   Tensor, F16,  Q8_0,  8, 16, 256) \
    X(QUANTISED, quantised_gemv_f16_q8_0_16x16,  Tensor, F16,  Q8_0, 16, 16, 256) \
    X(QUANTISED, quantised_gemv_f16_q4_0_8x16,   Tensor, F16,  Q4_0,  8, 16, 256) \
    X(QUANTISED, quantised_gemv_f16_q4_0_16x16,  Tensor, F16,  Q4_0, 16, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_i8_8x16,    Tensor, BF16, I8,    8, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_i8_16x16,   Tensor, BF16, I8,   16, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_q8_0_8x16,  Tensor, BF16, Q8_0,  8, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_q8_0_16x16, Tensor, BF16, Q8_0, 16, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_q4_0_8x16,  Tensor, BF16, Q4_0,  8, 16, 256) \
    X(QUANTISED, quantised_gemv_bf16_q4_0_16x16, Tensor, BF16, Q4_0, 16, 16, 256) \
    X(QUANTISED, quantised_gemv_f32_i8_8x16,     Tensor, F32,  I8,    8, 16, 256) \
    X(QUANTISED, quantised_gemv_f32_q8_0_8x16,   Tensor, F32,  Q8_0,  8, 16, 256) \
    X(QUANTISED, quantised_gemv_f32_q4_0_8x16,   Tensor, F32,  Q4_0,  8, 16, 256)

/* These two lists take every quantised type. Their types are those that are multiplied: I8 stands for codes. */
#define INTEGER_KERNELS(X) \
    X(INTEGER, integer_gemv_1x8, Scalar, I8, I8, 1, 8, 1024) \
    X(INTEGER, integer_gemv_4x8, Scalar, I8, I8, 4, 8, 1024)

#define DECODING_KERNELS(X) \
    X(DECODING, decoding_gemm_f16_16x32,   Exact,    F16,  I8,    16, 32, 256) \
    X(DECODING, decoding_gemm_f16_64x32,   Exact,    F16,  I8,    64, 32, 256) \
    X(DECODING, decoding_gemm_bf16_16x32,  Exact,    BF16, I8,    16, 32, 256) \
    X(DECODING, decoding_gemm_bf16_64x32,  Exact,    BF16, I8,    64, 32, 256) \
    X(DECODING, rounding_gemm_bf16_64x32,  Rounding, BF16, BF16,  64, 32, 256) \
    X(DECODING, rounding_gemm_bf16_128x32, Rounding, BF16, BF16, 128, 32, 256)

#define SKINNY_KERNELS(X) \
    X(SKINNY, skinny_gemm_f16_16x32,      Tensor, F16,  F16,  16, 32, 64) \
    X(SKINNY, skinny_gemm_bf16_16x32,     Tensor, BF16, BF16, 16, 32, 64) \
    X(SKINNY, skinny_gemm_f32_4x32,       Scalar, F32,  F32,   4, 32, 32) \
    X(SKINNY, skinny_gemm_f32_16x32,      Scalar, F32,  F32,  16, 32, 32) \
    X(SKINNY, skinny_gemm_f32_f16_4x32,   Scalar, F32,  F16,   4, 32, 64) \
    X(SKINNY, skinny_gemm_f32_f16_16x32,  Scalar, F32,  F16,  16, 32, 32) \
    X(SKINNY, skinny_gemm_f32_bf16_4x32,  Scalar, F32,  BF16,  4, 32, 64) \
    X(SKINNY, skinny_gemm_f32_bf16_16x32, Scalar, F32,  BF16, 16, 32, 32)

#define ORDERED_KERNELS(X) \
    X(ORDERED, ordered_gemm_f32_4x32,       Scalar, F32, F32,   4, 32,  32) \
    X(ORDERED, ordered_gemm_f32_16x32,      Scalar, F32, F32,  16, 32,  32) \
    X(ORDERED, ordered_gemm_f32_4x8,        Scalar, F32, F32,   4,  8, 128) \
    X(ORDERED, ordered_gemm_f32_f16_16x32,  Scalar, F32, F16,  16, 32,  32) \
    X(ORDERED, ordered_gemm_f32_bf16_16x32, Scalar, F32, BF16, 16, 32,  32) \
    X(ORDERED, ordered_gemm_f64_4x32,       Scalar, F64, F64,   4, 32,  16)

#define WIDE_KERNELS(X) \
    X(WIDE, wide_gemm_f16_128x128,  Tensor, F16,  F16,  128, 128, 64) \
    X(WIDE, wide_gemm_bf16_128x128, Tensor, BF16, BF16, 128, 128, 64) \
    X(WIDE, wide_gemm_f32_128x128,  Scalar, F32,  F32,  128, 128, 32) \
    X(WIDE, wide_gemm_f32_64x64,    Small,  F32,  F32,   64,  64, 32) \
    X(WIDE, wide_gemm_f64_64x64,    Scalar, F64,  F64,   64,  64, 16)

#define PRODUCT_KERNELS(X) \
    GEMV_KERNELS(X) BUNDLE_KERNELS(X) QUANTISED_KERNELS(X) INTEGER_KERNELS(X) DECODING_KERNELS(X) \
    SKINNY_KERNELS(X) ORDERED_KERNELS(X) WIDE_KERNELS(X)
#else
#define PRODUCT_MODULES(X)
#define PRODUCT_KERNELS(X)
#endif

#define EACH_MODULE(X) MAP_MODULES(X) PRODUCT_MODULES(X) ROWS_MODULES(X) ATTENTION_MODULES(X) CONV_MODULES(X)
#define EACH_KERNEL(UNTILED, TILED) \
    MAP_KERNELS(UNTILED) ROWS_KERNELS(UNTILED) PRODUCT_KERNELS(TILED) ATTENTION_KERNELS(TILED) CONV_KERNELS(TILED)

/* The kernels that take what faster ones decline. Their paths say so. */
#define EACH_FALLBACK(X) X(strided_f32) X(strided_f64) ROWS_FALLBACKS(X) ATTENTION_FALLBACKS(X) CONV_FALLBACKS(X)
/* clang-format on */

#endif
