/* Copies between blocks and any other type, by way of a chunk of f32. */
#include "config.h"

#include "cpu/map/blocks.h"

#include "cpu/elements/blocks.h"
#include "cpu/runtime/integers.h"

/* No longer, for the sake of a microcontroller's stack. */
enum { CHUNK = LONGEST_BLOCK };

static void copy_row(const struct kernel_set *set, struct view to, struct view from, ptrdiff_t count)
{
    copy_view(&kernels_for(set, takes_f64_kernels(to.dtype, from.dtype))->elements, &to, &from, 1, count);
}

static void encode(const struct kernels *kernels, int32_t dtype, uint8_t *block, const float *from,
                   ptrdiff_t count)
{
    (dtype == OPS_Q8_0 && kernels->map.encode_q8_0 ? kernels->map.encode_q8_0
                                                   : opsi_encode_blocks)(dtype, block, from, count);
}

void opsi_copy_blocks(const struct kernel_set *set, const struct view *to, const struct view *from,
                      ptrdiff_t rows, ptrdiff_t first, ptrdiff_t columns)
{
    float values[CHUNK];
    const struct view between = {(char *)values, OPS_F32, 0, sizeof(float)};
    const bool encodes = has_blocks(to->dtype);
    const struct view coded = encodes ? *to : *from, plain = encodes ? *from : *to;
    const bool is_direct = plain.dtype == OPS_F32 && plain.column_step == sizeof(float);
    const ptrdiff_t longest = is_direct ? columns : CHUNK;
    for (ptrdiff_t row = 0; row < rows; row++)
        for (ptrdiff_t column = first; column < first + columns; column += longest) {
            const ptrdiff_t count = (ptrdiff_t)least(longest, first + columns - column);
            uint8_t *const block =
                (uint8_t *)view_at(coded, row, (ptrdiff_t)blocks_of(coded.dtype, column)).data;
            const struct view part = view_at(plain, row, column);
            float *const reals = is_direct ? (float *)part.data : values;
            if (encodes && !is_direct)
                copy_row(set, between, part, count);
            if (encodes)
                encode(set->f32, coded.dtype, block, reals, count);
            else
                opsi_decode_blocks(coded.dtype, reals, 1, block, count);
            if (!encodes && !is_direct)
                copy_row(set, part, between, count);
        }
}
