/* The block formats by their definitions, one weight at a time. */
#include "reference/oracle.h"

#include <math.h>

/* Of 16 bytes that hold the first 16 weights in their low halves. */
static int nibble(const unsigned char *bytes, int i)
{
    return i < 16 ? bytes[i] % 16 : bytes[i - 16] / 16;
}

double opsi_oracle_read_block(int32_t dtype, const unsigned char *block, int i)
{
    const double scale = opsi_oracle_read(OPS_F16, block);
    switch (dtype) {
    case OPS_Q8_0: return scale * opsi_oracle_read(OPS_I8, block + 2 + i);
    case OPS_Q4_0: return scale * (nibble(block + 2, i) - 8);
    case OPS_Q5_0: return scale * (nibble(block + 6, i) + 16 * (block[2 + i / 8] >> i % 8 & 1) - 16);
    default: return NAN;
    }
}

/* The formats are defined by f32 arithmetic, so each step is done in double and rounded to f32. */
static double scaled(double value, double scale)
{
    return (float)((float)value * (scale == 0 ? 0 : (double)(float)(1 / scale)));
}

static double extreme(const double *value, int count)
{
    double found = (float)value[0];
    for (int i = 0; i < count; i++)
        if (isnan(value[i]) || fabs((double)(float)value[i]) > fabs(found))
            found = (float)value[i];
    return found;
}

static void write_q8_0(unsigned char *block, const double *value, int length)
{
    const double scale = (float)(fabs(extreme(value, length)) / 127);
    opsi_oracle_write(OPS_F16, block, scale);
    for (int i = 0; i < length; i++) {
        const double level = scaled(value[i], scale);
        block[2 + i] = (unsigned char)(isfinite(level) ? (int)round(level) : 0);
    }
}

static void write_q4_0(unsigned char *block, const double *value, int length)
{
    const double scale = (float)(-extreme(value, length) / 8);
    opsi_oracle_write(OPS_F16, block, scale);
    for (int i = 0; i < length; i++) {
        const double level = scaled(value[i], scale);
        const int code = isfinite(level) ? (int)fmin(floor((double)(float)(level + 8.5)), 15) : 0;
        block[2 + i % 16] = (unsigned char)(i < 16 ? code : block[2 + i % 16] + 16 * code);
    }
}

void opsi_oracle_write_block(int32_t dtype, unsigned char *block, const double *value)
{
    if (dtype == OPS_Q8_0)
        write_q8_0(block, value, type_of(dtype)->block_length);
    else if (dtype == OPS_Q4_0)
        write_q4_0(block, value, type_of(dtype)->block_length);
}
