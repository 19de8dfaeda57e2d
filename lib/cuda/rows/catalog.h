/* The kernels for rows, as device/catalog.h lists them. */
#ifndef OPS_CUDA_ROWS_CATALOG_H
#define OPS_CUDA_ROWS_CATALOG_H

#include "config.h"

/* clang-format off */
#ifdef HAVE_ROWS
#define ROWS_MODULES(X) \
    X(CHUNKED_ROWS, chunked_rows, SHARED_BESIDE_CACHE) \
    X(ORDERED_ROWS, ordered_rows, FIXED_SHARED) \
    X(REDUCE,       reduce,       FIXED_SHARED) \
    X(TOP_K,        top_k,        FIXED_SHARED) \
    X(INDEXED,      indexed,      FIXED_SHARED)

#define ROWS_KERNELS(X) \
    X(CHUNKED_ROWS, few_rows_f32,         F32) \
    X(CHUNKED_ROWS, few_rows_f16,         F16) \
    X(CHUNKED_ROWS, few_rows_bf16,        BF16) \
    X(CHUNKED_ROWS, many_rows_f32,        F32) \
    X(CHUNKED_ROWS, many_rows_f16,        F16) \
    X(CHUNKED_ROWS, many_rows_bf16,       BF16) \
    X(CHUNKED_ROWS, split_rows_f32,       F32) \
    X(CHUNKED_ROWS, split_rows_f16,       F16) \
    X(CHUNKED_ROWS, split_rows_bf16,      BF16) \
    X(CHUNKED_ROWS, staged_rows_f32,      F32) \
    X(CHUNKED_ROWS, staged_rows_f16,      F16) \
    X(CHUNKED_ROWS, staged_rows_bf16,     BF16) \
    X(CHUNKED_ROWS, long_rows_f32,        F32) \
    X(CHUNKED_ROWS, long_rows_f16,        F16) \
    X(CHUNKED_ROWS, long_rows_bf16,       BF16) \
    X(ORDERED_ROWS, ordered_rows_f32,     F32) \
    X(ORDERED_ROWS, ordered_rows_f64,     F64) \
    X(ORDERED_ROWS, short_rows_f32,       F32) \
    X(ORDERED_ROWS, short_rows_f64,       F64) \
    X(REDUCE,       reduce_f32,           F32) \
    X(REDUCE,       reduce_f64,           F64) \
    X(REDUCE,       reduce_parts_f32,     F32) \
    X(REDUCE,       reduce_parts_f64,     F64) \
    X(TOP_K,        top_k_f32,            F32) \
    X(TOP_K,        top_k_f64,            F64) \
    X(TOP_K,        top_k_chunks_f32,     F32) \
    X(TOP_K,        top_k_chunks_f16,     F16) \
    X(TOP_K,        top_k_chunks_bf16,    BF16) \
    X(TOP_K,        top_k_parts_f32,      F32) \
    X(TOP_K,        top_k_parts_f64,      F64) \
    X(INDEXED,      rope_chunks_f32,      F32) \
    X(INDEXED,      rope_chunks_f16,      F16) \
    X(INDEXED,      rope_chunks_bf16,     BF16) \
    X(INDEXED,      rope_twins_f32,       F32) \
    X(INDEXED,      rope_twins_f16,       F16) \
    X(INDEXED,      rope_twins_bf16,      BF16) \
    X(INDEXED,      rope_strided_f32,     F32) \
    X(INDEXED,      rope_strided_f64,     F64) \
    X(INDEXED,      indexed_chunks,       F32) \
    X(INDEXED,      indexed_converting,   F32) \
    X(INDEXED,      indexed_strided_f32,  F32) \
    X(INDEXED,      indexed_strided_f64,  F64) \
    X(INDEXED,      indexed_blocks,       F32)

#define ROWS_FALLBACKS(X) \
    X(ordered_rows_f32) X(ordered_rows_f64) X(top_k_f32) X(top_k_f64) X(rope_strided_f32) X(rope_strided_f64) \
    X(indexed_strided_f32) X(indexed_strided_f64)
#else
#define ROWS_FALLBACKS(X)
#define ROWS_MODULES(X)
#define ROWS_KERNELS(X)
#endif
/* clang-format on */

#endif
