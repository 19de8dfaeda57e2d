/* The table of types, as templates. */
#pragma once

#include "cuda/device/machine.cuh"

#include <type_traits>

template <int DTYPE> struct Type;

#define BLOCK_ROW(dtype, name, length, bytes, alignment, access)            \
    template <> struct Type<dtype> {                                        \
        static constexpr int DTYPE = dtype, LENGTH = length, BYTES = bytes; \
        static constexpr bool IS_WRITABLE = access == WRITABLE;             \
    };
#define ELEMENT_ROW(dtype, name, kind, bytes) BLOCK_ROW(dtype, name, 1, bytes, bytes, WRITABLE)
EACH_ELEMENT_TYPE(ELEMENT_ROW)
EACH_BLOCK_TYPE(BLOCK_ROW)
#undef ELEMENT_ROW
#undef BLOCK_ROW

template <int DTYPE> constexpr int SIZE = Type<DTYPE>::BYTES;
template <int DTYPE> using Real = std::conditional_t<DTYPE == OPS_F64, double, float>;

/* Calls visit(Type<dtype>{}) if dtype has blocks, and says whether it has. */
template <class Visit> DEVICE_FN bool with_block_type(int dtype, Visit visit)
{
#define VISIT(type, ...)            \
    if constexpr (IS_BUILT(type)) { \
        if (dtype == type) {        \
            visit(Type<type>{});    \
            return true;            \
        }                           \
    }
    EACH_BLOCK_TYPE(VISIT)
#undef VISIT
    return false;
}
