/* Every product kernel and its shape. Device code makes the kernels from these lists, and the host its table.
 *
 * X(name, engine, a's type, b's type, rows, columns, depth): a block computes rows by columns of the output.
 * depth is how much of k a warp takes at a time. */
#ifndef OPS_CUDA_KERNELS_CATALOG_H
#define OPS_CUDA_KERNELS_CATALOG_H

/* clang-format off */
#define RESIDENT_KERNELS(X)                                      \
    X(resident_f16_1x8,       Scalar, F16,  F16,    1,   8, 256) \
    X(resident_f16_8x16,      Tensor, F16,  F16,    8,  16, 256) \
    X(resident_f16_16x16,     Tensor, F16,  F16,   16,  16, 128) \
    X(resident_bf16_1x8,      Scalar, BF16, BF16,   1,   8, 256) \
    X(resident_bf16_8x16,     Tensor, BF16, BF16,   8,  16, 256) \
    X(resident_bf16_16x16,    Tensor, BF16, BF16,  16,  16, 128) \
    X(resident_f32_1x4,       Scalar, F32,  F32,    1,   4, 256) \
    X(resident_f32_4x8,       Scalar, F32,  F32,    4,   8, 128) \
    X(resident_f32_4x4,       Scalar, F32,  F32,    4,   4, 256) \
    X(resident_f32_f16_1x8,   Scalar, F32,  F16,    1,   8, 256) \
    X(resident_f32_f16_4x8,   Scalar, F32,  F16,    4,   8, 256) \
    X(resident_f32_bf16_1x8,  Scalar, F32,  BF16,   1,   8, 256) \
    X(resident_f32_bf16_4x8,  Scalar, F32,  BF16,   4,   8, 256) \
    X(resident_f16_loose,     Loose,  F16,  F16,    4,   8, 128) \
    X(resident_bf16_loose,    Loose,  BF16, BF16,   4,   8, 128)

#define NARROW_KERNELS(X)                                        \
    X(narrow_f16_16x32,       Tensor, F16,  F16,   16,  32,  64) \
    X(narrow_bf16_16x32,      Tensor, BF16, BF16,  16,  32,  64) \
    X(narrow_f32_4x32,        Scalar, F32,  F32,    4,  32,  32) \
    X(narrow_f32_16x32,       Scalar, F32,  F32,   16,  32,  32) \
    X(narrow_f32_f16_4x32,    Scalar, F32,  F16,    4,  32,  64) \
    X(narrow_f32_f16_16x32,   Scalar, F32,  F16,   16,  32,  32) \
    X(narrow_f32_bf16_4x32,   Scalar, F32,  BF16,   4,  32,  64) \
    X(narrow_f32_bf16_16x32,  Scalar, F32,  BF16,  16,  32,  32)

#define ORDERED_KERNELS(X)                                       \
    X(ordered_f32_4x32,       Scalar, F32,  F32,    4,  32,  32) \
    X(ordered_f32_16x32,      Scalar, F32,  F32,   16,  32,  32) \
    X(ordered_f32_4x8,        Scalar, F32,  F32,    4,   8, 128) \
    X(ordered_f32_f16_16x32,  Scalar, F32,  F16,   16,  32,  32) \
    X(ordered_f32_bf16_16x32, Scalar, F32,  BF16,  16,  32,  32) \
    X(ordered_f64_4x32,       Scalar, F64,  F64,    4,  32,  16)

#define QUANTISED_KERNELS(X)                                     \
    X(quantised_f16_i8_8,     Tensor, F16,  I8,     8,  16, 256) \
    X(quantised_f16_i8_16,    Tensor, F16,  I8,    16,  16, 256) \
    X(quantised_f16_q8_8,     Tensor, F16,  Q8_0,   8,  16, 256) \
    X(quantised_f16_q8_16,    Tensor, F16,  Q8_0,  16,  16, 256) \
    X(quantised_f16_q4_8,     Tensor, F16,  Q4_0,   8,  16, 256) \
    X(quantised_f16_q4_16,    Tensor, F16,  Q4_0,  16,  16, 256) \
    X(quantised_bf16_i8_8,    Tensor, BF16, I8,     8,  16, 256) \
    X(quantised_bf16_i8_16,   Tensor, BF16, I8,    16,  16, 256) \
    X(quantised_bf16_q8_8,    Tensor, BF16, Q8_0,   8,  16, 256) \
    X(quantised_bf16_q8_16,   Tensor, BF16, Q8_0,  16,  16, 256) \
    X(quantised_bf16_q4_8,    Tensor, BF16, Q4_0,   8,  16, 256) \
    X(quantised_bf16_q4_16,   Tensor, BF16, Q4_0,  16,  16, 256) \
    X(quantised_f32_i8_8,     Tensor, F32,  I8,     8,  16, 256) \
    X(quantised_f32_q8_8,     Tensor, F32,  Q8_0,   8,  16, 256) \
    X(quantised_f32_q4_8,     Tensor, F32,  Q4_0,   8,  16, 256)

#define WIDE_KERNELS(X)                                            \
    X(wide_f16,               Tensor, F16,  F16,  128, 128,  64) \
    X(wide_bf16,              Tensor, BF16, BF16, 128, 128,  64) \
    X(wide_f32,               Scalar, F32,  F32,  128, 128,  32) \
    X(wide_f32_64x64,         Small,  F32,  F32,   64,  64,  32) \
    X(wide_f64,               Scalar, F64,  F64,   64,  64,  16)
/* clang-format on */

#endif
