/* The block formats by their definitions, one weight at a time. */
#include "os/for_size.h"

#include "reference/oracle.h"

#include <math.h>

/* Codes are packed in rows of so many bytes. A row's lowest bits hold its first `row` codes, its next bits
 * the codes after those, and so on until the row is full. */
static int code(const unsigned char *bytes, int row, int bits, int i)
{
    const int in_a_row = row * 8 / bits;
    return bytes[i / in_a_row * row + i % row] >> i % in_a_row / row * bits & ((1 << bits) - 1);
}

static double half(const unsigned char *bytes)
{
    return opsi_oracle_read(OPS_F16, bytes);
}

static int five_bits(const unsigned char *bytes, int i)
{
    return 16 * code(bytes, 1, 1, i) + code(bytes + 4, 16, 4, i);
}

static int uneven_level(const unsigned char *bytes, int i)
{
    static const signed char levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                         1,    13,   25,  38,  53,  69,  89,  113};
    return levels[code(bytes, 16, 4, i)];
}

/* Q4_K and Q5_K. Twelve bytes hold eight scales and eight minimums, of six bits each. */
static double with_six_bit_terms(const unsigned char *block, int i, int level)
{
    const unsigned char *const own = block + 4 + i / 32 % 4;
    const int scale = i < 128 ? own[0] % 64 : own[0] / 64 * 16 + own[8] % 16;
    const int minimum = i < 128 ? own[4] % 64 : own[4] / 64 * 16 + own[8] / 16;
    return half(block) * scale * level - half(block + 2) * minimum;
}

static double exact_weight(int32_t dtype, const unsigned char *b, int i)
{
    switch (dtype) {
    case OPS_Q8_0: return half(b) * opsi_oracle_read(OPS_I8, b + 2 + i);
    case OPS_Q4_0: return half(b) * (code(b + 2, 16, 4, i) - 8);
    case OPS_Q4_1: return half(b) * code(b + 4, 16, 4, i) + half(b + 2);
    case OPS_Q5_0: return half(b) * (five_bits(b + 2, i) - 16);
    case OPS_Q5_1: return half(b) * five_bits(b + 4, i) + half(b + 2);
    case OPS_Q2_K:
        return half(b + 80) * (b[i / 16] & 15) * code(b + 16, 32, 2, i) - half(b + 82) * (b[i / 16] >> 4);
    case OPS_Q3_K:
        return half(b + 108) * (code(b + 96, 8, 4, i / 16) + 16 * code(b + 104, 4, 2, i / 16) - 32) *
               (code(b + 32, 32, 2, i) + 4 * code(b, 32, 1, i) - 4);
    case OPS_Q4_K: return with_six_bit_terms(b, i, code(b + 16, 32, 4, i));
    case OPS_Q5_K: return with_six_bit_terms(b, i, code(b + 48, 32, 4, i) + 16 * code(b + 16, 32, 1, i));
    case OPS_Q6_K:
        return half(b + 208) * opsi_oracle_read(OPS_I8, b + 192 + i / 16) *
               (code(b, 64, 4, i) + 16 * code(b + 128, 32, 2, i) - 32);
    case OPS_IQ4_NL: return half(b) * uneven_level(b + 2, i);
    case OPS_IQ4_XS:
        return half(b) * (code(b + 4, 1, 4, i / 32) + 16 * code(b + 2, 1, 2, i / 32) - 32) *
               uneven_level(b + 8, i);
    default: return NAN;
    }
}

double opsi_oracle_read_block(int32_t dtype, const unsigned char *block, int i)
{
    return (float)exact_weight(dtype, block, i);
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
        const int nibble = isfinite(level) ? (int)fmin(floor((double)(float)(level + 8.5)), 15) : 0;
        block[2 + i % 16] = (unsigned char)(i < 16 ? nibble : block[2 + i % 16] + 16 * nibble);
    }
}

void opsi_oracle_write_block(int32_t dtype, unsigned char *block, const double *value)
{
    if (dtype == OPS_Q8_0)
        write_q8_0(block, value, type_of(dtype)->block_length);
    else if (dtype == OPS_Q4_0)
        write_q4_0(block, value, type_of(dtype)->block_length);
}
