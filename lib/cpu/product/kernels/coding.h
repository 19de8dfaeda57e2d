/* The types that have kernels of their own throughout, and all that those kernels know of them. The other
 * formats go by their decoders: see strip.h. */
#ifndef OPS_CPU_PRODUCT_KERNELS_CODING_H
#define OPS_CPU_PRODUCT_KERNELS_CODING_H

#include "dispatch/core/types.h"

/* A group is stored as its scale and then its codes. Only OPS_I8 can end inside one. This is a constant
 * wherever a kernel's body takes it. */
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
    X(OPS_Q8_0, q8_0, 2,           8) \
    X(OPS_Q4_0, q4_0, 2,           4)
/* clang-format on */

/* The compiler drops the kernels that no table names. */
#define TUNED_BIT(dtype, ...) | 1 << (dtype)
enum { TUNED_TYPES = 0 EACH_TUNED_TYPE(TUNED_BIT) };
#define IN_STRIPS(dtype) (IS_BUILT(dtype) && (TUNED_TYPES >> (dtype)&1) == 0)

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
