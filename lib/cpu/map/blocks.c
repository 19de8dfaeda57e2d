/* Copies between blocks and any other type, by way of a chunk of f32. */
#include "config.h"

#include "cpu/map/blocks.h"

#include "cpu/runtime/integers.h"
#include "os/ieee.h"

/* No longer, for the sake of a microcontroller's stack. */
enum { CHUNK = LONGEST_BLOCK };

FORMAT_FN void decode_blocks_of(int32_t dtype, float *to, const uint8_t *block, ptrdiff_t count)
{
    const int length = type_of(dtype)->block_length;
    for (; count > 0; count -= length, block += dtype_size(dtype))
        for (int first = 0; first < length; first += 4) {
            const struct quad quad = decode_quad(dtype, block, first);
            for (int i = 0; i < 4; i++)
                *to++ = quad_weight(quad, i);
        }
}

/* Each format has a loop of its own, in which its decoder is inlined. */
static void decode_blocks(int32_t dtype, float *to, const uint8_t *block, ptrdiff_t count)
{
#define DECODE_BLOCKS(type, ...)           \
    if (IS_BUILT(type) && dtype == (type)) \
        decode_blocks_of(type, to, block, count);
    EACH_BLOCK_TYPE(DECODE_BLOCKS)
#undef DECODE_BLOCKS
}

static void encode_blocks(int32_t dtype, uint8_t *block, const float *from, ptrdiff_t count)
{
    for (ptrdiff_t at = 0; at < count; at += type_of(dtype)->block_length, block += dtype_size(dtype))
        encode_block(dtype, block, from + at);
}

static void copy_row(const struct element_kernels *kernels, struct view to, struct view from, ptrdiff_t count)
{
    const struct patch patch = {.rows = 1, .columns = count, .count = 1, .out = to, .in = {from}};
    kernels->evaluate(&patch);
}

void opsi_copy_blocks(const struct element_kernels *kernels, const struct patch *patch, ptrdiff_t first)
{
    float values[CHUNK];
    const struct view between = {(char *)values, OPS_F32, 0, sizeof(float)};
    const bool encodes = has_blocks(patch->out.dtype);
    const struct view coded = encodes ? patch->out : patch->in[0],
                      plain = encodes ? patch->in[0] : patch->out;
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t column = first; column < first + patch->columns; column += CHUNK) {
            const ptrdiff_t count = (ptrdiff_t)least(CHUNK, first + patch->columns - column);
            uint8_t *const block =
                (uint8_t *)view_at(coded, row, (ptrdiff_t)blocks_of(coded.dtype, column)).data;
            if (encodes) {
                copy_row(kernels, between, view_at(plain, row, column), count);
                encode_blocks(coded.dtype, block, values, count);
            } else {
                decode_blocks(coded.dtype, values, block, count);
                copy_row(kernels, view_at(plain, row, column), between, count);
            }
        }
}
