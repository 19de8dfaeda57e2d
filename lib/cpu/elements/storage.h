/* Vectors of reals to and from memory in any storage, which is best a constant.
 *
 * Parameters: a vocabulary. */
#ifndef OPS_CPU_ELEMENTS_STORAGE_H
#define OPS_CPU_ELEMENTS_STORAGE_H

#include "cpu/elements/contract.h"

enum { REAL_DTYPE = REAL_BITS == 32 ? OPS_F32 : OPS_F64 };

#define REAL_SIZE ((ptrdiff_t)sizeof(real))
#define VECTOR_SIZE ((ptrdiff_t)sizeof(vec))
#define TILE_COLUMNS ((ptrdiff_t)TILE_VECTORS * LANES)

VECTOR_FN int smaller(int a, int b)
{
    return a < b ? a : b;
}

VECTOR_FN ptrdiff_t stored_size(enum storage storage)
{
    return storage == STORED_F16 || storage == STORED_BF16 ? 2 : REAL_SIZE;
}

VECTOR_FN bool has_real_rows(const struct view *view)
{
    return view->dtype == REAL_DTYPE && view->column_step == REAL_SIZE;
}

/* Fewer than LANES elements load with zeros after them. */
VECTOR_FN vec load_as(enum storage storage, const char *from, int count)
{
#if REAL_BITS == 32
    if (stored_size(storage) == 2) {
        const vhalves halves = count == LANES ? h_load(from) : h_load_part(from, count);
#ifdef HAS_FROM_BF16
        if (storage == STORED_BF16)
            return v_from_bf16(halves);
#endif
        return storage == STORED_F16 ? v_from_f16(halves) : v_from_bits(h_widen(halves) << 16);
    }
#endif
    (void)storage;
    return count == LANES ? v_load(from) : v_load_part(from, count);
}

#if REAL_BITS == 32
VECTOR_FN vhalves narrowed(enum storage storage, vec x)
{
    if (storage == STORED_F16)
        return v_to_f16(x);
#ifdef HAS_TO_BF16
    return v_to_bf16(x);
#else
    /* Rounding could carry a NaN's bits into infinity or the sign, so a NaN is made quiet instead. */
    const vbits bits = v_bits(x);
    const vec rounded = v_select(v_equal(x, x), v_from_bits(bits + 0x7FFFU + (bits >> 16 & 1U)),
                                 v_from_bits(bits | 0x00400000U));
    return h_narrow(v_bits(rounded) >> 16);
#endif
}
#endif

/* A whole vector, at an address that is aligned to its size. */
VECTOR_FN void stream_as(enum storage storage, char *to, vec x)
{
#if REAL_BITS == 32
    if (stored_size(storage) == 2) {
        h_stream(to, narrowed(storage, x));
        return;
    }
#endif
    (void)storage;
    v_stream(to, x);
}

VECTOR_FN void store_as(enum storage storage, char *to, vec x, int count)
{
#if REAL_BITS == 32
    if (stored_size(storage) == 2) {
        const vhalves halves = narrowed(storage, x);
        if (count == LANES)
            h_store(to, halves);
        else
            h_store_part(to, halves, count);
        return;
    }
#endif
    (void)storage;
    if (count == LANES)
        v_store(to, x);
    else
        v_store_part(to, x, count);
}

#endif
