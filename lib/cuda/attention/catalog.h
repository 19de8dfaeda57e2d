/* The kernels of attention; see cuda/device/catalog.h. */
#ifndef OPS_CUDA_ATTENTION_CATALOG_H
#define OPS_CUDA_ATTENTION_CATALOG_H

#include "config.h"

/* clang-format off */
#ifdef HAVE_ATTENTION
#define ATTENTION_MODULES(X) \
    X(PARTS, parts, MOST_SHARED) \
    X(MERGE, merge, FIXED_SHARED) \
    X(DECODE, decode, MOST_SHARED) \
    X(FLASH, flash, MOST_SHARED)

/* X(module, name, engine, type, type, rows, keys, head size): a block takes so many rows against so many keys at a
 * time. The head size is the largest that it takes. Of two that suit, the first is taken. */
#define PARTS_KERNELS(X) \
    X(PARTS, attention_parts_f32_1, Scalar, F32, F32, 1, 256, 512) \
    X(PARTS, attention_parts_f32_2, Scalar, F32, F32, 2, 256, 512) \
    X(PARTS, attention_parts_f32_4, Scalar, F32, F32, 4, 256, 512) \
    X(PARTS, attention_parts_f32_8, Scalar, F32, F32, 8, 256, 512) \
    X(PARTS, attention_parts_f64_1, Scalar, F64, F64, 1, 256, 512)

#define MERGE_KERNELS(X) \
    X(MERGE, attention_merge, Scalar, F32, F32, 0, 0, 0)

#define DECODE_KERNELS(X) \
    X(DECODE, attention_decode_f16_64,   Tensor, F16,  F16,  8, 256,  64) \
    X(DECODE, attention_decode_f16_128,  Tensor, F16,  F16,  8, 128, 128) \
    X(DECODE, attention_decode_f16_256,  Tensor, F16,  F16,  8, 128, 256) \
    X(DECODE, attention_decode_bf16_64,  Tensor, BF16, BF16, 8, 256,  64) \
    X(DECODE, attention_decode_bf16_128, Tensor, BF16, BF16, 8, 128, 128) \
    X(DECODE, attention_decode_bf16_256, Tensor, BF16, BF16, 8, 128, 256)

#define FLASH_KERNELS(X) \
    X(FLASH, attention_flash_f16_64x32,    Tensor, F16,  F16,   64, 64,  32) \
    X(FLASH, attention_flash_f16_128x64,   Tensor, F16,  F16,  128, 64,  64) \
    X(FLASH, attention_flash_f16_64x64,    Tensor, F16,  F16,   64, 64,  64) \
    X(FLASH, attention_flash_f16_64x96,    Tensor, F16,  F16,   64, 64,  96) \
    X(FLASH, attention_flash_f16_128x128,  Tensor, F16,  F16,  128, 64, 128) \
    X(FLASH, attention_flash_f16_64x128,   Tensor, F16,  F16,   64, 64, 128) \
    X(FLASH, attention_flash_f16_64x256,   Tensor, F16,  F16,   64, 32, 256) \
    X(FLASH, attention_flash_bf16_64x32,   Tensor, BF16, BF16,  64, 64,  32) \
    X(FLASH, attention_flash_bf16_128x64,  Tensor, BF16, BF16, 128, 64,  64) \
    X(FLASH, attention_flash_bf16_64x64,   Tensor, BF16, BF16,  64, 64,  64) \
    X(FLASH, attention_flash_bf16_64x96,   Tensor, BF16, BF16,  64, 64,  96) \
    X(FLASH, attention_flash_bf16_128x128, Tensor, BF16, BF16, 128, 64, 128) \
    X(FLASH, attention_flash_bf16_64x128,  Tensor, BF16, BF16,  64, 64, 128) \
    X(FLASH, attention_flash_bf16_64x256,  Tensor, BF16, BF16,  64, 32, 256)

#define ATTENTION_KERNELS(X) PARTS_KERNELS(X) MERGE_KERNELS(X) DECODE_KERNELS(X) FLASH_KERNELS(X)

#define ATTENTION_FALLBACKS(X) \
    X(attention_parts_f32_1) X(attention_parts_f32_2) X(attention_parts_f32_4) X(attention_parts_f32_8) \
    X(attention_parts_f64_1)
#else
#define ATTENTION_FALLBACKS(X)
#define ATTENTION_MODULES(X)
#define ATTENTION_KERNELS(X)
#endif
/* clang-format on */

#endif
