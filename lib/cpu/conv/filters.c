/* Packs filters. */
#include "os/for_size.h"

#include "cpu/conv/filters.h"

#include "cpu/conv/depthwise.h"
#include "cpu/conv/winograd_filters.h"
#include "cpu/product/packed.h"

#include <math.h>
#include <string.h>

enum filter_form opsi_filter_form(const struct kernel_set *set, const struct conv *conv)
{
    if (is_depthwise(conv) || !packs_in_panels(set, conv->product.b.dtype))
        return FILTERS_LAST;
    return opsi_suits_winograd(set, conv) ? WINOGRAD_PANELS : FILTER_PANELS;
}

static struct packed_layout layout_of(const struct kernel_set *set, const struct conv *conv)
{
    return packed_layout(set, conv->product.b.dtype, conv->product.k, conv->product.map.shape[COLUMN]);
}

void opsi_open_filters(const struct kernel_set *set, struct conv *conv, enum filter_form form)
{
    struct operand *const filters = &conv->product.b;
    const int64_t *const shape = conv->product.map.shape, all = shape[COLUMN] * shape[CHANNEL_GROUP];
    const struct packed_layout layout = layout_of(set, conv);
    filters->stride[CHANNEL_GROUP] = form == FILTERS_LAST ? shape[COLUMN] : layout.depth * layout.columns;
    if (form != FILTERS_LAST)
        return;
    filters->packed = false;
    filters->stride[COLUMN] = 1;
    filters->stride[ROW] = all;
    conv->across.filter_stride = all * conv->channels;
    conv->down.filter_stride = all * conv->channels * conv->across.size;
}

static int64_t group_bytes(const struct kernel_set *set, const struct conv *conv, enum filter_form form)
{
    const struct packed_layout layout = layout_of(set, conv);
    switch (form) {
    case WINOGRAD_PANELS: return opsi_winograd_bytes(set->f32, conv);
    case FILTER_PANELS: return bytes_of(layout.dtype, layout.depth * layout.columns);
    default: return bytes_of(layout.dtype, conv->product.k * conv->product.map.shape[COLUMN]);
    }
}

/* Filters that are packed without OPS_FAST_MATH may serve OPS_REPRODUCIBLE. */
static const struct kernel_set *packing_set(const ops_handle *handle, const struct map *map)
{
    return set_for(handle->state, map->flags & OPS_FAST_MATH ? OPS_FAST_MATH : OPS_REPRODUCIBLE, map->is_f64);
}

int64_t opsi_cpu_filters_size(const ops_handle *handle, const struct conv *conv)
{
    const struct kernel_set *const set = packing_set(handle, &conv->product.map);
    const enum filter_form form = opsi_filter_form(set, conv);
    return conv->product.map.shape[CHANNEL_GROUP] * group_bytes(set, conv, form) +
           (form == FILTER_PANELS ? CACHE_LINE : 0);
}

/* The weights that some filters have at one place in k. */
static void copy_weights(char *to, const struct conv *conv, int64_t group, int64_t first, int64_t count,
                         int64_t depth)
{
    const struct operand *const filters = &conv->product.b;
    const int64_t tap = depth / conv->channels, size = dtype_size(filters->dtype);
    const int64_t offset = group * filters->stride[CHANNEL_GROUP] +
                           depth % conv->channels * filters->stride[ROW] +
                           tap / conv->across.size * conv->down.filter_stride +
                           tap % conv->across.size * conv->across.filter_stride;
    for (int64_t filter = first; filter < first + count; filter++, to += size)
        memcpy(to, filters->data + (offset + filter * filters->stride[COLUMN]) * size, (size_t)size);
}

static void pack_filters_last(char *to, const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    for (int64_t depth = 0; depth < conv->product.k; depth++)
        for (int64_t group = 0; group < shape[CHANNEL_GROUP]; group++) {
            copy_weights(to, conv, group, 0, shape[COLUMN], depth);
            to += bytes_of(conv->product.b.dtype, shape[COLUMN]);
        }
}

enum { WIDEST_ROW = 256 }; /* of a panel, in bytes */

static bool row_is_finite(const struct kernel_set *set, const struct view *row, int columns)
{
    float weights[WIDEST_ROW];
    set->f32->elements.load((char *)weights, 0, row, 1, columns);
    bool finite = true;
    for (int i = 0; i < columns; i++)
        finite = finite && isfinite(weights[i]);
    return finite;
}

/* Filters are no matrix, so a few rows at a time become one. Returns whether the weights are finite. */
static bool pack_panels(const struct kernel_set *set, char *to, const struct conv *conv, int64_t group)
{
    enum { ROWS = 4 };
    bool finite = true;
    const struct packed_layout layout = layout_of(set, conv);
    const int64_t count = conv->product.map.shape[COLUMN];
    _Alignas(double) char part[ROWS][WIDEST_ROW];
    const struct view from = {part[0], layout.dtype, WIDEST_ROW, (ptrdiff_t)dtype_size(layout.dtype)};
    for (int64_t column = 0; column < count; column += layout.width)
        for (int64_t depth = 0; depth < conv->product.k; depth += ROWS) {
            const int rows = (int)least(ROWS, conv->product.k - depth),
                      columns = (int)least(layout.width, count - column);
            for (int row = 0; row < rows; row++) {
                const struct view weights = view_at(from, row, 0);
                copy_weights(weights.data, conv, group, column, columns, depth + row);
                finite = finite && row_is_finite(set, &weights, columns);
            }
            opsi_cpu_pack_part(set, &layout, packed_panel(&layout, to, depth, column), &from, rows, columns);
        }
    return finite;
}

ops_status opsi_cpu_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv)
{
    const struct kernel_set *const set = packing_set(ctx->handle, &conv->product.map);
    const enum filter_form form = opsi_filter_form(set, conv);
    const int64_t groups = conv->product.map.shape[CHANNEL_GROUP];
    const int64_t pitch = group_bytes(set, conv, form);
    if (form == FILTERS_LAST)
        pack_filters_last(packed, conv);
    for (int64_t group = 0; group < groups && form == WINOGRAD_PANELS; group++)
        opsi_pack_winograd(set, (char *)packed + group * pitch, conv, group);
    if (form == FILTER_PANELS) {
        bool *const finite = (bool *)packed + groups * pitch;
        *finite = true;
        for (int64_t group = 0; group < groups; group++)
            *finite &= pack_panels(set, (char *)packed + group * pitch, conv, group);
    }
    return OPS_OK;
}
