/* Reads a panel of codes (see contract.h), and turns them into reals.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CODE_PANEL_H
#define OPS_CPU_PRODUCT_KERNELS_CODE_PANEL_H

#include "cpu/elements/storage.h"
#include "cpu/product/kernels/coding.h"

/* A quarter is 128 bits of a vector. */
enum { QUARTERS = LANES / 4 };

/* Where a panel has its current group. */
struct cursor {
    const char *scales, *words;
    ptrdiff_t pitch, group_size;
};

VECTOR_FN struct cursor cursor_of(struct coding coding, const char *panel, ptrdiff_t pitch)
{
    const ptrdiff_t width = pitch / 4;
    return (struct cursor){panel, panel + width * coding.scale_bytes, pitch, width * group_bytes(coding)};
}

VECTOR_FN void cursor_advance(struct cursor *cursor)
{
    cursor->scales += cursor->group_size;
    cursor->words += cursor->group_size;
}

/* The first column of a tile's vector. The tile kernels come in one width, so past a narrow panel's end its
 * last vector repeats. */
VECTOR_FN ptrdiff_t cursor_column(const struct cursor *cursor, int vector)
{
    return vector == 0 ? 0 : smaller(vector * LANES, (int)(cursor->pitch / 4) - LANES);
}

VECTOR_FN vec cursor_scale(struct coding coding, const struct cursor *cursor, int vector)
{
    if (coding.scale_bytes == 0)
        return v_set(1);
    return load_as(STORED_F16, cursor->scales + cursor_column(cursor, vector) * coding.scale_bytes, LANES);
}

VECTOR_FN vbits cursor_word(const struct cursor *cursor, ptrdiff_t word, int vector)
{
    vbits bits;
    memcpy(&bits, cursor->words + word * cursor->pitch + cursor_column(cursor, vector) * 4, sizeof bits);
    return bits;
}

/* Unless it is looked up, a code is read from the top of its lane, where it needs no extending of its sign.
 * The scale makes up for that. */
VECTOR_FN vec scale_for_codes(struct coding coding, vec scale)
{
#ifdef HAS_LOOKUP
    if (coding.bits == 4)
        return scale;
#endif
    return scale * v_set(coding.bits == 4 ? 0x1p-28F : 0x1p-24F);
}

/* The weights whose codes start at this bit of each lane. Flipping a nibble's top bit subtracts NIBBLE_ZERO.
 */
VECTOR_FN vec weights_of(struct coding coding, vbits codes, int bit, vec scale)
{
#ifdef HAS_LOOKUP
    if (coding.bits == 4)
        return v_look_up((vec){-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7}, codes >> bit) * scale;
#endif
    const vbits top = coding.bits == 4 ? (codes << (28 - bit) & 0xF0000000U) ^ 0x80000000U
                                       : codes << (24 - bit) & 0xFF000000U;
    return v_from_integers((vints)top) * scale;
}

/* The codes of one of the group's quads, each at the bottom of a byte. */
VECTOR_FN vbits cursor_codes(struct coding coding, const struct cursor *cursor, int quad, int vector)
{
    enum { HALF = GROUP_QUADS / 2 };
    return coding.bits == 4 ? cursor_word(cursor, quad % HALF, vector) >> (quad < HALF ? 0 : 4)
                            : cursor_word(cursor, quad, vector);
}

/* Writes whole quads. */
VECTOR_FN void expand(struct coding coding, char *to, ptrdiff_t pitch, const char *panel, int depth)
{
    struct cursor cursor = cursor_of(coding, panel, pitch);
    for (int at = 0; at < depth; at += GROUP, cursor_advance(&cursor))
        for (int j = 0; j < pitch / VECTOR_SIZE; j++) {
            const vec scale = scale_for_codes(coding, cursor_scale(coding, &cursor, j));
            char *row = to + at * pitch + j * VECTOR_SIZE;
            for (int quad = 0; quad < GROUP_QUADS && at + 4 * quad < depth; quad++) {
                const vbits codes = cursor_codes(coding, &cursor, quad, j);
                UNROLL
                for (int step = 0; step < 4; step++, row += pitch)
                    v_store(row, weights_of(coding, codes, 8 * step, scale));
            }
        }
}

#endif
