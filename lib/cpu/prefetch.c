/* Lays memory out as streams for a kernel to prefetch, at a pace that keeps the memory busy throughout. */
#include "cpu/prefetch.h"

enum { MOST_STREAMS = 4 };

/* The steps of k that the kernel takes over one whole panel. */
static int steps_per_panel(const struct plan *plan, int rows, int depth)
{
    const int across = plan->method == METHOD_DOT ? plan->width / DOT_COLUMNS : 1;
    return depth / plan->step * across * (int)divide_up(rows, plan->height);
}

/* Over these many steps, as thinly as will do. */
static struct errand spread(int rows, ptrdiff_t row_bytes, ptrdiff_t pitch, int steps)
{
    const int lines = rows * (int)divide_up(row_bytes, CACHE_LINE);
    const int streams = lines <= steps ? 1 : lines <= 2 * steps ? 2 : MOST_STREAMS;
    const int stream_rows = (int)divide_up(rows, streams), row_steps = steps / stream_rows;
    const int64_t even = row_steps > 0 ? divide_up(row_bytes, row_steps) : CACHE_LINE;
    const int64_t advance = even < CACHE_LINE / 2 ? CACHE_LINE / 2 : least(even, CACHE_LINE);
    const struct ahead ahead = {.row_bytes = (uintptr_t)row_bytes,
                                .pitch = (uintptr_t)pitch,
                                .streams = (uintptr_t)streams,
                                .spread = (uintptr_t)(pitch * stream_rows),
                                .advance = (uintptr_t)advance};
    return (struct errand){ahead, stream_rows * (int)divide_up(row_bytes, advance)};
}

struct errand opsi_panel_errand(const struct plan *plan, const struct block *b, ptrdiff_t size, int rows,
                                int depth)
{
    const ptrdiff_t element = (ptrdiff_t)dtype_size(b->dtype);
    const int steps = steps_per_panel(plan, rows, depth);
    if (plan->method == METHOD_PACKED)
        return spread(MOST_STREAMS, size / MOST_STREAMS, size / MOST_STREAMS, steps);
    /* A row that starts inside a cache line also ends inside one. Along n, that is the next panel's first. */
    if (b->column_step == element && !has_blocks(b->dtype))
        return spread(depth, plan->width * element, b->row_step, steps);
    if (b->row_step != element)
        return (struct errand){.steps = 0};
    const bool aligned = ((uintptr_t)b->data | (uintptr_t)b->column_step) % CACHE_LINE == 0;
    return spread(plan->width, (ptrdiff_t)bytes_of(b->dtype, depth) + (aligned ? 0 : CACHE_LINE - 1),
                  b->column_step, steps);
}

struct errand opsi_rows_errand(const struct block *a, int rows, int depth)
{
    if (a->column_step != dtype_size(a->dtype))
        return (struct errand){.steps = 0};
    const uintptr_t start = (uintptr_t)a->data, bytes = (uintptr_t)(depth * a->column_step) + CACHE_LINE - 1;
    const struct ahead ahead = {.at = start,
                                .row_end = start + bytes,
                                .row_bytes = bytes,
                                .pitch = (uintptr_t)a->row_step,
                                .streams = 1,
                                .advance = CACHE_LINE};
    return (struct errand){ahead, rows * (int)(bytes / CACHE_LINE)};
}
