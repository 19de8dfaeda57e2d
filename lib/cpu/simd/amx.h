/* What AMX adds to the vocabulary: eight registers, each a matrix of up to 16 vectors. Its dot product
 * flushes subnormals to zero. These are not the intrinsics, which in GCC 12 do not say what memory they read.
 */
#include "cpu/simd/avx512.h"

enum { MATRIX_REGISTERS = 8 };

#define M_CLEAR(to) __asm__ volatile("tilezero %%tmm%c0" : : "i"(to))
#define M_LOAD(to, from, pitch) \
    __asm__ volatile("tileloadd (%1,%2), %%tmm%c0" ::"i"(to), "r"(from), "r"((ptrdiff_t)(pitch)) : "memory")
/* For memory that is not worth a place in the first-level cache. */
#define M_LOAD_ONCE(to, from, pitch)                               \
    __asm__ volatile("tileloaddt1 (%1,%2), %%tmm%c0"               \
                     :                                             \
                     : "i"(to), "r"(from), "r"((ptrdiff_t)(pitch)) \
                     : "memory")
#define M_STORE(to, pitch, from)                                   \
    __asm__ volatile("tilestored %%tmm%c0, (%1,%2)"                \
                     :                                             \
                     : "i"(from), "r"(to), "r"((ptrdiff_t)(pitch)) \
                     : "memory")
/* sum += a b, where a has pairs along its rows, and b has rows of pairs. */
#define M_DOT_PAIRS(sum, a, b) \
    __asm__ volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(a), "i"(b))

/* Gives each register its number of rows. */
VECTOR_FN void m_configure(const uint8_t rows[MATRIX_REGISTERS])
{
    struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1, .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64}};
    memcpy(shapes.rows, rows, MATRIX_REGISTERS);
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

VECTOR_FN void m_release(void) { __asm__ volatile("tilerelease"); }
