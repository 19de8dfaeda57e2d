/* The vector vocabulary in portable C, one lane wide. The includer defines REAL_BITS as 32 or 64.
 * This is the vocabulary's definition: every other instruction set says the same in its own words. */
#include "cpu/simd/storage.h"

#include <math.h>
#include <stdbool.h>

#if REAL_BITS == 32
typedef float real;
#define LIBM(name) name##f
#else
typedef double real;
#define LIBM(name) name
#endif

/* A vec takes + - * /, and a vbits takes the integer operators. */
typedef real vec;
typedef bool vmask;
typedef uint32_t vbits;

/* What the registers hold: a tile of TILE_ROWS by TILE_VECTORS sums, or DOT_ROWS by 4 dot products. */
enum { LANES = 1, TILE_ROWS = 4, TILE_VECTORS = 4, DOT_ROWS = 2 };

VECTOR_FN vec v_set(real x) { return x; }
VECTOR_FN vec v_load(const real *from) { return *from; }
VECTOR_FN void v_store(real *to, vec x) { *to = x; }

/* The first count < LANES lanes. No byte beyond them is touched, and the other lanes load as 0. */
VECTOR_FN vec v_load_part(const real *from, int count) { return count ? *from : 0; }
VECTOR_FN void v_store_part(real *to, vec x, int count) { if (count) *to = x; }

/* An aligned store that may bypass the caches, and what makes such stores visible to other threads. */
VECTOR_FN void v_stream(real *to, vec x) { *to = x; }
VECTOR_FN void v_stream_fence(void) { }

/* a * b + c: v_fma always rounds once; v_multiply_add does whichever is fast. */
VECTOR_FN vec v_fma(vec a, vec b, vec c) { return LIBM(fma)(a, b, c); }
VECTOR_FN vec v_multiply_add(vec a, vec b, vec c) { return a * b + c; }

VECTOR_FN vec v_abs(vec x) { return LIBM(fabs)(x); }
VECTOR_FN vec v_sqrt(vec x) { return LIBM(sqrt)(x); }
VECTOR_FN vec v_floor(vec x) { return LIBM(floor)(x); }
VECTOR_FN vec v_ceil(vec x) { return LIBM(ceil)(x); }
VECTOR_FN vec v_min(vec a, vec b) { return a < b ? a : b; }
VECTOR_FN vec v_max(vec a, vec b) { return a > b ? a : b; }
VECTOR_FN vmask v_less(vec a, vec b) { return a < b; }
VECTOR_FN vmask v_equal(vec a, vec b) { return a == b; }
VECTOR_FN vec v_select(vmask mask, vec yes, vec no) { return mask ? yes : no; }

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

/* LANES 16-bit values, unconverted, in the low half of each lane. */
VECTOR_FN vbits v_load_halves(const uint16_t *from) { return *from; }
VECTOR_FN void v_store_halves(uint16_t *to, vbits x) { *to = (uint16_t)x; }

VECTOR_FN vec v_load_f16(const uint16_t *from) { return f16_to_float(*from); }
VECTOR_FN void v_store_f16(uint16_t *to, vec x) { *to = f16_from_float(x); }
#endif
