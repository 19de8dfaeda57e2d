/* Contract: the kernels of convolution and pooling that products do not have. Lanes go along the channels of
 * a pixel, which are contiguous reals. A kernel takes at least a vector of them, and touches no others. */
#ifndef OPS_CPU_CONV_KERNELS_CONTRACT_H
#define OPS_CPU_CONV_KERNELS_CONTRACT_H

#include "cpu/elements/contract.h"
#include "dispatch/core/order.h"

/* A depthwise kernel computes these many neighbours in a row. */
enum { DEPTHWISE_PIXELS = 8 };

/* A sweep is some neighbouring taps of a filter's row, under which the tile's windows share their pixels. */
#define EACH_SWEEP(X) \
    X(3, 1) X(3, 2) X(5, 1) X(7, 1) /* the taps and the stride; otherwise a sweep is one tap */

static inline int pixels_of_sweep(int taps, int stride)
{
    return (DEPTHWISE_PIXELS - 1) * stride + taps;
}

/* out = the sum of x times the weights, and then the bias, between two bounds. */
struct depthwise_tile {
    const uintptr_t *from; /* the pixels of each sweep, less the offset */
    uintptr_t offset;
    int sweeps, taps, stride;
    const char *weights; /* a row for each tap, and then the bias */
    ptrdiff_t weight_pitch;
    int pixels, channels; /* that are stored */
    double low, high;
    char *out;
    ptrdiff_t out_step;
};

/* Neighbouring windows of the same size, with no padding in them. */
struct pool_windows {
    const char *from;
    ptrdiff_t row_step, tap_step, window_step;
    int64_t rows, taps;
    int count, channels;
    ops_reduction how;
    bool continues; /* from what out holds */
    double divisor; /* 0 for none */
    char *out;
    ptrdiff_t out_step;
};

/* Winograd's F(m x m, 3 x 3) works on squares of side m + 2, which is one of these. */
enum { SMALL_SIDE = 4, LARGE_SIDE = 6 };

/* A staged row holds a run of so many channels for each of two places in a square. */
enum { WINOGRAD_RUN = 128 };

struct conv_kernels {
    void (*pool)(const struct pool_windows *windows);
    void (*depthwise)(const struct depthwise_tile *tile); /* NULL in f64 */

    /* These two take whole vectors, and are NULL in f64. The first transforms a square of pixels, given row
     * by row, to staged rows that are `pitch` apart. The second transforms a square of sums that far apart,
     * and leaves the outputs in its first places. */
    void (*to_winograd)(int side, char *to, ptrdiff_t pitch, const uintptr_t *from, int channels);
    void (*from_winograd)(int side, char *sums, ptrdiff_t pitch, int channels);
};

#endif
