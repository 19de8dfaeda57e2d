/* A decoder-only transformer on one device: its weights, its cache, and room for the tokens in flight. */
#ifndef LLM_MODEL_H
#define LLM_MODEL_H

#include "architecture.h"

struct linear {
    ops_tensor weights, bias;
};

struct layer {
    ops_tensor attention_norm, q_norm, k_norm, mlp_norm;
    struct linear q, k, v, output, gate, up, down;
    ops_tensor keys, values; /* [kv heads, context, head size] */
};

/* Each has a row for each token. */
struct activations {
    ops_tensor ids, places;
    ops_tensor x, normed, change; /* the residual stream, its norm, and what a block adds to it */
    ops_tensor q, k, v, turned_q, mixed, gate, up;
};

struct model {
    struct device device;
    struct architecture architecture;
    unsigned mode; /* OPS_FAST_MATH, OPS_REPRODUCIBLE or 0 */
    int64_t vocabulary, context, batch;

    ops_tensor embedding, final_norm, head, cosines, sines;
    struct layer *layers;
    ops_expr swiglu;

    ops_tensor input;  /* uploaded in one piece: the length, and then an id and a place for each token */
    ops_tensor length; /* of the text, with the tokens in flight */
    struct activations room;
};

/* The caller has set the architecture, the mode, the context and the batch. Closes the checkpoint. */
void model_load(struct model *model, struct checkpoint *checkpoint);
void model_close(struct model *model);

/* Puts `count` tokens into the cache. The last `wanted` of them leave their final state in room.normed. It is
 * for a recorder, and leaves it to ops_graph_end to say whether all was well. */
void forward(const ops_context *ctx, const struct model *model, int64_t count, int64_t wanted);
/* From the final states of as many tokens as the logits have rows. */
ops_status predict(const ops_context *ctx, const struct model *model, ops_tensor logits, int64_t first);

#endif
