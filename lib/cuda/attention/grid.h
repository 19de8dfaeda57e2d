/* Picks attention's kernel, and shapes its launch. */
#ifndef OPS_CUDA_ATTENTION_GRID_H
#define OPS_CUDA_ATTENTION_GRID_H

#include "cuda/runtime/kernels.h"

struct attention_grid {
    struct launch launch; /* a block for each task, and in y for each share of the parts */
    int stages;
    int slots; /* of each task in the workspace; 0 if a block finishes its task */
    bool slot_per_part;
};

/* Whether a score is its product times a scale that keeps the order, and that a float holds well. */
static inline bool has_plain_scores(const struct attention *attention)
{
    return !attention->bias.data && attention->soft_cap == 0 && attention->scale > 1e-20 &&
           attention->scale < 1e20;
}

/* Whether a tensor's heads of this size can be copied in whole chunks. */
bool opsi_cuda_heads_in_chunks(const struct operand *operand, int size);

/* `room` is the floats that the workspace holds. */
struct attention_grid opsi_cuda_attention_grid(const struct gpu *gpu, const struct attention *attention,
                                               int64_t room);

#endif
