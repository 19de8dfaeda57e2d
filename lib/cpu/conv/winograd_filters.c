/* Transforms filters, in double, and lays them out for winograd.c. */
#include "os/for_size.h"

#include "cpu/conv/winograd_filters.h"

#include "cpu/conv/kernels/contract.h"
#include "cpu/conv/pixels.h"
#include "cpu/product/packed.h"

enum { TAPS = 3, MOST_LANES = 16 };

/* With fewer channels or filters, the transforms cost more than they save. */
enum { LEAST_CHANNELS = 16 };

/* Large squares take four times the memory of the filters. Layers with more pairs of a filter and a channel
 * have small images, and would wait for it. */
enum { MOST_PAIRS_FOR_LARGE = 256 * 256 };

static bool is_plain_3(const struct window_axis *axis)
{
    return axis->size == TAPS && axis->stride == 1 && axis->dilation == 1;
}

bool opsi_suits_winograd(const struct kernel_set *set, const struct conv *conv)
{
    const struct product *const product = &conv->product;
    const int32_t dtype = product->b.dtype;
    return product->map.flags & OPS_FAST_MATH && is_plain_3(&conv->across) && is_plain_3(&conv->down) &&
           least(conv->channels, product->map.shape[COLUMN]) >= LEAST_CHANNELS &&
           (dtype == OPS_F32 || dtype == OPS_F16 || (dtype == OPS_BF16 && !packs_in_pairs(set, dtype)));
}

int opsi_winograd_side(const struct conv *conv)
{
    return conv->channels * conv->product.map.shape[COLUMN] <= MOST_PAIRS_FOR_LARGE ? LARGE_SIDE : SMALL_SIDE;
}

int64_t opsi_winograd_bytes(const struct kernels *kernels, const struct conv *conv)
{
    const int64_t side = opsi_winograd_side(conv);
    return side * side * conv->channels * round_up(conv->product.map.shape[COLUMN], kernels->lanes) *
           (int64_t)sizeof(float);
}

/* The polynomial of three taps, at each point of kernels/winograd.h, and scaled for its inverse. */
static void transform_taps(int side, double *to, ptrdiff_t step, const double tap[TAPS])
{
    static const double of_small[][TAPS] = {
        {1, 0, 0}, {1. / 2, 1. / 2, 1. / 2}, {1. / 2, -1. / 2, 1. / 2}, {0, 0, 1}};
    static const double of_large[][TAPS] = {{1. / 4, 0, 0},
                                            {-1. / 6, -1. / 6, -1. / 6},
                                            {-1. / 6, 1. / 6, -1. / 6},
                                            {1. / 24, 1. / 12, 1. / 6},
                                            {1. / 24, -1. / 12, 1. / 6},
                                            {0, 0, 1}};
    for (int point = 0; point < side; point++) {
        const double *const factor = side == SMALL_SIDE ? of_small[point] : of_large[point];
        to[point * step] = factor[0] * tap[0] + factor[1] * tap[1] + factor[2] * tap[2];
    }
}

/* One channel of a vector of filters. */
static void pack_vector(const struct kernels *kernels, float *to, ptrdiff_t place_step,
                        const struct conv *conv, struct view from, int filters)
{
    const int side = opsi_winograd_side(conv);
    const ptrdiff_t size = (ptrdiff_t)dtype_size(from.dtype);
    float taps[TAPS][TAPS][MOST_LANES];
    from.row_step = (ptrdiff_t)conv->across.filter_stride * size;
    for (int row = 0; row < TAPS; row++) {
        struct view one = from;
        one.data += row * conv->down.filter_stride * size;
        kernels->elements.load((char *)taps[row], sizeof taps[0][0], &one, TAPS, filters);
    }
    for (int filter = 0; filter < kernels->lanes; filter++) {
        double half[LARGE_SIDE][TAPS], square[LARGE_SIDE * LARGE_SIDE];
        for (int row = 0; row < TAPS; row++)
            transform_taps(
                side, &half[0][row], TAPS,
                (const double[]){taps[row][0][filter], taps[row][1][filter], taps[row][2][filter]});
        for (int column = 0; column < side; column++)
            transform_taps(side, square + column, side, half[column]);
        for (int place = 0; place < side * side; place++)
            to[place * place_step + filter] = (float)square[place];
    }
}

void opsi_pack_winograd(const struct kernel_set *set, char *packed, const struct conv *conv, int64_t group)
{
    const struct kernels *const kernels = set->f32;
    const int64_t count = conv->product.map.shape[COLUMN], side = opsi_winograd_side(conv);
    float *to = (float *)packed;
    for (int64_t column = 0, width; column < count; column += width) {
        width = round_up(least(kernels->product->tile_columns, count - column), kernels->lanes);
        for (int64_t run = 0, depth; run < conv->channels; run += depth, to += side * side * depth * width) {
            depth = least(WINOGRAD_RUN, conv->channels - run);
            for (int64_t i = 0; i < depth * width; i += kernels->lanes) {
                const int64_t filter = column + i % width,
                              at[CONV_AXES] = {filter, run + i / width, 0, 0, group};
                pack_vector(kernels, to + i, (ptrdiff_t)(depth * width), conv,
                            pixels_at(&conv->product.b, at), (int)least(kernels->lanes, count - filter));
            }
        }
    }
}
