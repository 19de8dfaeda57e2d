/* The library's one copy of the formats in portable C. */
#include "config.h"

#include "cpu/elements/blocks.h"

#include "dispatch/core/types.h"
#include "formats/one_block.h"
#include "os/ieee.h"

FORMAT_FN void decode_blocks(int32_t dtype, unsigned span, float *restrict to, ptrdiff_t step,
                             const uint8_t *block, ptrdiff_t count)
{
    const unsigned length = type_of(dtype)->block_length;
    for (; count > 0; count -= (ptrdiff_t)length, block += dtype_size(dtype))
        for (unsigned start = 0; start < length; start += span) {
            struct quad quad = decode_quad(dtype, block, start);
            for (unsigned first = start; first < start + span; first += 4) {
                quad.codes = decode_quad(dtype, block, first).codes;
                for (int i = 0; i < 4; i++, to += step)
                    *to = quad_weight(quad, i);
            }
        }
}

/* Each format has a loop of its own, in which its decoder is inlined. */
void opsi_decode_blocks(int32_t dtype, float *to, ptrdiff_t step, const uint8_t *block, ptrdiff_t count)
{
#define DECODE_BLOCKS(type, name, length, bytes, access, bits, zero, minimum, span, ...) \
    if (IS_BUILT(type) && dtype == (type))                                               \
        decode_blocks(type, span, to, step, block, count);
#ifdef __OPTIMIZE_SIZE__
    decode_blocks(dtype, HALF_GROUP, to, step, block, count);
#else
    EACH_BLOCK_TYPE(DECODE_BLOCKS)
#endif
}

void opsi_encode_blocks(int32_t dtype, uint8_t *block, const float *from, ptrdiff_t count)
{
    for (ptrdiff_t at = 0; at < count; at += type_of(dtype)->block_length, block += dtype_size(dtype))
        encode_block(dtype, block, from + at);
}
