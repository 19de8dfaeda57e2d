/* Two codes as numbers of a 16-bit type, exactly. Each is set in the low bits of a power of two whose last
 * place is worth one code, which is then taken away again along with the zero or the sign bit's worth. */
#pragma once

#include "cuda/device/machine.cuh"

/* Products are summed before their scale is applied, and that sum could overflow where the scaled one does
 * not. So in bf16, codes that have a scale are shrunk by a power of two that 32 of them cannot make up. */
template <int HALF, bool IS_SCALED> class CodePairs
{
    static constexpr int SHRINKING = HALF == OPS_BF16 && IS_SCALED ? 12 : 0;
    static constexpr uint32_t POWER = HALF == OPS_F16 ? 0x64006400 : 0x43004300 - 0x00800080 * SHRINKING;

    DEVICE_FN static uint32_t set(uint32_t bytes, int pair)
    {
        return __byte_perm(bytes, POWER, pair ? 0x5352 : 0x5150);
    }

  public:
    static constexpr float UNIT = 1 << SHRINKING; /* what makes up for the shrinking */
    static constexpr uint32_t ONES = HALF == OPS_F16 ? 0x3C003C00 : 0x3F803F80 - 0x00800080 * SHRINKING;

    /* The first or the second pair of four bytes, which are under 128. */
    DEVICE_FN static uint32_t of(uint32_t bytes, int pair, uint32_t zero)
    {
        return subtract_pairs<HALF>(set(bytes, pair), POWER | zero * 0x00010001);
    }

    DEVICE_FN static uint32_t of_signed(uint32_t bytes, int pair)
    {
        return subtract_pairs<HALF>(set(bytes, pair) & 0xFF7FFF7F, set(bytes, pair) & 0xFF80FF80);
    }
};
