/* Lays memory out as streams for a kernel to prefetch, at a pace that keeps the memory busy throughout. */
#include "cpu/product/prefetch.h"

/* One stream takes half as long again on Sapphire Rapids, and eight are slower than four on Zen 4. */
enum { MOST_STREAMS = 4 };

/* The steps of k that the kernel takes over one whole panel. */
static int steps_per_panel(const struct plan *plan, int rows, int depth)
{
    const int across = plan->method.access == ACCESS_DOT ? plan->panel.width / DOT_COLUMNS : 1;
    return depth / plan->method.step * across * (int)divide_up(rows, plan->method.height);
}

/* Over these many steps, as thinly as will do. */
static struct prefetch_range spread(int rows, ptrdiff_t row_bytes, ptrdiff_t pitch, int steps)
{
    const int lines = rows * (int)divide_up(row_bytes, CACHE_LINE);
    const int streams = lines <= steps ? 1 : lines <= 2 * steps ? 2 : MOST_STREAMS;
    const int stream_rows = (int)divide_up(rows, streams), row_steps = steps / stream_rows;
    const int64_t even = row_steps > 0 ? divide_up(row_bytes, row_steps) : CACHE_LINE;
    const int64_t advance = even < CACHE_LINE / 2 ? CACHE_LINE / 2 : least(even, CACHE_LINE);
    return (struct prefetch_range){.row_bytes = (uintptr_t)row_bytes,
                                   .pitch = (uintptr_t)pitch,
                                   .streams = (uintptr_t)streams,
                                   .spread = (uintptr_t)(pitch * stream_rows),
                                   .advance = (uintptr_t)advance,
                                   .steps = stream_rows * (int)divide_up(row_bytes, advance)};
}

struct prefetch_range opsi_stream_range(ptrdiff_t bytes, int steps)
{
    return spread(MOST_STREAMS, bytes / MOST_STREAMS, bytes / MOST_STREAMS, steps);
}

struct prefetch_range opsi_panel_range(const struct plan *plan, const struct view *b, int rows, int depth)
{
    const ptrdiff_t element = (ptrdiff_t)dtype_size(b->dtype);
    const int steps = steps_per_panel(plan, rows, depth);
    if (plan->method.access == ACCESS_PACKED)
        return opsi_stream_range((ptrdiff_t)bytes_of(b->dtype, round_up(depth, 4) * plan->panel.width),
                                 steps);
    /* A row that starts inside a cache line also ends inside one. Along n, that is the next panel's first. */
    if (b->column_step == element && !has_blocks(b->dtype))
        return spread(depth, plan->panel.width * element, b->row_step, steps);
    if (b->row_step != element)
        return (struct prefetch_range){.steps = 0};
    const bool aligned = ((uintptr_t)b->data | (uintptr_t)b->column_step) % CACHE_LINE == 0;
    return spread(plan->panel.width, (ptrdiff_t)bytes_of(b->dtype, depth) + (aligned ? 0 : CACHE_LINE - 1),
                  b->column_step, steps);
}

struct prefetch_range opsi_rows_range(const struct view *corner, int rows, int columns)
{
    if (corner->column_step != dtype_size(corner->dtype))
        return (struct prefetch_range){.steps = 0};
    const uintptr_t start = (uintptr_t)corner->data, pitch = (uintptr_t)corner->row_step;
    const uintptr_t bytes =
        (uintptr_t)(columns * corner->column_step) + ((start | pitch) % CACHE_LINE == 0 ? 0 : CACHE_LINE - 1);
    return (struct prefetch_range){.at = start,
                                   .row_end = start + bytes,
                                   .row_bytes = bytes,
                                   .pitch = pitch,
                                   .streams = 1,
                                   .advance = CACHE_LINE,
                                   .steps = rows * (int)((bytes + CACHE_LINE - 1) / CACHE_LINE)};
}
