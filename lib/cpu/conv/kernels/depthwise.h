/* Depthwise convolution. Every sum is one chain of multiply-adds in the order of the taps.
 *
 * Parameters: a vocabulary. */
#include "cpu/conv/kernels/contract.h"
#include "cpu/elements/storage.h"

/* Each pixel is loaded once for all the windows that it is in. Returns the next row of weights. */
VECTOR_FN const char *sweep_pixels(int taps, int stride, vec sum[DEPTHWISE_PIXELS],
                                   const struct depthwise_tile *tile, ptrdiff_t at)
{
    enum { MOST_TAPS = 7 };
    const uintptr_t *from = tile->from, offset = tile->offset + (uintptr_t)at;
    const char *weights = tile->weights + at;
    for (int sweep = 0; sweep < tile->sweeps; sweep++, from += pixels_of_sweep(taps, stride)) {
        vec weight[MOST_TAPS];
        UNROLL
        for (int tap = 0; tap < taps; tap++, weights += tile->weight_pitch)
            weight[tap] = v_load(weights);
        UNROLL
        for (int pixel = 0; pixel < (DEPTHWISE_PIXELS - 1) * stride + taps; pixel++) {
            const vec x = v_in_register(v_load((const void *)(from[pixel] + offset)));
            UNROLL
            for (int tap = 0; tap < taps; tap++) {
                const int start = pixel - tap, window = start / stride;
                if (start >= 0 && start % stride == 0 && window < DEPTHWISE_PIXELS)
                    sum[window] = v_multiply_add(x, weight[tap], sum[window]);
            }
        }
    }
    return weights;
}

static void depthwise(const struct depthwise_tile *given)
{
    const struct depthwise_tile tile = *given;
    const vec low = v_set((real)tile.low), high = v_set((real)tile.high);
    for (int channel = 0; channel < tile.channels; channel += LANES) {
        const ptrdiff_t at = smaller(channel, tile.channels - LANES) * REAL_SIZE; /* the last steps back */
        vec sum[DEPTHWISE_PIXELS];
        UNROLL
        for (int i = 0; i < DEPTHWISE_PIXELS; i++)
            sum[i] = v_set(0);
#define IF_SWEEP(taps_, stride_) \
    tile.taps == (taps_) && tile.stride == (stride_) ? sweep_pixels(taps_, stride_, sum, &tile, at):
        const char *const last_row = EACH_SWEEP(IF_SWEEP) sweep_pixels(1, 1, sum, &tile, at);
        const vec bias = v_load(last_row) + v_set(0); /* so that no total is -0 */
        char *out = tile.out + at;
        UNROLL
        for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
            v_store(out, v_min(high, v_max(low, sum[i] + bias)));
            if (i + 1 == tile.pixels)
                break;
            out += tile.out_step;
        }
    }
}
