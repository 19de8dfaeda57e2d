/* The layers of some convolutional classifiers, with their batch normalisation folded in. */
#ifndef OPS_BENCH_VISION_NETWORKS_H
#define OPS_BENCH_VISION_NETWORKS_H

#include <stdbool.h>

enum layer_kind { CONVOLUTION, MAXIMUM, MEAN_OF_ALL };
enum activation { LINEAR, RELU, RELU6 };

/* Map 0 is the photo, and layer i makes map i + 1. Padding is half of the taps, rounded down. */
enum { NO_MAP = -1, MOST_LAYERS = 64, COLOURS = 3, CLASSES = 1000 };

struct layer {
    enum layer_kind kind;
    int input, residual;
    int channels, taps, stride, groups; /* the first of its output */
    enum activation activation;
};

struct network {
    struct layer layers[MOST_LAYERS];
    int count;
};

#define NETWORK_NAMES "resnet18, resnet50 or mobilenet_v2"

/* False for another name. */
bool build_network(struct network *network, const char *name);

static inline int channels_of(const struct network *network, int map)
{
    return map == 0 ? COLOURS : network->layers[map - 1].channels;
}

#endif
