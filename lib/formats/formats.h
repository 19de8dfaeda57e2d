/* GGUF's block formats, as rows of the table of types. Each also has a file, with its decoder. */
#ifndef OPS_FORMATS_FORMATS_H
#define OPS_FORMATS_FORMATS_H

#include "config.h"

#include "ops.h"

/* A weight is scale * (code - zero) + minimum, and no format has both a zero and a minimum.
 *
 *   bits    of a code; those of 8 are signed, and the others are not
 *   span    the weights that share a scale and a minimum
 *   words   the bytes of a block that its decoder reads four at a time; it reads the rest in twos
 *
 * configure reads the names. */
/* clang-format off */
#define EACH_BLOCK_TYPE(X) \
    /* dtype      name    length bytes access    bits zero minimum span words */ \
    X(OPS_Q8_0,   q8_0,   32,    34,   WRITABLE,  8,  0,   false,  32,  2, 34) \
    X(OPS_Q4_0,   q4_0,   32,    18,   WRITABLE,  4,  8,   false,  32,  2, 18) \
    X(OPS_Q4_1,   q4_1,   32,    20,   READ_ONLY, 4,  0,   true,   32,  4, 20) \
    X(OPS_Q5_0,   q5_0,   32,    22,   READ_ONLY, 5,  16,  false,  32,  2, 22) \
    X(OPS_Q5_1,   q5_1,   32,    24,   READ_ONLY, 5,  0,   true,   32,  4, 24) \
    X(OPS_Q2_K,   q2_k,   256,   84,   READ_ONLY, 2,  0,   true,   16,  0, 80) \
    X(OPS_Q3_K,   q3_k,   256,   110,  READ_ONLY, 3,  4,   false,  16,  0, 108) \
    X(OPS_Q4_K,   q4_k,   256,   144,  READ_ONLY, 4,  0,   true,   32,  4, 144) \
    X(OPS_Q5_K,   q5_k,   256,   176,  READ_ONLY, 5,  0,   true,   32,  4, 176) \
    X(OPS_Q6_K,   q6_k,   256,   210,  READ_ONLY, 6,  32,  false,  16,  0, 208) \
    X(OPS_IQ4_NL, iq4_nl, 32,    18,   READ_ONLY, 8,  0,   false,  32,  2, 18) \
    X(OPS_IQ4_XS, iq4_xs, 256,   136,  READ_ONLY, 8,  0,   false,  32,  4, 136)
/* clang-format on */

/* Every block's length is a multiple of the first and divides the second. */
enum { SHORTEST_BLOCK = 32, LONGEST_BLOCK = 256, BLOCK_ALIGNMENT = 2 };

/* Blocks are decoded a group at a time, and a group a quad at a time. */
enum { GROUP = SHORTEST_BLOCK, HALF_GROUP = GROUP / 2, GROUP_QUADS = GROUP / 4 };

#define IS_BUILT(dtype) (((LEFT_OUT_TYPES) >> (dtype)&1) == 0)

#endif
