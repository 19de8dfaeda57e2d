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

int64_t opsi_oracle_read_integer(int32_t dtype, const void *element)
{
    switch (dtype) {
    case OPS_I8: return *(const int8_t *)element;
    case OPS_U8: return *(const uint8_t *)element;
    case OPS_I32: return *(const int32_t *)element;
    default: return *(const int64_t *)element;
    }
}

static int64_t saturated(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

void opsi_oracle_write_integer(int32_t dtype, void *element, int64_t value)
{
    switch (dtype) {
    case OPS_I8: *(int8_t *)element = (int8_t)saturated(value, INT8_MIN, INT8_MAX); break;
    case OPS_U8: *(uint8_t *)element = (uint8_t)saturated(value, 0, UINT8_MAX); break;
    case OPS_I32: *(int32_t *)element = (int32_t)saturated(value, INT32_MIN, INT32_MAX); break;
    default: *(int64_t *)element = value;
    }
}

static int64_t nearest_integer(double value)
{
    return isnan(value)       ? 0
           : value >= 0x1p63  ? INT64_MAX
           : value <= -0x1p63 ? INT64_MIN
                              : (int64_t)nearbyint(value);
}

double opsi_oracle_read(int32_t dtype, const void *element)
{
    if (dtype == OPS_F64)
        return *(const double *)element;
    if (dtype == OPS_F32)
        return *(const float *)element;
    if (is_integer(dtype))
        return (double)opsi_oracle_read_integer(dtype, element);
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
    else if (is_integer(dtype))
        opsi_oracle_write_integer(dtype, element, nearest_integer(value));
    else
        *(uint16_t *)element = (uint16_t)((signbit(value) ? 0x8000 : 0) |
                                          code_of(fabs(value), fraction_bits(dtype), exponent_bias(dtype)));
}
