/* From a view in any type, on any strides, to rows of reals. This stages a, packs b and feeds expressions.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/convert.h"
#include "cpu/elements/move.h"
#ifdef HAS_NARROW_VECTORS
#include "cpu/elements/shuffle.h"
#endif

VECTOR_FN void load_rows(enum storage storage, char *to, ptrdiff_t pitch, struct view from, int rows,
                         int columns)
{
    for (int row = 0; row < rows; row++, to += pitch, from.data += from.row_step) {
        int at = 0;
        for (; at + LANES <= columns; at += LANES)
            v_store(to + at * REAL_SIZE, load_as(storage, from.data + at * stored_size(storage), LANES));
        if (at < columns)
            v_store(to + at * REAL_SIZE,
                    load_as(storage, from.data + at * stored_size(storage), columns - at));
    }
}

VECTOR_FN void store_transposed(char *to, ptrdiff_t pitch, vec square[LANES], int rows)
{
    v_transpose(square);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            v_store(to + i * pitch, square[i]);
}

VECTOR_FN void load_square(enum storage storage, char *to, ptrdiff_t pitch, struct view from)
{
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = load_as(storage, from.data + i * from.column_step, LANES);
    store_transposed(to, pitch, square, LANES);
}

/* Edges, and the types that have no storage, share this one. */
__attribute__((noinline)) static void load_part_of_square(char *to, ptrdiff_t pitch, struct view from,
                                                          int rows, int columns)
{
    vec square[LANES];
    for (int i = 0; i < LANES; i++)
        square[i] = i < columns ? load_any(from.dtype, from.data + i * from.column_step, rows) : v_set(0);
    store_transposed(to, pitch, square, rows);
}

/* The last columns go first, so that what they write past a row's end is then overwritten. */
static void load_transposing(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    for (int column = (columns - 1) / LANES * LANES; column >= 0; column -= LANES) {
        const int width = smaller(LANES, columns - column), whole = width == LANES ? rows - LANES : -1;
        char *const strip = to + column * REAL_SIZE;
        int row = 0;
        for (; from.dtype == REAL_DTYPE && row <= whole; row += LANES)
            load_square(STORED_REAL, strip + row * pitch, pitch, view_at(from, row, column));
        for (; REAL_BITS == 32 && from.dtype == OPS_F16 && row <= whole; row += LANES)
            load_square(STORED_F16, strip + row * pitch, pitch, view_at(from, row, column));
        for (; REAL_BITS == 32 && from.dtype == OPS_BF16 && row <= whole; row += LANES)
            load_square(STORED_BF16, strip + row * pitch, pitch, view_at(from, row, column));
        for (; row < rows; row += LANES)
            load_part_of_square(strip + row * pitch, pitch, view_at(from, row, column),
                                smaller(LANES, rows - row), width);
    }
}

static void load_repeating(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    for (int row = 0; row < rows; row++, to += pitch, from.data += from.row_step) {
        const vec value = v_set(load_element(from.dtype, from.data));
        for (int at = 0; at < columns; at += LANES)
            v_store(to + at * REAL_SIZE, value);
    }
}

__attribute__((noinline)) static void widen(char *to, int32_t dtype, const char *from, int count)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(dtype);
    int at = 0;
#ifdef HAS_NARROW_VECTORS
    for (; size == 1 && at + LANES <= count; at += LANES)
        v_store(to + at * REAL_SIZE, load_bytes(dtype, from + at));
#endif
    for (; at < count; at += LANES)
        v_store(to + at * REAL_SIZE, load_any(dtype, from + at * size, smaller(LANES, count - at)));
}

/* Without vectors, the rows need not be contiguous. */
static void load_converting(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    for (; rows > 0; rows--, to += pitch, from.data += from.row_step)
        if (LANES > 1)
            widen(to, from.dtype, from.data, columns);
        else
            for (int at = 0; at < columns; at++)
                ((real *)to)[at] = load_element(from.dtype, view_at(from, 0, at).data);
}

static void load_scattered_reals(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns)
{
    for (ptrdiff_t row = pitch == columns * REAL_SIZE ? rows - 1 : 0; row < rows; row++)
        v_store(to + row * pitch + (columns - 1) / LANES * VECTOR_SIZE, v_set(0));
    opsi_move_elements(&(struct view){to, REAL_DTYPE, pitch, REAL_SIZE}, from, rows, columns);
}

static void load(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(from->dtype);
    const bool contiguous = from->column_step == size;
    if (contiguous && from->dtype == REAL_DTYPE && (HAS_QUICK_PARTS || columns >= LANES))
        load_rows(STORED_REAL, to, pitch, *from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && from->dtype == OPS_F16 && (HAS_QUICK_PARTS || columns >= LANES))
        load_rows(STORED_F16, to, pitch, *from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && from->dtype == OPS_BF16 &&
             (HAS_QUICK_PARTS || columns >= LANES))
        load_rows(STORED_BF16, to, pitch, *from, rows, columns);
#ifdef HAS_NARROW_VECTORS
    else if (has_few_planes(from, pitch, rows, columns))
        v_store(to + (rows - 1) * pitch, v_set(0)), load_interleaving(to, *from, rows, columns);
#endif
    else if (from->column_step == 0)
        load_repeating(to, pitch, *from, rows, columns);
    else if (LANES == 1 || (contiguous && (rows == 1 || columns % LANES == 0 || columns > 4 * LANES)))
        load_converting(to, pitch, *from, rows, columns);
#ifdef HAS_NARROW_VECTORS
    else if (!contiguous && has_short_step(from, columns) && (rows < LANES || !is_transposed(from)))
        load_stepped(to, pitch, *from, rows, columns);
#endif
    else if (is_transposed(from) && is_worth_transposing(from->dtype, rows, columns))
        load_transposing(to, pitch, *from, rows, columns);
    else if (from->dtype == REAL_DTYPE)
        load_scattered_reals(to, pitch, from, rows, columns);
    else
        opsi_load_gathering(widen, &(struct view){to, REAL_DTYPE, pitch, REAL_SIZE}, from, rows, columns);
}
