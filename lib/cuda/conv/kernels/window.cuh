/* Finds the window of a pixel, and the taps in it. */
#pragma once

#include "cuda/conv/arguments.h"
#include "cuda/device/storage.cuh"

/* A window or a filter. `start` is its first tap, which in a window may be padding. */
struct Line {
    uint64_t start;
    int64_t y, x;
};

/* A pixel's number counts on through the images and the groups. */
DEVICE_FN Line window_of(const conv_arguments &p, uint32_t pixel, uint32_t &group)
{
    const int64_t x = (int64_t)take_remainder(pixel, p.width) * p.across.stride - p.across.before;
    const int64_t y = (int64_t)take_remainder(pixel, p.height) * p.down.stride - p.down.before;
    const uint64_t image = take_remainder(pixel, p.images);
    group = pixel;
    return {(uint64_t)p.x.data + (uint64_t)group * p.x.stride[CHANNEL_GROUP] + image * p.x.stride[IMAGE] +
                (uint64_t)y * p.x.stride[DOWN] + (uint64_t)x * p.x.stride[ACROSS],
            y, x};
}

/* The image and each padding are under 2^31 long, so what lies before the image wraps to beyond it. */
DEVICE_FN bool is_inside(const window_axis &axis, int64_t start, uint32_t tap)
{
    return (uint32_t)start + tap * axis.dilation < (uint32_t)axis.input;
}

struct Tap {
    uint32_t row, column, channel;

    DEVICE_FN static Tap at(const walk &in, uint32_t k)
    {
        const uint32_t channel = take_remainder(k, in.channels), column = take_remainder(k, in.taps);
        return {k, column, channel};
    }

    DEVICE_FN uint64_t offset(const walk &in) const
    {
        return row * in.row_step + column * in.tap_step + channel * in.channel_step;
    }

    DEVICE_FN bool is_inside(const conv_arguments &p, const Line &window) const
    {
        return ::is_inside(p.down, window.y, row) & ::is_inside(p.across, window.x, column);
    }
};

/* A quad of a depthwise layer or a pool, in which the map's channels are all those of x. */
struct Place {
    uint32_t batch, pixel, channel;
    int channels; /* 0 past the last quad */
    Line window;  /* at the first channel */
    uint32_t group;
};

DEVICE_FN Place place_of(const conv_arguments &p, uint32_t quad)
{
    uint32_t batch = min(quad, p.quads - 1);
    const uint32_t inner = take_remainder(batch, p.pixels_first ? p.row_tiles : p.column_tiles);
    const uint32_t outer = take_remainder(batch, p.pixels_first ? p.column_tiles : p.row_tiles);
    Place place = {batch, p.pixels_first ? inner : outer, (p.pixels_first ? outer : inner) * QUAD};
    place.channels = quad < p.quads ? within(place.channel, p.n, QUAD) : 0;
    place.window = window_of(p, batch * p.m + place.pixel, place.group);
    place.window.start += place.channel * p.x.stride[COLUMN];
    return place;
}

/* Of the output, or of an input of the expression. */
DEVICE_FN char *address_in(const conv_arguments &p, const view &v, uint32_t batch, uint32_t pixel,
                           uint32_t channel)
{
    return locate<FIRST_BATCH>(v, p.axes, batch) + pixel * v.stride[NEXT_PIXEL] +
           channel * v.stride[NEXT_CHANNEL];
}
