/* A strip is one group of a panel, decoded to bytes and scales. It is what every block format gets from its
 * decoder alone, and what the kernels that know no format read.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#ifndef OPS_CPU_PRODUCT_KERNELS_STRIP_H
#define OPS_CPU_PRODUCT_KERNELS_STRIP_H

#include "cpu/product/kernels/panel_reader.h"
#include "cpu/product/kernels/tile.h"

struct strip {
    vbits codes[GROUP_QUADS][TILE_VECTORS];
    vec scale[2][TILE_VECTORS], minimum[2][TILE_VECTORS]; /* of each span */
};

/* Each format's row of the table, as a constant. */
#define DEFINE_FORMAT(dtype, name, length, bytes, access, bits, zero, minimum, span, ...) \
    static const struct format name##_format = {(length) / GROUP, bytes, bits, zero, minimum, GROUP / (span)};
EACH_BLOCK_TYPE(DEFINE_FORMAT)

/* The groups of a run, in order. */
struct groups {
    const char *blocks;
    ptrdiff_t width;
    unsigned group; /* in its block */
};

VECTOR_FN struct groups groups_of(const char *panel, ptrdiff_t pitch)
{
    return (struct groups){panel, pitch / 4, 0};
}

VECTOR_FN void next_group(struct groups *groups, const struct format *format)
{
    if (++groups->group < format->groups)
        return;
    groups->group = 0;
    groups->blocks += groups->width * format->bytes;
}

/* The tile kernels come in one width, so past a narrow panel's end its last vector repeats. */
VECTOR_FN block_reader reader_at(const struct groups *groups, int vector)
{
    const ptrdiff_t column = vector == 0 ? 0 : smaller(vector * LANES, (int)groups->width - LANES);
    return (block_reader){groups->blocks + 2 * column, groups->blocks + 4 * column, groups->width};
}

typedef struct quad quad_decoder(block_reader block, unsigned group, unsigned at);

VECTOR_FN void decode_strip(quad_decoder *decode, struct format format, struct strip *restrict strip,
                            const struct groups *groups)
{
    const unsigned group = groups->group % format.groups, span_quads = GROUP_QUADS / format.spans;
    for (int j = 0; j < TILE_VECTORS; j++) {
        const block_reader block = reader_at(groups, j);
        UNROLL
        for (unsigned i = 0; i < GROUP_QUADS; i++) {
            const struct quad quad = decode(block, group, 4 * i);
            strip->codes[i][j] = quad.codes;
            if (i % span_quads == 0)
                strip->scale[i / span_quads][j] = quad.scale;
            if (i % span_quads == 0 && format.has_minimum)
                strip->minimum[i / span_quads][j] = quad.minimum;
        }
    }
}

typedef uint8_t vbytes __attribute__((vector_size(sizeof(vbits))));

/* Signed, and counted from 0. */
VECTOR_FN vbits signed_codes(const struct format *format, vbits codes)
{
    return (vbits)((vbytes)codes - format->zero);
}

#endif
