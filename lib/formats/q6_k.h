/* Q6_K: the nibbles of 256 codes that count from -32, their top two bits, a signed byte for each 16 weights,
 * then the f16 unit of those scales. Four groups share each 64 bytes of nibbles and each 32 of tops. */
#ifndef OPS_FORMATS_Q6_K_H
#define OPS_FORMATS_Q6_K_H

#include "formats/quad.h"

FORMAT_FN struct quad q6_k_decode(block_reader block, unsigned group, unsigned at)
{
    enum { TOPS = 128, FACTORS = 192, UNIT = 208, SIGN = 128 };
    const format_bits nibbles = fields_at(block, (group / 4 * 2 + group % 2) * GROUP + at, group / 2 % 2, 4);
    const format_bits tops = fields_at(block, TOPS + group / 4 * GROUP + at, group % 4, 2);
    const format_bits factor = field_at(block, FACTORS + 2 * group + at / HALF_GROUP, 0, 8);
    return quad_of(tops << 4 | nibbles, f16_at(block, UNIT) * real_of((factor ^ SIGN) - SIGN), NO_MINIMUM);
}

#endif
