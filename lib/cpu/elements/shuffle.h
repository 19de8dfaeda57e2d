/* Loads of views whose elements lie close together, but not in order. A few whole vectors are read, and their
 * lanes permuted into place. Nothing is read before a view's first element or after its last.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/elements/convert.h"

/* A vector costs this many permutations at most. Past that, a transpose is cheaper. */
enum { MOST_SHUFFLED = LANES > 8 ? 8 : 4 };

VECTOR_FN vec load_whole(int32_t dtype, const char *from)
{
    return dtype == OPS_F32 ? v_load(from) : load_any(dtype, from, LANES);
}

VECTOR_FN vints lane_numbers(void)
{
    static const int32_t number[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vints)v_bits(v_load(number));
}

/* Of numbers under 256. */
VECTOR_FN vints divided(vints x, int divisor)
{
    return x * (0x10000 / divisor + 1) >> 16;
}

/* Pairs of bf16 come here as f32, and may be half an element out of step. */
VECTOR_FN bool has_short_step(const struct view *view, int columns)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(view->dtype), limit = MOST_SHUFFLED * size;
    return columns >= LANES && view->column_step <= limit && view->column_step >= -limit &&
           (view->column_step & (size - 1)) == 0;
}

/* Rows with a short step, which may be negative. The last vector of a row steps back. */
static void load_stepped(char *to, ptrdiff_t pitch, struct view from, int rows, int columns)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(from.dtype);
    const int step = (int)(from.column_step / size), lowest = step < 0 ? (LANES - 1) * step : 0;
    const int last =
        (LANES - 1) * ((step < 0 ? -step : step) - 1); /* where the last vector that is read starts */
    const vints places = lane_numbers() * step - lowest;
    for (; rows > 0; rows--, to += pitch, from.data += from.row_step) {
        v_store(to + (columns - 1) / LANES * VECTOR_SIZE, v_set(0));
        for (int column = 0; column < columns; column += LANES) {
            const int at = smaller(column, columns - LANES);
            const char *const start = from.data + (at * step + lowest) * size;
            vec x = v_permute(load_whole(from.dtype, start + last * size), places - last);
            for (int first = (last - 1) & -LANES; first >= 0; first -= LANES)
                x = v_select(v_less(v_from_integers(places), v_set((real)(first + LANES))),
                             v_permute(load_whole(from.dtype, start + first * size), places), x);
            v_store(to + at * REAL_SIZE, x);
        }
    }
}

VECTOR_FN bool has_few_planes(const struct view *view, ptrdiff_t pitch, int rows, int columns)
{
    return columns <= MOST_SHUFFLED && columns < LANES && rows >= LANES && pitch == columns * REAL_SIZE &&
           view->row_step == dtype_size(view->dtype);
}

/* A few contiguous columns, which may all be the same one, become short rows with no gaps. LANES rows make a
 * vector for each column; the n-th of those has the same pattern every time. It writes nothing past the last
 * row. */
static void load_interleaving(char *to, struct view from, int rows, int columns)
{
    const int planes = from.column_step == 0 ? 1 : columns;
    const ptrdiff_t pitch = columns * REAL_SIZE;
    for (int n = 0; n < columns; n++) {
        const vints place = lane_numbers() + n * LANES, row = divided(place, columns);
        const vec column = v_from_integers(place - row * columns);
        int first = 0;
        for (; planes == 1 && from.dtype == OPS_F32 && first + LANES <= rows; first += LANES)
            v_store(to + first * pitch + n * VECTOR_SIZE,
                    v_permute(v_load(from.data + first * REAL_SIZE), row));
        for (; first < rows; first += LANES) {
            const struct view part = view_at(from, smaller(first, rows - LANES), 0);
            vec x = v_permute(load_whole(from.dtype, part.data), row);
            for (int plane = 1; plane < planes; plane++)
                x = v_select(v_equal(column, v_set((real)plane)),
                             v_permute(load_whole(from.dtype, view_at(part, 0, plane).data), row), x);
            v_store(to + smaller(first, rows - LANES) * pitch + n * VECTOR_SIZE, x);
        }
    }
}
