/* Elements of the integer types, one at a time. */
#ifndef OPS_CPU_ELEMENTS_INTEGERS_H
#define OPS_CPU_ELEMENTS_INTEGERS_H

#include "cpu/elements/contract.h"
#include "cpu/runtime/integers.h"

static inline int64_t load_integer(int32_t dtype, const void *from)
{
    switch (dtype) {
    case OPS_I8: return *(const int8_t *)from;
    case OPS_U8: return *(const uint8_t *)from;
    case OPS_I32: return *(const int32_t *)from;
    default: return *(const int64_t *)from;
    }
}

/* Saturates. */
static inline void store_integer(int32_t dtype, void *to, int64_t x)
{
    switch (dtype) {
    case OPS_I8: *(int8_t *)to = (int8_t)greatest(INT8_MIN, least(x, INT8_MAX)); break;
    case OPS_U8: *(uint8_t *)to = (uint8_t)greatest(0, least(x, UINT8_MAX)); break;
    case OPS_I32: *(int32_t *)to = (int32_t)greatest(INT32_MIN, least(x, INT32_MAX)); break;
    default: *(int64_t *)to = x;
    }
}

/* Whether reals of this size would round a copy. With a narrower type on one side, what they round saturates.
 */
static inline bool needs_integers(int32_t to, int32_t from, ptrdiff_t real_size)
{
    return is_index_type(to) && is_index_type(from) && least(dtype_size(to), dtype_size(from)) >= real_size;
}

static inline void copy_integers(const struct patch *patch)
{
    const struct view to = patch->out, from = patch->in[0];
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t column = 0; column < patch->columns; column++)
            store_integer(
                to.dtype == OPS_I32 ? OPS_I32 : OPS_I64, view_at(to, row, column).data,
                load_integer(from.dtype == OPS_I32 ? OPS_I32 : OPS_I64, view_at(from, row, column).data));
}

#endif
