/* Convolution and pooling by their definitions, one output element at a time. */
#include "os/for_size.h"

#include "reference/solvers.h"

#include <string.h>

struct tap {
    int64_t row, column, channel;
};

static int64_t place_of(const struct window_axis *axis, int64_t output, int64_t tap)
{
    return output * axis->stride + tap * axis->dilation - axis->before;
}

static bool is_inside(const struct window_axis *axis, int64_t place)
{
    return place >= 0 && place < axis->input;
}

/* The offset of a tap in x. False for padding. */
static bool find_in_x(int64_t *offset, const struct conv *conv, const int64_t index[OPS_MAX_RANK],
                      struct tap tap)
{
    const int64_t at[OPS_MAX_RANK] = {[COLUMN] = tap.channel,
                                      [ACROSS] = place_of(&conv->across, index[ACROSS], tap.column),
                                      [DOWN] = place_of(&conv->down, index[DOWN], tap.row),
                                      [IMAGE] = index[IMAGE],
                                      [CHANNEL_GROUP] = index[CHANNEL_GROUP]};
    *offset = offset_of(&conv->product.a, at);
    return is_inside(&conv->across, at[ACROSS]) && is_inside(&conv->down, at[DOWN]);
}

/* Packed filters are dense, and contiguous in k. */
static int64_t weight_offset(const struct conv *conv, int64_t group, int64_t filter, struct tap tap,
                             bool packed)
{
    const int64_t *const stride = conv->product.b.stride;
    if (packed)
        return (group * conv->product.map.shape[COLUMN] + filter) * conv->product.k +
               (tap.row * conv->across.size + tap.column) * conv->channels + tap.channel;
    return group * stride[CHANNEL_GROUP] + filter * stride[COLUMN] + tap.channel * stride[ROW] +
           tap.row * conv->down.filter_stride + tap.column * conv->across.filter_stride;
}

static double convolved(const struct conv *conv, const int64_t index[OPS_MAX_RANK])
{
    const struct operand *const x = &conv->product.a, *const filters = &conv->product.b;
    const int64_t weight_step = filters->packed ? 1 : filters->stride[ROW];
    struct sum sum = {0, 0};
    for (struct tap tap = {0}; tap.row < conv->down.size && conv->channels > 0; tap.row++)
        for (tap.column = 0; tap.column < conv->across.size; tap.column++) {
            int64_t pixel;
            const bool inside = find_in_x(&pixel, conv, index, tap);
            const int64_t weights =
                weight_offset(conv, index[CHANNEL_GROUP], index[COLUMN], tap, filters->packed);
            for (int64_t channel = 0; channel < conv->channels; channel++)
                add_product(&sum, inside ? read_at(x, pixel + channel * x->stride[COLUMN]) : 0,
                            read_at(filters, weights + channel * weight_step), conv->product.map.is_f64);
        }
    return total_of(sum);
}

static double pooled(const struct conv *conv, const int64_t index[OPS_MAX_RANK])
{
    const struct window_axis *const across = &conv->across, *const down = &conv->down;
    const double sign = conv->pool == OPS_REDUCE_MIN ? -1 : 1;
    struct sum sum = {0, 0};
    double highest = -INFINITY, count = 0;
    for (struct tap tap = {.channel = index[COLUMN]}; tap.row < down->size; tap.row++)
        for (tap.column = 0; tap.column < across->size; tap.column++) {
            int64_t offset;
            if (find_in_x(&offset, conv, index, tap)) {
                const double x = read_at(&conv->product.a, offset);
                add_to(&sum, x);
                highest = isnan(x) || sign * x > highest ? sign * x : highest;
                count++;
            } else if (conv->counts_padding) {
                count += place_of(across, index[ACROSS], tap.column) < across->input + across->after &&
                         place_of(down, index[DOWN], tap.row) < down->input + down->after;
            }
        }
    return conv->pool == OPS_REDUCE_SUM    ? total_of(sum)
           : conv->pool == OPS_REDUCE_MEAN ? total_of(sum) / count
                                           : sign * highest;
}

static void solve_element(const void *problem, int64_t number)
{
    const struct conv *const conv = problem;
    const struct map *const map = &conv->product.map;
    int64_t index[OPS_MAX_RANK] = {0};
    double input[MAX_INPUTS];
    count_out(index, map->shape, COLUMN, CONV_AXES, number);
    read_inputs(input, map, index);
    input[0] += conv->pool ? pooled(conv, index) : convolved(conv, index);
    write_result(map, index, input);
}

void opsi_reference_conv(const struct team *team, const struct conv *conv)
{
    const int64_t count = size_of_axes(&conv->product.map, COLUMN, CONV_AXES);
    solve_each(team, (struct each){solve_element, conv, count, 0},
               (double)conv->across.size * (double)conv->down.size + (double)conv->product.k);
}

int64_t opsi_reference_filters_size(const ops_handle *handle, const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    (void)handle;
    return bytes_of(conv->product.b.dtype, shape[CHANNEL_GROUP] * shape[COLUMN] * conv->product.k);
}

ops_status opsi_reference_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv)
{
    const struct operand *const filters = &conv->product.b;
    const int64_t size = dtype_size(filters->dtype);
    const int64_t count = opsi_reference_filters_size(ctx->handle, conv) / size;
    const int64_t shape[] = {conv->channels, conv->across.size, conv->down.size,
                             conv->product.map.shape[COLUMN], conv->product.map.shape[CHANNEL_GROUP]};
    for (int64_t number = 0; number < count; number++) {
        int64_t at[OPS_MAX_RANK];
        count_out(at, shape, 0, CONV_AXES, number);
        const int64_t offset = weight_offset(conv, at[4], at[3], (struct tap){at[2], at[1], at[0]}, false);
        memcpy((char *)packed + number * size, element_at(filters, offset), (size_t)size);
    }
    return OPS_OK;
}
