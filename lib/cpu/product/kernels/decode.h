/* The path that every block format gets from its decoder alone: a panel of its weights becomes reals. Each
 * lane decodes the quads of one column, and whole vectors then scale them.
 *
 * Parameters: a vocabulary for f32. */
#include "cpu/elements/storage.h"
#include "cpu/product/kernels/contract.h"

/* A strip is what is decoded at a time: SHORTEST_BLOCK steps of k, for one vector of columns. */
enum { STRIP_QUADS = SHORTEST_BLOCK / 4 };

struct strip {
    uint32_t codes[STRIP_QUADS][LANES];
    real scale[STRIP_QUADS][LANES], minimum[STRIP_QUADS][LANES];
};

/* From weight `first` of a row of blocks. Past the last column, that column again. */
VECTOR_FN void read_strip_of(int32_t dtype, struct strip *strip, struct view blocks, int first, int columns)
{
    for (int lane = 0; lane < LANES; lane++) {
        const uint8_t *const block = (const uint8_t *)view_at(blocks, 0, smaller(lane, columns - 1)).data;
        UNROLL
        for (int i = 0; i < STRIP_QUADS; i++) {
            const struct quad quad = decode_quad(dtype, block, first + 4 * i);
            strip->codes[i][lane] = quad.codes;
            strip->scale[i][lane] = quad.scale;
            strip->minimum[i][lane] = quad.minimum;
        }
    }
}

/* Each format has a loop of its own, in which what its quads share is worked out once. */
VECTOR_FN void read_strip(struct strip *strip, const struct view *from, unsigned index, int column,
                          int columns)
{
#define READ_STRIP(type, name, length, ...)                                                            \
    if (IS_BUILT(type) && from->dtype == (type))                                                       \
        read_strip_of(type, strip, view_at(*from, (int)(index / ((length) / SHORTEST_BLOCK)), column), \
                      (int)(index % ((length) / SHORTEST_BLOCK)) * SHORTEST_BLOCK, columns - column);
    EACH_BLOCK_TYPE(READ_STRIP)
#undef READ_STRIP
}

VECTOR_FN void write_strip(char *to, ptrdiff_t pitch, const struct strip *strip)
{
    for (int i = 0; i < STRIP_QUADS; i++) {
        vbits codes;
        memcpy(&codes, strip->codes[i], sizeof codes);
        const vec scale = v_load(strip->scale[i]), minimum = v_load(strip->minimum[i]);
        UNROLL
        for (int step = 0; step < 4; step++, to += pitch) {
            const vints code = (vints)(codes << (24 - 8 * step)) >> 24;
            v_store(to, v_multiply_add(scale, v_from_integers(code), minimum));
        }
    }
}

static void decode(char *to, ptrdiff_t pitch, const struct view *from, int depth, int columns)
{
    struct strip strip = {0};
    for (int column = 0; column < columns; column += LANES)
        for (int at = 0; at < depth; at += SHORTEST_BLOCK) {
            read_strip(&strip, from, (unsigned)at / SHORTEST_BLOCK, column, columns);
            write_strip(to + at * pitch + column * REAL_SIZE, pitch, &strip);
        }
}
