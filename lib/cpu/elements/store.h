/* From dense rows of reals to a view in any type, on any strides, with one rounding.
 *
 * Parameters: a vocabulary, and load.h. */
#include "cpu/elements/convert.h"
#include "cpu/elements/move.h"

VECTOR_FN void store_rows(enum storage storage, struct view to, const real *from, int rows, int columns)
{
    for (int row = 0; row < rows; row++, to.data += to.row_step, from += columns) {
        int at = 0;
        for (; at + LANES <= columns; at += LANES)
            store_as(storage, to.data + at * stored_size(storage), v_load(from + at), LANES);
        if (at < columns)
            store_as(storage, to.data + at * stored_size(storage), v_load_part(from + at, columns - at),
                     columns - at);
    }
}

/* It may read a vector past the end of the last row. */
static void store_transposing(struct view to, const real *from, int rows, int columns)
{
    for (int column = 0; column < columns; column += LANES)
        for (int row = 0; row < rows; row += LANES) {
            const int height = smaller(LANES, rows - row), width = smaller(LANES, columns - column);
            const real *line = from + (ptrdiff_t)row * columns + column;
            vec square[LANES];
            UNROLL
            for (int i = 0; i < LANES; i++, line += i < height ? columns : 0)
                square[i] = v_load(line);
            v_transpose(square);
            for (int i = 0; i < width; i++)
                if (to.dtype == REAL_DTYPE)
                    store_as(STORED_REAL, view_at(to, row, column + i).data, square[i], height);
                else
                    store_any(to.dtype, view_at(to, row, column + i).data, square[i], height);
        }
}

__attribute__((noinline)) static void narrow(char *to, int32_t dtype, const char *from, int count)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(dtype);
    int at = 0;
#ifdef HAS_NARROW_VECTORS
    for (; size == 1 && at + LANES <= count; at += LANES)
        store_bytes(dtype, to + at, v_load(from + at * REAL_SIZE));
#endif
    for (; at < count; at += LANES)
        store_any(dtype, to + at * size,
                  load_as(STORED_REAL, from + at * REAL_SIZE, smaller(LANES, count - at)),
                  smaller(LANES, count - at));
}

/* Without vectors, the rows need not be contiguous. */
static void store_converting(struct view to, const real *from, int rows, int columns)
{
    for (; rows > 0; rows--, to.data += to.row_step, from += columns)
        if (LANES > 1)
            narrow(to.data, to.dtype, (const char *)from, columns);
        else
            for (int at = 0; at < columns; at++)
                opsi_store_element(to.dtype, view_at(to, 0, at).data, (widest_real)from[at]);
}

static void store(const struct view *to, const real *from, int rows, int columns)
{
    const bool contiguous = to->column_step == dtype_size(to->dtype);
    const struct view planes = {(char *)from, REAL_DTYPE, REAL_SIZE, columns * REAL_SIZE},
                      dense = transposed(planes);
    if (contiguous && to->dtype == REAL_DTYPE && (HAS_QUICK_PARTS || columns % LANES == 0))
        store_rows(STORED_REAL, *to, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && to->dtype == OPS_F16 && (HAS_QUICK_PARTS || columns >= LANES))
        store_rows(STORED_F16, *to, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && to->dtype == OPS_BF16 && (HAS_QUICK_PARTS || columns >= LANES))
        store_rows(STORED_BF16, *to, from, rows, columns);
#ifdef HAS_NARROW_VECTORS
    else if (to->dtype == REAL_DTYPE && is_transposed(to) &&
             has_few_planes(&planes, to->column_step, columns, rows))
        load_interleaving(to->data, planes, columns, rows);
#endif
    else if (REAL_BITS == 32 && is_transposed(to) && is_worth_transposing(to->dtype, rows, columns))
        store_transposing(*to, from, rows, columns);
    else if (LANES > 1 && to->dtype == REAL_DTYPE)
        opsi_move_elements(to, &dense, rows, columns);
    else if (LANES == 1 || (contiguous && (rows == 1 || columns % LANES == 0 || columns > 4 * LANES)))
        store_converting(*to, from, rows, columns);
    else
        opsi_store_scattering(narrow, to, &dense, rows, columns);
}

/* Stores around the caches go in aligned vectors. An ordinary store among them waits for its line to be read,
 * so the end of one row is held back, in case the next row goes on from it. */
struct stream_tail {
    char *start, *end; /* of what is held */
    real held[2 * LANES];
};

static void stream_flush(struct stream_tail *tail)
{
    if (tail->start != tail->end)
        v_store_part(tail->start, v_load(tail->held), (int)((tail->end - tail->start) / REAL_SIZE));
    tail->start = tail->end = NULL;
}

static void stream_row(struct stream_tail *tail, char *to, const real *from, int count)
{
    const int missing = (int)(-(uintptr_t)to % sizeof(vec) / sizeof(real));
    int at = smaller(count, missing);
    if (to == tail->end && at > 0 && at == missing) {
        v_store(tail->held + LANES - at, v_load_part(from, at));
        v_stream(tail->start, v_load(tail->held));
    } else {
        stream_flush(tail);
        if (at > 0)
            v_store_part(to, v_load_part(from, at), at);
    }
    for (; at + LANES <= count; at += LANES)
        v_stream(to + at * REAL_SIZE, v_load(from + at));
    tail->start = tail->end = NULL;
    if (at < count) {
        v_store(tail->held, v_load_part(from + at, count - at));
        tail->start = to + at * REAL_SIZE;
        tail->end = to + count * REAL_SIZE;
    }
}
