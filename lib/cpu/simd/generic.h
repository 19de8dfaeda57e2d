/* The vector vocabulary in portable C, one lane wide. The includer defines REAL_BITS as 32 or 64.
 * This is the vocabulary's definition: every other instruction set says the same in its own words. */
#define SCALAR
#include "cpu/simd/base.h"

#include <math.h>

#if REAL_BITS == 32
#define LIBM(name) name##f
#else
#define LIBM(name) name
#endif

/* A vec takes + - * /, and a vbits takes the integer operators. */
typedef real vec;
typedef bool vmask;
typedef uint32_t vbits;

/* What the registers hold: a tile of TILE_ROWS by TILE_VECTORS sums, or DOT_ROWS by 4 dot products. */
enum { LANES = 1, TILE_ROWS = 4, TILE_VECTORS = 4, DOT_ROWS = 2 };

VECTOR_FN vec v_set(real x) { return x; }
VECTOR_FN vec v_load(const void *from) { return *(const real *)from; }
VECTOR_FN void v_store(void *to, vec x) { *(real *)to = x; }

/* Keeps a compiler from loading x again for each of its uses. */
VECTOR_FN vec v_in_register(vec x) { return x; }

/* An aligned store that may bypass the caches, and what makes such stores visible to other threads. */
enum { BYPASSES_CACHES = false };
VECTOR_FN void v_stream(void *to, vec x) { v_store(to, x); }
VECTOR_FN void v_stream_fence(void) {}

/* a * b + c: v_fma always rounds once; v_multiply_add does whichever is fast. */
VECTOR_FN vec v_fma(vec a, vec b, vec c) { return LIBM(fma)(a, b, c); }
VECTOR_FN vec v_multiply_add(vec a, vec b, vec c) { return a * b + c; }

VECTOR_FN vec v_abs(vec x) { return LIBM(fabs)(x); }
VECTOR_FN vec v_sqrt(vec x) { return LIBM(sqrt)(x); }
VECTOR_FN vec v_floor(vec x) { return LIBM(floor)(x); }
VECTOR_FN vec v_ceil(vec x) { return LIBM(ceil)(x); }
VECTOR_FN vec v_round(vec x) { return LIBM(rint)(x); } /* ties to even */
VECTOR_FN vec v_min(vec a, vec b) { return a < b ? a : b; }
VECTOR_FN vec v_max(vec a, vec b) { return a > b ? a : b; }
VECTOR_FN vmask v_less(vec a, vec b) { return a < b; }
VECTOR_FN vmask v_equal(vec a, vec b) { return a == b; }
VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return mask ? yes : no; }
VECTOR_FN bool v_all(vmask mask) { return mask; }

/* Lane 0; the largest lane, if none is NaN; and the lanes' sum, by adding the upper half to the lower until
 * one is left, which is the order of OPS_REPRODUCIBLE. */
VECTOR_FN real v_first(vec x) { return x; }
VECTOR_FN real v_largest(vec x) { return x; }
VECTOR_FN real v_fold(vec x) { return x; }

/* Takes two vectors as one array, and leaves its even elements in x[0] and its odd ones in x[1]; and back. */
VECTOR_FN void v_unzip(vec x[2]) { (void)x; }
VECTOR_FN void v_zip(vec x[2]) { (void)x; }

/* to[i] += the sum of x[i]'s lanes, for four vectors at once. */
VECTOR_FN void v_add_sums(real *to, const vec x[4])
{
    for (int i = 0; i < 4; i++)
        to[i] += x[i];
}

/* Transposes a square of LANES vectors. */
VECTOR_FN void v_transpose(vec x[LANES]) { (void)x; }

#if REAL_BITS == 32
VECTOR_FN vbits v_bits(vec x) { return float_bits(x); }
VECTOR_FN vec v_from_bits(vbits x) { return float_from_bits(x); }

/* Lanes as signed integers, and LANES signed bytes as such lanes. */
typedef int32_t vints;
VECTOR_FN vec v_from_integers(vints x) { return (real)x; }
VECTOR_FN vbits i_widen_bytes(const void *from) { return (vbits)(int32_t) * (const int8_t *)from; }

/* Sets with vectors also have these, most of them for quantised weights. A quarter is 128 bits of a vector.
 *
 *   v_permute(x, index)             each lane of the index, modulo LANES, picks a lane of x
 *   h_set(x)                        x in every lane of a vhalves
 *   i_load_quarters(from, offset)   quarter q from from[q] + offset
 *   i_repeat_quarter(from)          the same 16 bytes in every quarter
 *   v_spread_f16(halves)            the q-th f16 of a 64-bit word in all lanes of quarter q
 *   v_transpose_quarters(x)         transposes the 4 by 4 lanes that four vectors have in each quarter
 *   i_store_bytes(to, x)            the low byte of each lane
 *   i_look_up_bytes(table, x)       each byte, which is under 16, picks one from its quarter of the table
 *   i_max(a, b), i_largest(x)       unsigned: lane by lane, and of all lanes
 *   i_dot_bytes(codes, a, sum)      adds to each lane the products of its four bytes, exactly; a is -127
 *                                   to 127, and codes are signed, or unsigned if BYTE_BIAS is 128
 *   i_dot_nibbles(codes, a, sum)    the same for codes from 0 to 127. With HAS_HALF_SUMS the sum is
 *                                   kept in two halves of a lane, which hold a group of nibbles
 *
 * With HOLDS_CODES, 16 signed codes in each lane of HELD_VECTORS meet 16 bytes of each of HELD_ROWS, in four
 * steps:
 *
 *   i_hold(codes, step)             what a step needs of one vector's four quads
 *   i_dot_held(held, step, a, sum)  adds its products to the sums, in lanes of its own choice
 *   i_sort_sums(sum)                then sorts one vector's sums by their rows
 */

/* LANES values in a 16-bit format. */
typedef uint16_t vhalves;
VECTOR_FN vhalves h_load(const void *from) { return *(const uint16_t *)from; }
VECTOR_FN void h_store(void *to, vhalves x) { *(uint16_t *)to = x; }
VECTOR_FN void h_stream(void *to, vhalves x) { h_store(to, x); }
VECTOR_FN vbits h_widen(vhalves x) { return x; }            /* HAS_FROM_BF16 adds v_from_bf16 */
VECTOR_FN vhalves h_narrow(vbits x) { return (uint16_t)x; } /* or HAS_TO_BF16, with v_to_bf16 */
VECTOR_FN vec v_from_f16(vhalves x) { return f16_to_float(x); }
VECTOR_FN vhalves v_to_f16(vec x) { return f16_from_float(x); }
#endif

/* The first count <= LANES lanes. No byte beyond them is touched, and the other lanes load as 0. */
VECTOR_FN vec v_load_part(const void *from, int count) { return count > 0 ? v_load(from) : 0; }
VECTOR_FN void v_store_part(void *to, vec x, int count)
{
    if (count > 0)
        v_store(to, x);
}
#if REAL_BITS == 32
VECTOR_FN vhalves h_load_part(const void *from, int count) { return count > 0 ? h_load(from) : 0; }
VECTOR_FN void h_store_part(void *to, vhalves x, int count)
{
    if (count > 0)
        h_store(to, x);
}
#endif
