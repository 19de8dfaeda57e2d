/* What a model's files say of its shape: Llama, Qwen2 or Qwen3. Any other ends the program, by name. */
#ifndef LLM_ARCHITECTURE_H
#define LLM_ARCHITECTURE_H

#include "common/device.h"

struct architecture {
    bool is_gguf;     /* which names tensors in its own way */
    bool norms_heads; /* of queries and keys, as Qwen3 does */
    bool ties_head;   /* to the embedding */
    unsigned pairing; /* rope's: 0 or OPS_INTERLEAVED */
    int64_t layers, width, hidden, heads, kv_heads, head_size, trained_context;
    double epsilon;
    float
        *frequencies; /* rope's angle for one place, for each of head_size / 2 pairs; the caller frees them */
};

struct architecture architecture_from_folder(const char *folder);
struct architecture architecture_from_gguf(struct checkpoint *checkpoint);

#endif
