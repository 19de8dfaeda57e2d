/* The types that have tuned kernels, and all that those kernels know of them. A type that is not listed here
 * is multiplied through decode.h. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CODING_H
#define OPS_CPU_PRODUCT_KERNELS_CODING_H

#include "dispatch/core/types.h"

/* Tuned kernels take k a group at a time: one block, or as many weights of OPS_I8, which alone can end inside
 * a group. */
enum { GROUP = SHORTEST_BLOCK, HALF_GROUP = GROUP / 2, GROUP_QUADS = GROUP / 4 };
_Static_assert((int)Q8_0_LENGTH == GROUP && (int)Q4_0_LENGTH == GROUP, "a tuned block is one group");

/* A group is stored as its scale and then its codes. It is a constant wherever a kernel's body takes one. */
struct coding {
    int scale_bytes; /* an f16, or 0 for a scale of 1 */
    int bits;        /* 8: signed bytes. 4: the low halves of the bytes, then the high ones, unsigned. */
};

/* The 4-bit code that means 0. */
enum { NIBBLE_ZERO = 8 };

/* clang-format off */
#define EACH_TUNED_TYPE(X) \
    /* dtype    name  scale_bytes bits */ \
    X(OPS_I8,   i8,   0,          8) \
    X(OPS_Q8_0, q8_0, Q8_0_CODES, 8) \
    X(OPS_Q4_0, q4_0, Q4_0_CODES, 4)
/* clang-format on */

#define DEFINE_CODING(dtype, name, scale_bytes, bits) \
    static const struct coding name##_coding = {scale_bytes, bits};
EACH_TUNED_TYPE(DEFINE_CODING)

static inline ptrdiff_t group_bytes(struct coding coding)
{
    return coding.scale_bytes + GROUP * coding.bits / 8;
}

static inline bool may_end_inside_a_group(struct coding coding)
{
    return coding.scale_bytes == 0;
}

#endif
