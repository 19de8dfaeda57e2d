/* Elements to and from double, by the definitions of their formats. */
#include "reference/oracle.h"

#include <math.h>

/* A 16-bit format: a sign, an exponent and this many bits of fraction. */
static int fraction_bits(int32_t dtype)
{
    return dtype == OPS_F16 ? 10 : 7;
}

static int exponent_bias(int32_t dtype)
{
    return dtype == OPS_F16 ? 15 : 127;
}

double opsi_oracle_read(int32_t dtype, const void *element)
{
    if (dtype == OPS_F64)
        return *(const double *)element;
    if (dtype == OPS_F32)
        return *(const float *)element;
    if (dtype == OPS_I8)
        return *(const int8_t *)element;
    const int code = *(const uint16_t *)element, bits = fraction_bits(dtype), bias = exponent_bias(dtype);
    const int fraction = code & ((1 << bits) - 1), exponent = (code & 0x7FFF) >> bits;
    const double size = exponent == 0          ? ldexp(fraction, 1 - bias - bits)
                        : exponent <= 2 * bias ? ldexp(fraction + (1 << bits), exponent - bias - bits)
                        : fraction == 0        ? INFINITY
                                               : NAN;
    return code & 0x8000 ? -size : size;
}

/* Codes count the representable numbers in order, so a fraction that rounds up carries into the exponent. */
static int code_of(double size, int bits, int bias)
{
    const int infinity = (2 * bias + 1) << bits;
    if (isnan(size))
        return infinity | 1 << (bits - 1);
    if (size >= ldexp(1, bias + 1))
        return infinity;
    const int exponent = size < ldexp(1, 1 - bias) ? 1 - bias : ilogb(size);
    return ((exponent + bias - 1) << bits) + (int)nearbyint(ldexp(size, bits - exponent));
}

void opsi_oracle_write(int32_t dtype, void *element, double value)
{
    if (dtype == OPS_F64)
        *(double *)element = value;
    else if (dtype == OPS_F32)
        *(float *)element = (float)value;
    else if (dtype == OPS_I8)
        *(int8_t *)element = (int8_t)(isnan(value) ? 0 : nearbyint(fmin(fmax(value, -128), 127)));
    else
        *(uint16_t *)element = (uint16_t)((signbit(value) ? 0x8000 : 0) |
                                          code_of(fabs(value), fraction_bits(dtype), exponent_bias(dtype)));
}
