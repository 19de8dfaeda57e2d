/* A BERT that makes one unit vector of a text, on one device. Any failure ends the program. */
#ifndef EMBED_ENCODER_H
#define EMBED_ENCODER_H

#include "common/device.h"

/* Those of a linear layer, or a norm's gamma and beta. */
struct affine {
    ops_tensor weights, bias;
};

struct layer {
    struct affine q, k, v, output, attention_norm, up, down, mlp_norm;
};

/* The most tokens in a batch, padding included. */
enum { BATCH_TOKENS = 2048 };

struct encoder {
    struct device device;
    int64_t layer_count, width, hidden, heads, vocabulary;
    int64_t longest; /* text, in tokens */
    double epsilon;
    bool pools_first; /* token alone, and not the mean of all */
    ops_dtype dtype;  /* of the linear layers, and of what goes into them: f32 or f16 */

    ops_tensor words, places, kinds; /* the embeddings */
    struct affine embedding_norm;
    struct layer *layers;
    ops_tensor unit; /* the gamma with which an RMS norm gives a length of 1 */

    /* Room for a batch. The input is uploaded in one piece: the ids of each text, and then the lengths. */
    ops_tensor input, numbers; /* the second counts up from 0 */
    ops_tensor x, change, q, k, v, mixed, widened, vectors;

    ops_graph *graph; /* the latest, for this shape of batch */
    int64_t texts, tokens;
};

/* The first step of opening. */
void read_settings(struct encoder *encoder, const char *folder);

void encoder_open(struct encoder *encoder, const char *folder, ops_dtype dtype);
void encoder_close(struct encoder *encoder);

/* `input` has `tokens` ids for each text, padded with any id, and then each text's length. */
void encode(struct encoder *encoder, float *vectors, const int32_t *input, int64_t texts, int64_t tokens);

#endif
