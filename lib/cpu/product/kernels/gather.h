/* Makes a panel of codes (see contract.h) from weights where they lie.
 *
 * Parameters: a vocabulary for f32, with vectors. */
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

/* Sixteen bytes that are contiguous in k make four words of a column. Returns how many words it has moved. */
VECTOR_FN int gather_quarters(char *to, ptrdiff_t pitch, struct view codes, int bytes, int columns)
{
    for (int column = 0; column < columns; column += LANES, to += VECTOR_SIZE) {
        const char *from[4][QUARTERS];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            from[lane % 4][lane / 4] = view_at(codes, 0, smaller(column + lane, columns - 1)).data;
        for (ptrdiff_t at = 0; at + 16 <= bytes; at += 16) {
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
    return bytes / 16 * 4;
}

static void gather_codes(char *to, ptrdiff_t pitch, struct view codes, int bytes, int columns)
{
    for (int word = codes.row_step == 1 ? gather_quarters(to, pitch, codes, bytes, columns) : 0;
         4 * word < bytes; word++)
        gather_word(to + word * pitch, pitch, view_at(codes, 4 * word, 0), smaller(4, bytes - 4 * word),
                    columns);
}

static void gather(struct coding coding, char *to, ptrdiff_t pitch, const struct view *from, int depth,
                   int columns)
{
    if (coding.scale_bytes == 0) {
        gather_codes(to, pitch, *from, depth, columns);
        return;
    }
    const ptrdiff_t width = pitch / 4, size = group_bytes(coding);
    for (int block = 0; block < depth / GROUP; block++, to += width * size) {
        char *const first = view_at(*from, block, 0).data;
        for (ptrdiff_t column = 0; column < width; column++)
            ((uint16_t *)to)[column] =
                column < columns ? *(const uint16_t *)(first + column * from->column_step) : 0;
        gather_codes(to + width * coding.scale_bytes, pitch,
                     (struct view){first + coding.scale_bytes, OPS_I8, 1, from->column_step},
                     (int)size - coding.scale_bytes, columns);
    }
}
