/* Scattered elements pass through the stack, a few rows or a part of one at a time. */
#include "os/for_size.h"

#include "cpu/elements/scattered.h"

#include "cpu/elements/integers.h"
#include "cpu/elements/move.h"
#include "math/half.h"
#include "os/ieee.h"

#include <math.h>

static int64_t nearest_integer(widest_real x)
{
    const widest_real limit = 0x1p63F;
    return x >= limit    ? INT64_MAX
           : x <= -limit ? INT64_MIN
           : x == x      ? (int64_t) _Generic(x, float
                                         : rintf, double
                                         : rint)(x)
                         : 0;
}

void opsi_store_element(int32_t dtype, void *to, widest_real x)
{
    if (dtype == OPS_F32)
        *(float *)to = (float)x;
    else if (dtype == OPS_F64)
        *(widest_real *)to = x;
    else if (is_integer(dtype))
        store_integer(dtype, to, nearest_integer(x));
    else if (dtype == OPS_F16)
        *(uint16_t *)to = f16_from_float((float)x);
    else
        *(uint16_t *)to = bf16_from_float((float)x);
}

enum { GATHERED = 256 };

static void in_parts(bool loads, convert_kernel *convert, const struct view *reals,
                     const struct view *scattered, int rows, int columns)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(scattered->dtype);
    const int width = (int)least(GATHERED, columns),
              height = reals->row_step == width * reals->column_step ? GATHERED / width : 1;
    _Alignas(CACHE_LINE) char room[GATHERED * sizeof(double)];
    const struct view together = {room, scattered->dtype, width * size, size};
    for (int row = 0; row < rows; row += height)
        for (int column = 0; column < columns; column += width) {
            const struct view part = view_at(*scattered, row, column);
            const int down = (int)least(height, rows - row), across = (int)least(width, columns - column);
            if (loads) {
                opsi_move_elements(&together, &part, down, across);
                convert(view_at(*reals, row, column).data, part.dtype, room, down * across);
            } else {
                convert(room, part.dtype, view_at(*reals, row, column).data, down * across);
                opsi_move_elements(&part, &together, down, across);
            }
        }
}

void opsi_load_gathering(convert_kernel *widen, const struct view *reals, const struct view *from, int rows,
                         int columns)
{
    in_parts(true, widen, reals, from, rows, columns);
}

void opsi_store_scattering(convert_kernel *narrow, const struct view *to, const struct view *reals, int rows,
                           int columns)
{
    in_parts(false, narrow, reals, to, rows, columns);
}
