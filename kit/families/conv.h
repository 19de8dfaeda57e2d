/* What cases need to know of convolution and pooling. Unless a work says channels first, its images are held
 * as [N, H, W, C] or [N, L, C], and the call permutes them. Filters are always in PyTorch's order. */
#ifndef OPS_KIT_FAMILIES_CONV_H
#define OPS_KIT_FAMILIES_CONV_H

#include "kit/work.h"

/* A pool has only the first. The expression's x0 is computed, so its place stays empty. */
enum { IMAGES, FILTERS, FILTER_BIAS, CONV_INPUTS, CONV_RESIDUAL };

/* Of an image with these sizes. A height of 0 leaves that axis out. */
struct shape image_shape(const struct work *work, int64_t images, int64_t channels, int64_t height,
                         int64_t width);

/* How many outputs a window makes along one of its axes, rounded down. */
int64_t outputs_along(const ops_window *window, int axis, int64_t input, int64_t taps);

enum { CONV, POOL };
extern const struct op conv_ops[];

#endif
