/* A network on one device, with random weights and a random photo that are the same on every device. */
#ifndef OPS_BENCH_VISION_MODEL_H
#define OPS_BENCH_VISION_MODEL_H

#include "bench/vision/networks.h"
#include "kit/basics.h"

struct setup {
    ops_dtype dtype;
    unsigned flags;
    bool channels_first;
    int64_t height, width;
};

struct step {
    ops_tensor filters, bias;
    ops_window window;
    ops_expr expr;
};

/* Its memory lasts until arrays_release. */
struct model {
    const struct network *network;
    unsigned flags;
    ops_tensor maps[MOST_LAYERS + 1];
    struct step steps[MOST_LAYERS];
};

void place_model(struct model *model, const ops_context *ctx, const struct network *network,
                 struct setup setup);
void run_layer(const struct model *model, const ops_context *ctx, int number);
double layer_multiply_adds(const struct model *model, int number);
void read_logits(const struct model *model, const ops_context *ctx, double logits[CLASSES]);

#endif
