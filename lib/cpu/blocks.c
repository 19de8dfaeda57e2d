/* ops_copy to and from the types with blocks, by way of a few blocks' worth of f32. */
#define REAL_BITS 32
#include "cpu/simd/storage.h"

#include "cpu/cpu.h"
#include "math/blocks.h"

enum { CHUNK = 16 * BLOCK_WEIGHTS };

static void copy_row(const struct kernels *kernels, struct block to, struct block from, ptrdiff_t count)
{
    struct patch patch = {.rows = 1, .columns = count, .count = 1, .out = to, .in = {from}};
    kernels->evaluate(&patch);
}

void opsi_cpu_copy_blocks(const struct kernels *kernels, const struct patch *patch, ptrdiff_t first)
{
    float values[CHUNK];
    const struct block between = {(char *)values, OPS_F32, 0, sizeof(float)};
    const bool writes = has_blocks(patch->out.dtype);
    const struct block coded = writes ? patch->out : patch->in[0], plain = writes ? patch->in[0] : patch->out;
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t column = first; column < first + patch->columns; column += CHUNK) {
            const ptrdiff_t count = (ptrdiff_t)least(CHUNK, first + patch->columns - column);
            if (writes)
                copy_row(kernels, between, block_at(plain, row, column), count);
            for (ptrdiff_t at = 0; at < count; at += BLOCK_WEIGHTS) {
                uint16_t *const scale = (uint16_t *)block_at(coded, row, (column + at) / BLOCK_WEIGHTS).data;
                uint8_t *const codes = (uint8_t *)(scale + 1);
                if (writes)
                    *scale = f16_from_float(block_quantise(coded.dtype, codes, values + at));
                else
                    for (int i = 0; i < BLOCK_WEIGHTS; i++)
                        values[at + i] = f16_to_float(*scale) * (float)block_code(coded.dtype, codes, i);
            }
            if (!writes)
                copy_row(kernels, block_at(plain, row, column), between, count);
        }
}
