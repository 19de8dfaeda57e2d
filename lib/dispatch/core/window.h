/* Contract: where a window lies along one axis of an image. Device code includes this too. */
#ifndef OPS_DISPATCH_CORE_WINDOW_H
#define OPS_DISPATCH_CORE_WINDOW_H

#include <stdint.h>

/* Tap t of output o is at o * stride + t * dilation - before. Outside 0 to input - 1, that is padding. */
struct window_axis {
    int64_t input, size;
    int64_t filter_stride; /* from one tap of the filters to the next, in elements */
    int32_t stride, dilation, before, after;
};

#endif
