/* ops_copy to and from the types with blocks, by way of a few blocks' worth of f32. */
#define REAL_BITS 32
#include "cpu/simd/base.h"

#include "cpu/cpu.h"

enum { CHUNK = 2 * LONGEST_BLOCK };

static void copy_row(const struct kernels *kernels, struct view to, struct view from, ptrdiff_t count)
{
    struct patch patch = {.rows = 1, .columns = count, .count = 1, .out = to, .in = {from}};
    kernels->evaluate(&patch);
}

void opsi_cpu_copy_blocks(const struct kernels *kernels, const struct patch *patch, ptrdiff_t first)
{
    float values[CHUNK];
    const struct view between = {(char *)values, OPS_F32, 0, sizeof(float)};
    const bool writes = has_blocks(patch->out.dtype);
    const struct view coded = writes ? patch->out : patch->in[0], plain = writes ? patch->in[0] : patch->out;
    const int length = type_of(coded.dtype)->block_length;
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t column = first; column < first + patch->columns; column += CHUNK) {
            const ptrdiff_t count = (ptrdiff_t)least(CHUNK, first + patch->columns - column);
            if (writes)
                copy_row(kernels, between, view_at(plain, row, column), count);
            for (ptrdiff_t at = 0; at < count; at += length) {
                uint8_t *const block = (uint8_t *)view_at(coded, row, (column + at) / length).data;
                if (writes)
                    encode_block(coded.dtype, block, values + at);
                else
                    for (int i = 0; i < length; i++)
                        values[at + i] = quad_weight(decode_quad(coded.dtype, block, i & -4), i & 3);
            }
            if (!writes)
                copy_row(kernels, view_at(plain, row, column), between, count);
        }
}
