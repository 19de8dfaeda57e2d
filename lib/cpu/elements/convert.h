/* A vector of reals to and from contiguous elements of any type without blocks.
 *
 * Parameters: a vocabulary. */
#ifndef OPS_CPU_ELEMENTS_CONVERT_H
#define OPS_CPU_ELEMENTS_CONVERT_H

#include "cpu/elements/integers.h"
#include "cpu/elements/scattered.h"
#include "cpu/elements/storage.h"
#if REAL_BITS == 32
#include "math/f32.h"
#endif

#if REAL_BITS == 32 && !defined(SCALAR)
#define HAS_NARROW_VECTORS
#endif

/* Whether load_as and store_as take it. */
VECTOR_FN bool has_storage(int32_t dtype)
{
    return dtype == REAL_DTYPE || (REAL_BITS == 32 && (dtype == OPS_F16 || dtype == OPS_BF16));
}

/* f32's kernels read f64 only on its way to 16 bits or fewer. It is rounded to odd at 13 bits, which f32
 * holds, so that the store gives what one rounding would. */
#define DROPPED_BITS ((UINT64_C(1) << 40) - 1)
#define TOWARDS_ODD(bits) (((bits) | (((bits)&DROPPED_BITS) + DROPPED_BITS)) & ~DROPPED_BITS)

VECTOR_FN real load_element(int32_t dtype, const char *from)
{
    /* Through memcpy, because a pair of bf16 comes here as an f32 that is aligned to only two bytes. */
    union {
        float f32;
        double f64;
        uint64_t bits;
        uint16_t half;
    } element;
    switch (dtype) {
    case OPS_I8: return *(const int8_t *)from;
    case OPS_U8: return *(const uint8_t *)from;
    case OPS_I32: return (real) * (const int32_t *)from;
    case OPS_I64: return (real) * (const int64_t *)from;
    case OPS_F32: memcpy(&element, from, sizeof element.f32); return element.f32;
    case OPS_F64:
        memcpy(&element, from, sizeof element.f64);
        element.bits = REAL_BITS == 32 ? TOWARDS_ODD(element.bits) : element.bits;
        return (real)element.f64;
    default:
        memcpy(&element, from, sizeof element.half);
        return dtype == OPS_F16 ? f16_to_float(element.half) : float_from_bits((uint32_t)element.half << 16);
    }
}

/* A part of a vector costs as little as a whole one. */
enum { HAS_QUICK_PARTS = LANES == 1 || sizeof(vec) == 64 };

/* For vectors that take so many elements each, and so many of them. Parts of rarer types go one by one. */
VECTOR_FN bool is_worth_transposing(int32_t dtype, int elements, int vectors)
{
    return LANES > 1 && elements > 2 && vectors > 2 && (has_storage(dtype) || elements >= LANES);
}

#ifdef SCALAR
VECTOR_FN vec load_any(int32_t dtype, const char *from, int count)
{
    (void)count;
    return load_element(dtype, from);
}

VECTOR_FN void store_any(int32_t dtype, char *to, vec x, int count)
{
    (void)count;
    opsi_store_element(dtype, to, (widest_real)x);
}
#else
/* As many of a type as a vector has reals, at any address. */
#define LANES_OF(type) type __attribute__((vector_size(sizeof(type) * LANES), aligned(1), may_alias))
typedef LANES_OF(float) f32_lanes;
typedef LANES_OF(double) f64_lanes;
typedef LANES_OF(int32_t) i32_lanes;
typedef LANES_OF(int64_t) i64_lanes;
typedef LANES_OF(uint64_t) u64_lanes;
#undef LANES_OF

#ifdef HAS_NARROW_VECTORS
VECTOR_FN vec load_bytes(int32_t dtype, const char *from)
{
    return v_from_integers((vints)(i_widen_bytes(from) & (dtype == OPS_U8 ? UINT8_MAX : UINT32_MAX)));
}

VECTOR_FN void store_bytes(int32_t dtype, char *to, vec x)
{
    const vec low = v_set(dtype == OPS_U8 ? 0 : INT8_MIN), high = low + v_set(UINT8_MAX);
    const vec within = v_select(v_equal(x, x), v_min(v_max(x, low), high), v_set(0));
    i_store_bytes(to, v_bits(within + v_set(ROUNDER)));
}
#endif

/* Fewer than LANES elements load with zeros after them. Out of line, so that one copy serves every loop. */
__attribute__((noinline)) static vec load_any(int32_t dtype, const char *from, int count)
{
    if (has_storage(dtype))
        return load_as(storage_of(dtype), from, count);
    if (count == LANES) {
        if (REAL_BITS == 64 && dtype == OPS_F32)
            return __builtin_convertvector(*(const f32_lanes *)from, vec);
        if (REAL_BITS == 32 && dtype == OPS_F64)
            return __builtin_convertvector((f64_lanes)TOWARDS_ODD(*(const u64_lanes *)from), vec);
        if (dtype == OPS_I32)
            return __builtin_convertvector(*(const i32_lanes *)from, vec);
        if (dtype == OPS_I64)
            return __builtin_convertvector(*(const i64_lanes *)from, vec);
#ifdef HAS_NARROW_VECTORS
        return load_bytes(dtype, from);
#endif
    }
    vec x = v_set(0);
    for (int i = 0; i < count; i++)
        x[i] = load_element(dtype, from + i * dtype_size(dtype));
    return x;
}

/* False if a whole vector has no short way there. */
VECTOR_FN bool store_converted(int32_t dtype, char *to, vec x)
{
    if (REAL_BITS == 64 && dtype == OPS_F32)
        *(f32_lanes *)to = __builtin_convertvector(x, f32_lanes);
    else if (REAL_BITS == 32 && dtype == OPS_F64)
        *(f64_lanes *)to = __builtin_convertvector(x, f64_lanes);
#ifdef HAS_NARROW_VECTORS
    else if (dtype_size(dtype) == 1)
        store_bytes(dtype, to, x);
#endif
    else if (dtype == OPS_I32 && v_all(v_less(v_abs(x), v_set((real)INT32_MAX))))
        *(i32_lanes *)to = __builtin_convertvector(v_round(x), i32_lanes);
    else if (dtype == OPS_I64 && v_all(v_less(v_abs(x), v_set((real)0x1p63F))))
        *(i64_lanes *)to = __builtin_convertvector(v_round(x), i64_lanes);
    else
        return false;
    return true;
}

__attribute__((noinline)) static void store_any(int32_t dtype, char *to, vec x, int count)
{
    if (has_storage(dtype))
        store_as(storage_of(dtype), to, x, count);
    else if (count < LANES || !store_converted(dtype, to, x))
        for (int i = 0; i < count; i++)
            opsi_store_element(dtype, to + i * dtype_size(dtype), (widest_real)x[i]);
}
#endif

#endif
