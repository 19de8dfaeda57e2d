/* Panels of quads (see contract.h): making one, and turning its codes into reals. */
#ifndef OPS_CPU_PRODUCT_KERNELS_QUADS_H
#define OPS_CPU_PRODUCT_KERNELS_QUADS_H

#include "cpu/elements/storage.h"

enum { BLOCK_WEIGHTS = SHORTEST_BLOCK, BLOCK_SCALE_BYTES = 2 };

/* A quarter is 128 bits of a vector. */
enum { QUARTERS = LANES / 4 };

VECTOR_FN ptrdiff_t scale_size(int32_t dtype)
{
    return has_blocks(dtype) ? BLOCK_SCALE_BYTES : 0;
}

/* Where a panel has its current block. */
struct quads {
    const char *scales, *words;
    ptrdiff_t pitch, block_size;
    ptrdiff_t scale_step,
        scale_size; /* to the next block and the next column; 0 for OPS_I8, whose scales are all 1 */
};

VECTOR_FN struct quads quads_of(const char *panel, ptrdiff_t pitch, int32_t dtype)
{
    enum { ONE = 0x3C00 };
    static const uint16_t ones[] = {ONE, ONE, ONE, ONE, ONE, ONE, ONE, ONE,
                                    ONE, ONE, ONE, ONE, ONE, ONE, ONE, ONE};
    const ptrdiff_t width = pitch / 4, block_size = width * (ptrdiff_t)bytes_of(dtype, BLOCK_WEIGHTS);
    return (struct quads){.scales = has_blocks(dtype) ? panel : (const char *)ones,
                          .words = panel + width * scale_size(dtype),
                          .pitch = pitch,
                          .block_size = block_size,
                          .scale_step = has_blocks(dtype) ? block_size : 0,
                          .scale_size = scale_size(dtype)};
}

VECTOR_FN void quads_advance(struct quads *quads)
{
    quads->scales += quads->scale_step;
    quads->words += quads->block_size;
}

/* The first column of a tile's vector. The tile kernels come in one width, so past a narrow panel's end its
 * last vector repeats. */
VECTOR_FN ptrdiff_t quads_column(const struct quads *quads, int vector)
{
    return vector == 0 ? 0 : smaller(vector * LANES, (int)(quads->pitch / 4) - LANES);
}

VECTOR_FN vec quads_scale(const struct quads *quads, int vector)
{
    return load_as(STORED_F16, quads->scales + quads_column(quads, vector) * quads->scale_size, LANES);
}

VECTOR_FN vbits quads_word(const struct quads *quads, ptrdiff_t word, int vector)
{
    vbits bits;
    memcpy(&bits, quads->words + word * quads->pitch + quads_column(quads, vector) * 4, sizeof bits);
    return bits;
}

/* Unless it is looked up, a code is read from the top of its lane, where it needs no extending of its sign.
 * The scale makes up for that. */
VECTOR_FN vec scale_for_codes(bool nibbles, vec scale)
{
#ifdef HAS_LOOKUP
    if (nibbles)
        return scale;
#endif
    return scale * v_set(nibbles ? 0x1p-28F : 0x1p-24F);
}

/* The weights whose codes start at this bit of each lane. */
VECTOR_FN vec weights_of(bool nibbles, vbits codes, int bit, vec scale)
{
#ifdef HAS_LOOKUP
    if (nibbles)
        return v_look_up((vec){-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7}, codes >> bit) * scale;
#endif
    const vbits top =
        nibbles ? (codes << (28 - bit) & 0xF0000000U) ^ 0x80000000U : codes << (24 - bit) & 0xFF000000U;
    return v_from_integers((vints)top) * scale;
}

/* Steps 4 quad to 4 quad + 3 of the block, each at the bottom of a byte. */
VECTOR_FN vbits quads_steps(bool nibbles, const struct quads *quads, int quad, int vector)
{
    return nibbles ? quads_word(quads, quad % 4, vector) >> (quad < 4 ? 0 : 4)
                   : quads_word(quads, quad, vector);
}

VECTOR_FN void expand_as(bool nibbles, char *to, struct quads quads, int depth)
{
    for (int at = 0; at < depth; at += BLOCK_WEIGHTS, quads_advance(&quads))
        for (int j = 0; j < quads.pitch / VECTOR_SIZE; j++) {
            const vec scale = scale_for_codes(nibbles, quads_scale(&quads, j));
            char *row = to + at * quads.pitch + j * VECTOR_SIZE;
            for (int quad = 0; quad < 8 && at + 4 * quad < depth; quad++) {
                const vbits steps = quads_steps(nibbles, &quads, quad, j);
                UNROLL
                for (int step = 0; step < 4; step++, row += quads.pitch)
                    v_store(row, weights_of(nibbles, steps, 8 * step, scale));
            }
        }
}

static inline void expand(char *to, const char *panel, ptrdiff_t pitch, int32_t dtype, int depth)
{
    if (dtype == OPS_Q4_0)
        expand_as(true, to, quads_of(panel, pitch, dtype), depth);
    else
        expand_as(false, to, quads_of(panel, pitch, dtype), depth);
}

/* One row of words from up to four rows of bytes. */
static inline void gather_word(char *to, ptrdiff_t pitch, struct view codes, int steps, int columns)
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
#ifndef SCALAR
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
#else
    (void)to, (void)pitch, (void)codes, (void)bytes, (void)columns;
    return 0;
#endif
}

static inline void gather_codes(char *to, ptrdiff_t pitch, struct view codes, int bytes, int columns)
{
    for (int word = codes.row_step == 1 ? gather_quarters(to, pitch, codes, bytes, columns) : 0;
         4 * word < bytes; word++)
        gather_word(to + word * pitch, pitch, view_at(codes, 4 * word, 0), smaller(4, bytes - 4 * word),
                    columns);
}

static inline void gather(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns)
{
    if (!has_blocks(from->dtype)) {
        gather_codes(to, pitch, *from, depth, columns);
        return;
    }
    const ptrdiff_t width = pitch / 4, size = (ptrdiff_t)dtype_size(from->dtype);
    for (int block = 0; block < depth / BLOCK_WEIGHTS; block++, to += width * size) {
        char *const first = view_at(*from, block, 0).data;
        for (ptrdiff_t column = 0; column < width; column++)
            ((uint16_t *)to)[column] =
                column < columns ? *(const uint16_t *)(first + column * from->column_step) : 0;
        gather_codes(to + width * BLOCK_SCALE_BYTES, pitch,
                     (struct view){first + BLOCK_SCALE_BYTES, OPS_I8, 1, from->column_step},
                     (int)size - BLOCK_SCALE_BYTES, columns);
    }
}

#endif
