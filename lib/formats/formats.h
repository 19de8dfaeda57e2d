/* GGUF's block formats, for the CPU and the GPU. A format's file defines NAME_decode, which gives the quad
 * that starts at a weight. That alone lets every backend copy, pack and multiply it.
 *
 * A writable format also has NAME_encode, which rounds as the `gguf` package does, so that the bytes are
 * equal. A NaN or an infinity makes the scale one too, and so every weight of its block. */
#ifndef OPS_FORMATS_FORMATS_H
#define OPS_FORMATS_FORMATS_H

#include "config.h"

#include "formats/q4_0.h"
#include "formats/q5_0.h"
#include "formats/q8_0.h"
#include "ops.h"

/* These are rows of the table of types. configure reads their names. */
/* clang-format off */
#define EACH_BLOCK_TYPE(X) \
    /* dtype    name  length bytes alignment */ \
    X(OPS_Q8_0, q8_0, 32,    34,   2, WRITABLE) \
    X(OPS_Q4_0, q4_0, 32,    18,   2, WRITABLE) \
    X(OPS_Q5_0, q5_0, 32,    22,   2, READ_ONLY)
/* clang-format on */

/* Every block's length is a multiple of the first and divides the second. */
enum { SHORTEST_BLOCK = 32, LONGEST_BLOCK = 256 };

#define IS_BUILT(dtype) (((LEFT_OUT_TYPES) >> (dtype)&1) == 0)

/* `first` is a multiple of 4. With a constant dtype this is just that format's decoder. */
FORMAT_FN struct quad decode_quad(int32_t dtype, const uint8_t *block, int first)
{
#define DECODE(type, name, ...)          \
    if (IS_BUILT(type) && dtype == type) \
        return name##_decode(block, first);
    EACH_BLOCK_TYPE(DECODE)
#undef DECODE
    const struct quad no_such_format = {0, NAN, NAN};
    return no_such_format;
}

FORMAT_FN void encode_block(int32_t dtype, uint8_t *block, const float *x)
{
#define ENCODE_READ_ONLY(type, name)
#define ENCODE_WRITABLE(type, name)      \
    if (IS_BUILT(type) && dtype == type) \
        name##_encode(block, x);
#define ENCODE(type, name, length, bytes, alignment, access) ENCODE_##access(type, name)
    EACH_BLOCK_TYPE(ENCODE)
#undef ENCODE
}

#endif
