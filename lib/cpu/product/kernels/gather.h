/* Makes a panel of codes (see contract.h) from weights where they lie.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#ifndef OPS_CPU_PRODUCT_KERNELS_GATHER_H
#define OPS_CPU_PRODUCT_KERNELS_GATHER_H

#include "cpu/product/kernels/code_panel.h"

/* One row of words from up to four rows of bytes. */
static void gather_word(char *to, ptrdiff_t pitch, struct view codes, int steps, int columns)
{
    int column = 0;
    for (; codes.column_step == 1 && steps == 4 && column + LANES <= columns; column += LANES) {
        vbits words = i_widen_bytes(view_at(codes, 3, column).data);
        UNROLL
        for (int step = 2; step >= 0; step--)
            words = words << 8 | (i_widen_bytes(view_at(codes, step, column).data) & 0xFFU);
        memcpy(to + column * REAL_SIZE, &words, sizeof words);
    }
    for (; column < pitch / 4; column++) {
        uint32_t word = 0;
        for (int step = 0; step < steps && column < columns; step++)
            word |= (uint32_t)(uint8_t)*view_at(codes, step, column).data << 8 * step;
        memcpy(to + column * REAL_SIZE, &word, sizeof word);
    }
}

/* Sixteen bytes that are contiguous in k make four words of a column. The last may overlap. */
VECTOR_FN void gather_quarters(char *to, ptrdiff_t pitch, struct view codes, int bytes, int columns)
{
    for (int column = 0; column < columns; column += LANES, to += VECTOR_SIZE) {
        const char *from[4][QUARTERS];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            from[lane % 4][lane / 4] = view_at(codes, 0, smaller(column + lane, columns - 1)).data;
        for (int next = 0; next < bytes; next += 16) {
            const ptrdiff_t at = smaller(next, bytes - 16);
            vec words[4];
            UNROLL
            for (int i = 0; i < 4; i++)
                words[i] = v_from_bits(i_load_quarters(from[i], at));
            v_transpose_quarters(words);
            UNROLL
            for (int i = 0; i < 4; i++)
                v_store(to + (at / 4 + i) * pitch, words[i]);
        }
    }
}

static void gather_codes(char *to, ptrdiff_t pitch, struct view codes, int bytes, int columns)
{
    const int in_quarters = codes.row_step == 1 && bytes >= 16 ? bytes / 4 : 0;
    if (in_quarters > 0)
        gather_quarters(to, pitch, codes, 4 * in_quarters, columns);
    for (int word = in_quarters; 4 * word < bytes; word++)
        gather_word(to + word * pitch, pitch, view_at(codes, 4 * word, 0), smaller(4, bytes - 4 * word),
                    columns);
}

static void gather_halves(uint16_t *to, ptrdiff_t width, const char *from, ptrdiff_t step, int columns)
{
    for (ptrdiff_t column = 0; column < columns; column++)
        to[column] = *(const uint16_t *)(from + column * step);
    memset(to + columns, 0, (size_t)(width - columns) * sizeof *to);
}

static void gather(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns)
{
    if (!has_blocks(from->dtype)) {
        gather_codes(to, pitch, *from, depth, columns);
        return;
    }
    const struct type type = *type_of(from->dtype);
    const ptrdiff_t width = pitch / 4;
    for (int block = 0; block < blocks_of(from->dtype, depth); block++, to += width * type.bytes) {
        char *const first = view_at(*from, block, 0).data;
        for (ptrdiff_t at = 0; at < type.bytes; at = at == type.words_start ? type.words_end : at + 2)
            if (at == type.words_start)
                gather_codes(to + at * width, pitch, (struct view){first + at, OPS_I8, 1, from->column_step},
                             type.words_end - type.words_start, columns);
            else
                gather_halves((uint16_t *)(to + at * width), width, first + at, from->column_step, columns);
    }
}

#endif
