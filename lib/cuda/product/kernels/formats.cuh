/* The table of formats as types, so that a kernel can be compiled for each and choose when it runs. */
#pragma once

#include "cuda/device/storage.cuh"

template <int DTYPE> struct Format;

/* decode takes any reader of lib/formats. Its codes still count from ZERO. */
#define FORMAT_ROW(dtype, name, length, bytes, access, bits, zero, minimum, span, ...)                  \
    template <> struct Format<dtype> {                                                                  \
        static constexpr int BYTES = bytes, GROUPS = length / GROUP, ZERO = zero, SPAN = span;          \
        static constexpr bool IS_SIGNED = bits == 8, HAS_MINIMUM = minimum;                             \
                                                                                                        \
        template <class Reader> DEVICE_FN static quad decode(Reader block, unsigned group, unsigned at) \
        {                                                                                               \
            return name##_decode(block, group, at);                                                     \
        }                                                                                               \
    };

/* OPS_I8 passes for a format that has no scale. */
template <class Reader> DEVICE_FN quad i8_decode(Reader block, unsigned, unsigned at)
{
    return quad_of(word_at(block, at), 1, NO_MINIMUM);
}

FORMAT_ROW(OPS_I8, i8, GROUP, GROUP, WRITABLE, 8, 0, false, GROUP, )
EACH_BLOCK_TYPE(FORMAT_ROW)
#undef FORMAT_ROW

/* Calls visit(Format<dtype>{}). */
template <class Visit> DEVICE_FN void with_format(int dtype, Visit visit)
{
#define CASE(type, ...)                 \
    case type:                          \
        if constexpr (IS_BUILT(type)) { \
            visit(Format<type>{});      \
            break;                      \
        }                               \
        [[fallthrough]];
    switch (dtype) {
        EACH_BLOCK_TYPE(CASE)
    default: visit(Format<OPS_I8>{});
    }
#undef CASE
}
