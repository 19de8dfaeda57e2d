/* The transforms of Winograd's minimal filtering, at the points 0, 1, -1, infinity and, for the large side, 2
 * and -2. Each is one pass down the columns of a square, and the same along its rows.
 *
 * Parameters: a vocabulary for f32. */
#include "cpu/conv/kernels/contract.h"
#include "cpu/elements/storage.h"

VECTOR_FN vec plus_times(vec x, real factor, vec y)
{
    return v_multiply_add(v_set(factor), y, x);
}

VECTOR_FN void transform_pixels(int side, vec to[LARGE_SIDE], const vec x[LARGE_SIDE])
{
    if (side == SMALL_SIDE) {
        to[0] = x[0] - x[2];
        to[1] = x[1] + x[2];
        to[2] = x[2] - x[1];
        to[3] = x[3] - x[1];
        return;
    }
    const vec even = plus_times(x[4], -4, x[2]), odd = plus_times(x[3], -4, x[1]);
    const vec wide_even = x[4] - x[2], wide_odd = x[3] - x[1];
    to[0] = plus_times(wide_even, 4, x[0] - x[2]);
    to[1] = even + odd;
    to[2] = even - odd;
    to[3] = plus_times(wide_even, 2, wide_odd);
    to[4] = plus_times(wide_even, -2, wide_odd);
    to[5] = plus_times(x[5] - x[3], -4, wide_odd);
}

VECTOR_FN void transform_sums(int side, vec to[LARGE_SIDE], const vec x[LARGE_SIDE])
{
    const vec even = x[1] + x[2], odd = x[1] - x[2];
    if (side == SMALL_SIDE) {
        to[0] = x[0] + even;
        to[1] = odd + x[3];
        return;
    }
    const vec wide_even = x[3] + x[4], wide_odd = x[3] - x[4];
    to[0] = x[0] + even + wide_even;
    to[1] = plus_times(odd, 2, wide_odd);
    to[2] = plus_times(even, 4, wide_even);
    to[3] = plus_times(odd + x[5], 8, wide_odd);
}

VECTOR_FN void square_to_winograd(int side, char *to, ptrdiff_t pitch, const uintptr_t *from, ptrdiff_t at)
{
    vec half[LARGE_SIDE][LARGE_SIDE], line[LARGE_SIDE], done[LARGE_SIDE];
    for (ptrdiff_t column = 0; column < side; column++) {
        UNROLL
        for (ptrdiff_t row = 0; row < side; row++)
            line[row] = v_load((const void *)(from[row * side + column] + (uintptr_t)at));
        transform_pixels(side, half[column], line);
    }
    for (int row = 0; row < side; row++, to += side / 2 * pitch) {
        UNROLL
        for (int column = 0; column < side; column++)
            line[column] = half[column][row];
        transform_pixels(side, done, line);
        UNROLL
        for (ptrdiff_t column = 0; column < side; column++)
            v_store(to + column / 2 * pitch + column % 2 * WINOGRAD_RUN * REAL_SIZE + at, done[column]);
    }
}

VECTOR_FN void square_from_winograd(int side, char *sums, ptrdiff_t pitch)
{
    vec half[LARGE_SIDE][LARGE_SIDE], line[LARGE_SIDE], done[LARGE_SIDE];
    for (ptrdiff_t column = 0; column < side; column++) {
        UNROLL
        for (ptrdiff_t row = 0; row < side; row++)
            line[row] = v_load(sums + (row * side + column) * pitch);
        transform_sums(side, half[column], line);
    }
    for (int row = 0; row < side - 2; row++) {
        UNROLL
        for (int column = 0; column < side; column++)
            line[column] = half[column][row];
        transform_sums(side, done, line);
        UNROLL
        for (int column = 0; column < side - 2; column++, sums += pitch)
            v_store(sums, done[column]);
    }
}

static void to_winograd(int side, char *to, ptrdiff_t pitch, const uintptr_t *from, int channels)
{
    for (ptrdiff_t at = 0; at < channels * REAL_SIZE; at += VECTOR_SIZE)
        if (side == SMALL_SIDE)
            square_to_winograd(SMALL_SIDE, to, pitch, from, at);
        else
            square_to_winograd(LARGE_SIDE, to, pitch, from, at);
}

static void from_winograd(int side, char *sums, ptrdiff_t pitch, int channels)
{
    for (ptrdiff_t at = 0; at < channels * REAL_SIZE; at += VECTOR_SIZE)
        if (side == SMALL_SIDE)
            square_from_winograd(SMALL_SIDE, sums + at, pitch);
        else
            square_from_winograd(LARGE_SIDE, sums + at, pitch);
}
