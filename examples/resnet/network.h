/* ResNet-18 or ResNet-50 on one device. Any failure ends the program. */
#ifndef RESNET_NETWORK_H
#define RESNET_NETWORK_H

#include "common/device.h"
#include "inputs.h"

enum { MOST_BLOCKS = 16, MOST_DEPTH = 3 };

/* With its batch normalisation folded in. One that is absent has no bias. */
struct convolution {
    ops_tensor filters, bias;
    ops_window window;
};

struct block {
    struct convolution layers[MOST_DEPTH], shortcut;
};

struct network {
    struct device device;
    ops_dtype dtype;
    unsigned flags;
    int block_count, depth; /* the second in layers of a block */
    struct convolution stem;
    struct block blocks[MOST_BLOCKS];
    ops_tensor head_weights, head_bias, means, deviations;
    ops_tensor photo, input, logits; /* the first two are [height, width, colours] */
    void *features[2], *hidden[2];   /* room for any feature map */
    ops_graph *graph;
};

void network_open(struct network *net, struct checkpoint *checkpoint, ops_dtype dtype, unsigned flags);
void network_close(struct network *net);

/* From the photo's bytes to the logits, both on the device. */
void network_forward(const struct network *net, const ops_context *ctx);

#endif
