/* A recipe for a convolution or a pool on awkward operands, which is run on every target and judged. */
#ifndef OPS_KIT_FAMILIES_CONV_CASE_H
#define OPS_KIT_FAMILIES_CONV_CASE_H

#include "kit/check.h"
#include "kit/families/conv.h"

struct conv_case {
    int64_t images, channels, height, width; /* a height of 0 makes one spatial axis */
    int64_t filters;
    ops_window window; /* with its size */
    ops_reduction pool;
    bool rounds_up; /* a pool's output, where it may */
    struct storage x, weights, out, bias, residual;
    bool channels_first, packed;
    bool in_place, broadcasts; /* the residual is the output, or has fewer elements */
    const char *expression;    /* no steeper than gelu; it may read x1 */
    enum fill fill;
    unsigned flags;
};

/* Dense and channels last, with a bias, and padding that keeps the size. */
struct conv_case plain_conv(ops_dtype dtype, int64_t channels, int64_t side, int64_t filters, int64_t taps);
struct conv_case plain_pool(ops_dtype dtype, ops_reduction how, int64_t channels, int64_t side, int64_t taps);

/* Draws strides, dilations and padding that suit the sizes. */
void draw_window(struct conv_case *c);
/* Draws the types and arrangements. */
void draw_conv_storage(struct conv_case *c, bool is_f64);
void draw_conv_epilogue(struct conv_case *c);

/* Whether a test should run it. */
bool takes_conv(const struct conv_case *c);
/* It names the case for a failure to print. */
struct job conv_job(const struct conv_case *c);
void check_conv(const struct conv_case *c);

#endif
