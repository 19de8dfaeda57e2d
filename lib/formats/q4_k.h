/* Q4_K: the f16 units of the scales and the minimums, two factors of six bits for each group, then 256
 * nibbles. Two groups share each 32 bytes of them. */
#ifndef OPS_FORMATS_Q4_K_H
#define OPS_FORMATS_Q4_K_H

#include "formats/quad.h"

/* `kind` is 0 for the scale and 1 for the minimum. The first four groups have a byte for each. The others
 * have a nibble, and the two bits that are spare in those bytes. */
FORMAT_FN format_real q4_k_term(block_reader block, unsigned group, unsigned kind)
{
    enum { BYTES = 4, NIBBLES = 12 };
    const format_bits byte = word_at(block, BYTES + 4 * kind), nibble = word_at(block, NIBBLES) >> 4 * kind;
    const format_bits factors = group < 4 ? byte : (nibble & 0x0F0F0F0FU) | (byte >> 2 & 0x30303030U);
    return f16_at(block, 2 * kind) * real_of(factors >> group % 4 * 8 & 63U);
}

FORMAT_FN struct quad q4_k_quad(block_reader block, unsigned nibbles, unsigned group, unsigned at)
{
    return quad_of(fields_at(block, nibbles + group / 2 * GROUP + at, group % 2, 4),
                   q4_k_term(block, group, 0), -q4_k_term(block, group, 1));
}

FORMAT_FN struct quad q4_k_decode(block_reader block, unsigned group, unsigned at)
{
    enum { NIBBLES = 16 };
    return q4_k_quad(block, NIBBLES, group, at);
}

#endif
