/* From a view in any type, on any strides, to rows of reals. This stages a, packs b and feeds expressions.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/integers.h"
#include "cpu/elements/storage.h"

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

/* The edges of all storages share this one. */
__attribute__((noinline)) static void load_part_of_square(enum storage storage, char *to, ptrdiff_t pitch,
                                                          struct view from, int rows, int columns)
{
    vec square[LANES];
    for (int i = 0; i < LANES; i++)
        square[i] = i < columns ? load_as(storage, from.data + i * from.column_step, rows) : v_set(0);
    store_transposed(to, pitch, square, rows);
}

/* The last columns go first, so that what they write past a row's end is then overwritten. */
VECTOR_FN void load_transposing(enum storage storage, char *to, ptrdiff_t pitch, struct view from, int rows,
                                int columns)
{
    for (int column = (columns - 1) / LANES * LANES; column >= 0; column -= LANES) {
        const int width = smaller(LANES, columns - column);
        char *const strip = to + column * REAL_SIZE;
        int row = 0;
        for (; width == LANES && row + LANES <= rows; row += LANES)
            load_square(storage, strip + row * pitch, pitch, view_at(from, row, column));
        for (; row < rows; row += LANES)
            load_part_of_square(storage, strip + row * pitch, pitch, view_at(from, row, column),
                                smaller(LANES, rows - row), width);
    }
}

VECTOR_FN real load_element(int32_t dtype, const char *from)
{
    /* Through memcpy, because a pair of bf16 comes here as an f32 that is aligned to only two bytes. */
    union {
        float f32;
        double f64;
        uint16_t half;
    } element;
    switch (dtype) {
    case OPS_I8: return *(const int8_t *)from;
    case OPS_U8: return *(const uint8_t *)from;
    case OPS_I32: return (real) * (const int32_t *)from;
    case OPS_I64: return (real) * (const int64_t *)from;
    case OPS_F32: memcpy(&element, from, sizeof element.f32); return element.f32;
    case OPS_F64: memcpy(&element, from, sizeof element.f64); return (real)element.f64;
    default:
        memcpy(&element, from, sizeof element.half);
        return dtype == OPS_F16 ? f16_to_float(element.half) : float_from_bits((uint32_t)element.half << 16);
    }
}

/* The whole vectors at the start of a contiguous row of bytes. Returns how many elements that is. */
VECTOR_FN int load_bytes(char *to, struct view from, int columns)
{
    int at = 0;
#if REAL_BITS == 32 && !defined(SCALAR)
    const uint32_t kept = from.dtype == OPS_U8 ? UINT8_MAX : UINT32_MAX;
    for (; dtype_size(from.dtype) == 1 && from.column_step == 1 && at + LANES <= columns; at += LANES)
        v_store(to + at * REAL_SIZE, v_from_integers((vints)(i_widen_bytes(from.data + at) & kept)));
#endif
    (void)to, (void)from, (void)columns;
    return at;
}

/* Down the columns, so that short rows cost no more than long ones. */
static void load_scattered_reals(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    for (ptrdiff_t row = 0; row < rows; row++)
        v_store(to + row * pitch + (columns - 1) / LANES * VECTOR_SIZE, v_set(0));
    for (ptrdiff_t column = 0; column < columns; column++)
        for (ptrdiff_t row = 0; row < rows; row++)
            memcpy(to + row * pitch + column * REAL_SIZE, view_at(from, row, column).data, sizeof(real));
}

static void load_scattered(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    for (int row = 0; row < rows; row++, to += pitch, from.data += from.row_step) {
        v_store(to + (columns - 1) / LANES * VECTOR_SIZE, v_set(0));
        for (int at = load_bytes(to, from, columns); at < columns; at++)
            ((real *)to)[at] = load_element(from.dtype, from.data + at * from.column_step);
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

VECTOR_FN void load_contiguous(enum storage storage, char *to, ptrdiff_t pitch, const struct view *from,
                               int rows, int columns)
{
    if (from->column_step == stored_size(storage))
        load_rows(storage, to, pitch, *from, rows, columns);
    else
        load_transposing(storage, to, pitch, *from, rows, columns);
}

static void load(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(from->dtype);
    const bool contiguous = from->column_step == size || (from->row_step == size && rows > 2);
    if (from->column_step == 0)
        load_repeating(to, pitch, *from, rows, columns);
    else if (contiguous && from->dtype == REAL_DTYPE)
        load_contiguous(STORED_REAL, to, pitch, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && from->dtype == OPS_F16)
        load_contiguous(STORED_F16, to, pitch, from, rows, columns);
    else if (contiguous && REAL_BITS == 32 && from->dtype == OPS_BF16)
        load_contiguous(STORED_BF16, to, pitch, from, rows, columns);
    else if (from->dtype == REAL_DTYPE && rows > columns)
        load_scattered_reals(to, pitch, *from, rows, columns);
    else
        load_scattered(to, pitch, *from, rows, columns);
}
