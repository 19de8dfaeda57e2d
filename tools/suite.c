/* What whole models spend their time on. A token's weights are too large for a board's caches, and need no
 * rotating. */
#include "suite.h"

#include "kit/families.h"

enum { FAST = OPS_FAST_MATH };

static const struct layer {
    const char *name, *op;
    struct shape shape;
    ops_dtype weights;
    unsigned flags;
    const char *expression;
    int64_t group_size;
} layers[] = {
    {"token, bf16", "linear", {3, {1, 8192, 4096}}, .weights = OPS_BF16},
    {"token, q8_0", "linear", {3, {1, 16384, 4096}}, OPS_Q8_0, .flags = FAST},
    {"token, q4_0", "linear", {3, {1, 32768, 4096}}, OPS_Q4_0, .flags = FAST},
    {"token, q4_k", "linear", {3, {1, 32768, 4096}}, OPS_Q4_K, .flags = FAST},
    {"prompt, f32", "linear", {3, {128, 2048, 2048}}, .weights = OPS_F32},
    {"prompt, bf16", "linear", {3, {128, 2048, 2048}}, OPS_BF16, .flags = FAST},
    {"prompt, q8_0", "linear", {3, {128, 2048, 2048}}, OPS_Q8_0, .flags = FAST},
    {"prompt, q4_k", "linear", {3, {128, 2048, 2048}}, OPS_Q4_K, .flags = FAST},
    {"attention, token", "attention", {6, {1, 32, 8, 1, 2048, 64}}, .weights = OPS_F16},
    {"attention, prompt", "attention", {6, {1, 12, 12, 256, 256, 64}}, .weights = OPS_F32},
    {"RMS norm", "rms_norm", .shape = {2, {512, 2048}}},
    {"silu(x0) * x1", "map", {2, {128, 8192}}, .expression = "silu(x0) * x1"},
    {"conv 3x3", "conv", {6, {1, 64, 56, 56, 64, 3}}, .weights = OPS_F32},
    {"conv 3x3, fast", "conv", {6, {1, 64, 56, 56, 64, 3}}, OPS_F32, .flags = FAST},
    {"depthwise 3x3", "conv", {6, {1, 144, 56, 56, 144, 3}}, OPS_F32, .group_size = 1},
};

const char *suite_layer(struct work *work, int number)
{
    if (number == COUNT(layers))
        return NULL;
    const struct layer *const layer = &layers[number];
    const struct op *const op = op_named(layer->op);
    *work = settled((struct work){op, layer->shape, OPS_F32, layer->weights,
                                  .flags = layer->flags | (op->takes & TAKES_WEIGHTS ? OPS_TRANS_B : 0),
                                  .expression = layer->expression, .alpha = 1, .epsilon = 1e-5,
                                  .group_size = layer->group_size, .lossless = true,
                                  .constant = op->takes & (TAKES_WEIGHTS | TAKES_FILTERS)});
    return layer->name;
}
