/* Moves rows whole where it can, and otherwise element by element. */
#include "cpu/elements/move.h"

#include "cpu/runtime/integers.h"

#include <string.h>

#ifdef __OPTIMIZE_SIZE__
#define SIZED_FN static inline
#else
/* With a constant size, a memcpy is one instruction. */
#define SIZED_FN static inline __attribute__((always_inline))
#endif

enum { WIDEST_MOVE = 16, SHORT_ROW = 8 * WIDEST_MOVE };

/* In moves of this size, the last of which steps back. */
SIZED_FN void move_short_rows(ptrdiff_t size, struct view to, struct view from, ptrdiff_t rows,
                              ptrdiff_t bytes)
{
    for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step) {
        memcpy(to.data, from.data, (size_t)size);
        for (ptrdiff_t at = size; size == WIDEST_MOVE && at < bytes - size; at += size)
            memcpy(to.data + at, from.data + at, (size_t)size);
        memcpy(to.data + bytes - size, from.data + bytes - size, (size_t)size);
    }
}

static void move_rows(struct view to, struct view from, ptrdiff_t rows, ptrdiff_t bytes)
{
    if (bytes > SHORT_ROW)
        for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step)
            memcpy(to.data, from.data, (size_t)bytes);
    else if (bytes >= WIDEST_MOVE)
        move_short_rows(WIDEST_MOVE, to, from, rows, bytes);
    else if (bytes >= 8)
        move_short_rows(8, to, from, rows, bytes);
    else if (bytes >= 4)
        move_short_rows(4, to, from, rows, bytes);
    else
        move_short_rows(2, to, from, rows, bytes);
}

/* By doubling, up to a piece that stays in the first-level cache. */
static void fill_row(char *to, const char *element, ptrdiff_t size, ptrdiff_t bytes)
{
    enum { PIECE = 8192 };
    if (memcmp(element, element + 1, (size_t)size - 1) == 0) {
        memset(to, *element, (size_t)bytes);
        return;
    }
    memcpy(to, element, (size_t)size);
    for (ptrdiff_t done = size, more; done < bytes; done += more) {
        more = (ptrdiff_t)least(least(done, PIECE), bytes - done);
        memcpy(to + done, to, (size_t)more);
    }
}

SIZED_FN void move_each(size_t size, struct view to, struct view from, ptrdiff_t rows, ptrdiff_t columns)
{
    for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step) {
        char *out = to.data;
        const char *in = from.data;
#pragma GCC unroll 2
        for (ptrdiff_t left = columns; left > 0; left--, out += to.column_step, in += from.column_step)
            memcpy(out, in, size);
    }
}

static void move_scattered(struct view to, struct view from, ptrdiff_t rows, ptrdiff_t columns)
{
    switch (dtype_size(to.dtype)) {
    case 1: move_each(1, to, from, rows, columns); break;
    case 2: move_each(2, to, from, rows, columns); break;
    case 4: move_each(4, to, from, rows, columns); break;
    default: move_each(8, to, from, rows, columns);
    }
}

void opsi_move_elements(const struct view *to, const struct view *from, ptrdiff_t rows, ptrdiff_t columns)
{
    enum { FEW_COLUMNS = 8, STRIP_ROWS = 256 };
    const ptrdiff_t size = (ptrdiff_t)dtype_size(to->dtype);
    if (to->data == from->data)
        return;
    if (to->column_step == size && from->column_step == size && columns > 1) {
        move_rows(*to, *from, rows, columns * size);
    } else if (to->column_step == size && from->column_step == 0 && columns >= LEAST_FILLED) {
        for (ptrdiff_t row = 0; row < rows; row++)
            fill_row(view_at(*to, row, 0).data, view_at(*from, row, 0).data, size, columns * size);
    } else if (columns >= least(rows, FEW_COLUMNS)) {
        move_scattered(*to, *from, rows, columns);
    } else { /* down the columns, so that short rows cost no more than long ones */
        for (ptrdiff_t row = 0; row < rows; row += STRIP_ROWS)
            move_scattered(transposed(view_at(*to, row, 0)), transposed(view_at(*from, row, 0)), columns,
                           (ptrdiff_t)least(STRIP_ROWS, rows - row));
    }
}
