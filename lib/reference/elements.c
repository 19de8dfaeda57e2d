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

double opsi_oracle_read_at(int32_t dtype, const char *data, int64_t offset)
{
    if (!has_blocks(dtype))
        return opsi_oracle_read(dtype, data + offset * dtype_size(dtype));
    const int64_t i = offset & 31;
    const char *const block = data + bytes_of(dtype, offset - i);
    const double scale = opsi_oracle_read(OPS_F16, block);
    if (dtype == OPS_Q8_0)
        return scale * opsi_oracle_read(OPS_I8, block + 2 + i);
    const int both = (unsigned char)block[2 + i % 16];
    return scale * ((i < 16 ? both % 16 : both / 16) - 8);
}

/* The formats are defined by f32 arithmetic, so each step is done in double and rounded to f32. */
void opsi_oracle_write_block(int32_t dtype, char *block, const double value[32])
{
    double extreme = (float)value[0];
    for (int i = 0; i < 32; i++)
        if (isnan(value[i]) || fabs((double)(float)value[i]) > fabs(extreme))
            extreme = (float)value[i];
    const double scale = (float)(dtype == OPS_Q8_0 ? fabs(extreme) / 127 : -extreme / 8);
    const double inverse = scale == 0 ? 0 : (float)(1 / scale);
    double code[32];
    for (int i = 0; i < 32; i++) {
        const double scaled = (float)((float)value[i] * inverse);
        code[i] = !isfinite(scaled)   ? 0
                  : dtype == OPS_Q8_0 ? round(scaled)
                                      : fmin(floor((double)(float)(scaled + 8.5)), 15);
    }
    opsi_oracle_write(OPS_F16, block, scale);
    for (int i = 0; i + 2 < dtype_size(dtype); i++)
        ((unsigned char *)block)[2 + i] =
            (unsigned char)(int)(dtype == OPS_Q8_0 ? code[i] : code[i] + 16 * code[i + 16]);
}
