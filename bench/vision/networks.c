/* Each function adds layers, and returns the map that the last one makes. */
#include "bench/vision/networks.h"

#include <string.h>

static int add(struct network *network, struct layer layer)
{
    network->layers[network->count] = layer;
    return ++network->count;
}

static int dense(struct network *network, int x, int channels, int taps, int stride, int residual,
                 enum activation activation)
{
    return add(network, (struct layer){CONVOLUTION, x, residual, channels, taps, stride, 1, activation});
}

static void classify(struct network *network, int x)
{
    x = add(network, (struct layer){MEAN_OF_ALL, x, NO_MAP, channels_of(network, x), 1, 1, 1, LINEAR});
    dense(network, x, CLASSES, 1, 1, NO_MAP, LINEAR);
}

static int residual_block(struct network *network, int x, int width, int stride, bool bottleneck)
{
    const int channels = bottleneck ? 4 * width : width;
    const int shortcut =
        channels_of(network, x) == channels ? x : dense(network, x, channels, 1, stride, NO_MAP, LINEAR);
    if (bottleneck)
        x = dense(network, x, width, 1, 1, NO_MAP, RELU);
    x = dense(network, x, width, 3, stride, NO_MAP, RELU);
    return dense(network, x, channels, bottleneck ? 1 : 3, 1, shortcut, RELU);
}

static void resnet(struct network *network, const int blocks[4], bool bottleneck)
{
    int x = dense(network, 0, 64, 7, 2, NO_MAP, RELU);
    x = add(network, (struct layer){MAXIMUM, x, NO_MAP, 64, 3, 2, 1, LINEAR});
    for (int stage = 0; stage < 4; stage++)
        for (int block = 0; block < blocks[stage]; block++)
            x = residual_block(network, x, 64 << stage, stage > 0 && block == 0 ? 2 : 1, bottleneck);
    classify(network, x);
}

static int inverted_residual(struct network *network, int x, int expansion, int channels, int stride)
{
    const int hidden = expansion * channels_of(network, x),
              residual = channels_of(network, x) == channels ? x : NO_MAP;
    if (expansion > 1)
        x = dense(network, x, hidden, 1, 1, NO_MAP, RELU6);
    x = add(network, (struct layer){CONVOLUTION, x, NO_MAP, hidden, 3, stride, hidden, RELU6});
    return dense(network, x, channels, 1, 1, residual, LINEAR);
}

static void mobilenet_v2(struct network *network)
{
    static const struct {
        int expansion, channels, blocks, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    int x = dense(network, 0, 32, 3, 2, NO_MAP, RELU6);
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        for (int block = 0; block < stages[i].blocks; block++)
            x = inverted_residual(network, x, stages[i].expansion, stages[i].channels,
                                  block == 0 ? stages[i].stride : 1);
    classify(network, dense(network, x, 1280, 1, 1, NO_MAP, RELU6));
}

bool build_network(struct network *network, const char *name)
{
    network->count = 0;
    if (strcmp(name, "resnet18") == 0)
        resnet(network, (const int[]){2, 2, 2, 2}, false);
    else if (strcmp(name, "resnet50") == 0)
        resnet(network, (const int[]){3, 4, 6, 3}, true);
    else if (strcmp(name, "mobilenet_v2") == 0)
        mobilenet_v2(network);
    return network->count > 0;
}
