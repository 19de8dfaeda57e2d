/* The host's side of kernels/segments.cuh: which weights it can take, and the room that they need. */
#ifndef OPS_CUDA_PRODUCT_SEGMENTS_H
#define OPS_CUDA_PRODUCT_SEGMENTS_H

#include "cuda/product/tiles.h"

static inline bool can_be_segmented(const struct product *product)
{
    const struct map *map = &product->map;
    const struct operand *b = &product->b;
    return batch_count(map) == 1 && larger(map->shape[ROW], map->shape[COLUMN]) < INDEX_LIMIT / 2 &&
           product->k > 0 && product->k < INDEX_LIMIT / 8 && product->k % GROUP == 0 &&
           in_chunks(&product->a, 2, COLUMN) && b->stride[ROW] == 1 && b->stride[COLUMN] >= 0 &&
           (uintptr_t)b->data % CHUNK == 0 && (has_blocks(b->dtype) || b->stride[COLUMN] % CHUNK == 0);
}

/* For n lines of k weights, cut every `length`. A slot has room for what comes before a segment in its first
 * chunk, and for the word that a reader may load after it. It is an odd number of chunks, which spreads
 * lines over the banks. */
static inline struct segments segments_of(struct plane b, int64_t n, int64_t k, int64_t length)
{
    const int64_t pitch = b.stride[NEXT_LINE], line = bytes_of(b.dtype, k);
    const int64_t segment = bytes_of(b.dtype, length);
    const int64_t lead = (pitch | segment) % CHUNK != 0 ? CHUNK - BLOCK_ALIGNMENT : 0;
    return (struct segments){b.data + (n - 1) * pitch + line, (uint32_t)line, (uint32_t)segment,
                             (uint32_t)round_up(lead + segment + 4, CHUNK) | CHUNK};
}

#endif
