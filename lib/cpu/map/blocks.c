/* Copies between blocks and any other type, by way of a chunk of f32. */
#include "config.h"

#include "cpu/map/blocks.h"

#include "cpu/elements/blocks.h"
#include "cpu/runtime/integers.h"

/* No longer, for the sake of a microcontroller's stack. */
enum { CHUNK = LONGEST_BLOCK };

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
                opsi_encode_blocks(coded.dtype, block, values, count);
            } else {
                opsi_decode_blocks(coded.dtype, values, 1, block, count);
                copy_row(kernels, view_at(plain, row, column), between, count);
            }
        }
}
