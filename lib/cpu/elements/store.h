/* From dense rows of reals to a view in any type, on any strides, with one rounding.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/integers.h"
#include "cpu/elements/storage.h"
#if REAL_BITS == 32
#include "math/f32.h"
#endif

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

/* All storages share this one. */
__attribute__((noinline)) static void store_square(enum storage storage, struct view to, const real *from,
                                                   ptrdiff_t pitch, int rows, int columns)
{
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) /* an array has a vector of slack */
        square[i] = v_load(from + smaller(i, rows - 1) * pitch);
    v_transpose(square);
    for (int i = 0; i < columns; i++)
        store_as(storage, to.data + i * to.column_step, square[i], rows);
}

static void store_transposing(const struct view *to, const real *from, int rows, int columns)
{
    for (int column = 0; column < columns; column += LANES)
        for (int row = 0; row < rows; row += LANES)
            store_square(storage_of(to->dtype), view_at(*to, row, column),
                         from + (ptrdiff_t)row * columns + column, columns, smaller(LANES, rows - row),
                         smaller(LANES, columns - column));
}

static int64_t nearest_integer(real x)
{
    const real limit = (real)0x1p63F;
    const real rounded = v_first(v_round(v_set(x)));
    return x >= limit ? INT64_MAX : x <= -limit ? INT64_MIN : x == x ? (int64_t)rounded : 0;
}

/* The whole vectors at the start of a contiguous row of bytes. Returns how many elements that is. */
VECTOR_FN int store_bytes(struct view to, const real *from, int columns)
{
    int at = 0;
#if REAL_BITS == 32 && !defined(SCALAR)
    const vec low = v_set(to.dtype == OPS_U8 ? 0 : INT8_MIN), high = low + v_set(UINT8_MAX);
    for (; dtype_size(to.dtype) == 1 && to.column_step == 1 && at + LANES <= columns; at += LANES) {
        const vec x = v_load(from + at),
                  within = v_select(v_equal(x, x), v_min(v_max(x, low), high), v_set(0));
        i_store_bytes(to.data + at, v_bits(within + v_set(ROUNDER)));
    }
#endif
    (void)to, (void)from, (void)columns;
    return at;
}

static void store_scattered(struct view to, const real *from, int rows, int columns)
{
    for (int row = 0; row < rows; row++, to.data += to.row_step, from += columns)
        for (int column = store_bytes(to, from, columns); column < columns; column++) {
            void *const element = to.data + column * to.column_step;
            const real x = from[column];
            if (to.dtype == OPS_F32)
                *(float *)element = (float)x;
            else if (to.dtype == OPS_F64)
                *(double *)element = x;
            else if (is_integer(to.dtype))
                store_integer(to.dtype, element, nearest_integer(x));
            else if (to.dtype == OPS_F16)
                *(uint16_t *)element = f16_from_float(float_towards_odd(x));
            else
                *(uint16_t *)element = bf16_from_float(float_towards_odd(x));
        }
}

static void store(const struct view *to, const real *from, int rows, int columns)
{
    const bool contiguous = to->column_step == dtype_size(to->dtype);
    if (contiguous && to->dtype == REAL_DTYPE)
        store_rows(STORED_REAL, *to, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && to->dtype == OPS_F16)
        store_rows(STORED_F16, *to, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && to->dtype == OPS_BF16)
        store_rows(STORED_BF16, *to, from, rows, columns);
    else if (LANES > 1 && REAL_BITS == 32 && rows > 2 && is_transposed(to) && is_float(to->dtype) &&
             to->dtype != OPS_F64)
        store_transposing(to, from, rows, columns);
    else
        store_scattered(*to, from, rows, columns);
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
