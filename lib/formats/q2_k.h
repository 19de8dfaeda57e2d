/* Q2_K: a byte of two factors for each 16 weights, 256 codes of two bits, then the f16 units of the scales
 * and the minimums. Four groups share each 32 bytes of codes. */
#ifndef OPS_FORMATS_Q2_K_H
#define OPS_FORMATS_Q2_K_H

#include "formats/quad.h"

FORMAT_FN struct quad q2_k_decode(block_reader block, unsigned group, unsigned at)
{
    enum { CODES = 16, SCALE_UNIT = 80, MINIMUM_UNIT = 82 };
    const unsigned span = 2 * group + at / HALF_GROUP;
    return quad_of(fields_at(block, CODES + group / 4 * GROUP + at, group % 4, 2),
                   f16_at(block, SCALE_UNIT) * real_of(field_at(block, span, 0, 4)),
                   -f16_at(block, MINIMUM_UNIT) * real_of(field_at(block, span, 4, 4)));
}

#endif
