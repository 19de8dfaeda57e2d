/* Which taps of which windows fall on x, and not on its padding. */
#ifndef OPS_CPU_CONV_GEOMETRY_H
#define OPS_CPU_CONV_GEOMETRY_H

#include "cpu/runtime/integers.h"
#include "dispatch/core/window.h"

#include <stdbool.h>

/* Never reversed. */
struct range {
    int64_t first, end;
};

static inline int64_t length_of(struct range range)
{
    return range.end - range.first;
}

static inline bool holds(struct range range, int64_t place)
{
    return place >= range.first && place < range.end;
}

static inline int64_t place_of(const struct window_axis *axis, int64_t output, int64_t tap)
{
    return output * axis->stride + tap * axis->dilation - axis->before;
}

/* How many steps it takes to cover a distance, kept within a range. */
static inline int64_t steps_within(struct range range, int64_t distance, int32_t step)
{
    const int64_t steps = distance <= 0 || step == 1 ? distance : (distance - 1) / step + 1;
    return least(greatest(steps, range.first), range.end);
}

/* Of some taps of one window, those that fall on x. */
static inline struct range taps_inside(const struct window_axis *axis, int64_t output, struct range taps)
{
    const int64_t start = place_of(axis, output, 0);
    taps.first = steps_within(taps, -start, axis->dilation);
    taps.end = steps_within(taps, axis->input - start, axis->dilation);
    return taps;
}

/* Of some windows, those that have all these taps on x. */
static inline struct range outputs_inside(const struct window_axis *axis, struct range outputs,
                                          struct range taps)
{
    outputs.first = steps_within(outputs, -place_of(axis, 0, taps.first), axis->stride);
    outputs.end = steps_within(outputs, axis->input - place_of(axis, 0, taps.end - 1), axis->stride);
    return outputs;
}

/* The part of x that some windows span. */
static inline struct range places_under(const struct window_axis *axis, struct range outputs)
{
    const int64_t first = least(greatest(place_of(axis, outputs.first, 0), 0), axis->input);
    const int64_t end = place_of(axis, outputs.end - 1, axis->size - 1) + 1;
    return (struct range){first, greatest(first, least(end, axis->input))};
}

#endif
