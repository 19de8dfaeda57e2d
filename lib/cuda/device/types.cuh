/* The table of types, as templates. */
#pragma once

#include "cuda/device/machine.cuh"
#include "formats/one_block.h"

#include <type_traits>

template <int DTYPE> struct Type;

#define BLOCK_ROW(dtype, name, length, bytes, access, ...)                  \
    template <> struct Type<dtype> {                                        \
        static constexpr int DTYPE = dtype, LENGTH = length, BYTES = bytes; \
        static constexpr bool IS_WRITABLE = access == WRITABLE;             \
    };
#define ELEMENT_ROW(dtype, name, kind, bytes) BLOCK_ROW(dtype, name, 1, bytes, WRITABLE, )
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

/* An integer type, by its range. */
template <class T, int64_t LOW, int64_t HIGH> struct Integer {
    DEVICE_FN static T load(const char *from)
    {
        return *(const T *)from;
    }

    DEVICE_FN static void store(char *to, int64_t x)
    {
        *(T *)to = (T)(x < LOW ? LOW : x > HIGH ? HIGH : x);
    }
};

/* Calls visit with an Integer if dtype is one, and says whether it is. */
template <class Visit> DEVICE_FN bool with_integer_type(int dtype, Visit visit)
{
    if (dtype == OPS_I8)
        visit(Integer<int8_t, INT8_MIN, INT8_MAX>{});
    else if (dtype == OPS_U8)
        visit(Integer<uint8_t, 0, UINT8_MAX>{});
    else if (dtype == OPS_I32)
        visit(Integer<int32_t, INT32_MIN, INT32_MAX>{});
    else if (dtype == OPS_I64)
        visit(Integer<int64_t, INT64_MIN, INT64_MAX>{});
    else
        return false;
    return true;
}

#define INTEGER_BIT(dtype, name, kind, bytes) | (kind == KIND_INTEGER) << dtype
constexpr uint32_t INTEGER_TYPES = 0 EACH_ELEMENT_TYPE(INTEGER_BIT);
#undef INTEGER_BIT

DEVICE_FN bool is_integer(int dtype)
{
    return INTEGER_TYPES >> dtype & 1;
}
