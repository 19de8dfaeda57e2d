/* ResNet-18 on one device. Any failure ends the program. */
#ifndef RESNET_NETWORK_H
#define RESNET_NETWORK_H

#include "inputs.h"

enum { STAGES = 4, BLOCKS = 2, MOST_BUFFERS = 64 };

/* With its batch normalisation folded in. */
struct convolution {
    int size, stride;
    ops_tensor weights; /* [outputs, size * size * inputs], packed */
    ops_tensor bias;
};

/* Feature maps are [height, width, channels], and lie inside a border of zeros that is their padding. */
struct stage {
    struct convolution first[BLOCKS], second[BLOCKS], shortcut;
    ops_tensor features, hidden;
};

struct network {
    ops_context ctx;
    ops_expr unchanged, relu, relu_of_sum, largest;
    struct convolution stem;
    struct stage stages[STAGES];
    ops_tensor head_weights, head_bias, ones;
    ops_tensor photo, padded_photo, stem_features, half_pooled, averages, logits;
    void *patches;
    size_t band_size; /* bytes of patches to gather at a time */
    void *buffers[MOST_BUFFERS];
    int buffer_count;
};

void network_open(struct network *net, struct checkpoint *checkpoint);
void network_close(struct network *net);
/* One upload, the layers, one download. */
void network_run(const struct network *net, float pixels[SIDE][SIDE][COLOURS], float logits[CLASSES]);

#endif
