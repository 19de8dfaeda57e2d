/* Q8_0's encoder in vectors. The scales of LANES blocks are worked out together.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/elements/blocks.h"
#include "cpu/elements/storage.h"
#include "math/f32.h"

enum { Q8_0_BYTES = sizeof(uint16_t) + GROUP };

/* By their bits, so that a NaN is the largest. */
VECTOR_FN vec largest_sizes(const float *from, int blocks)
{
    vec size = v_set(0);
    for (int block = 0; block < blocks; block++, from += GROUP) {
        vbits largest = v_bits(v_abs(v_load(from)));
        UNROLL
        for (int at = LANES; at < GROUP; at += LANES)
            largest = i_max(largest, v_bits(v_abs(v_load(from + at))));
        size[block] = float_from_bits(i_largest(largest));
    }
    return size;
}

static void encode_q8_0(int32_t dtype, uint8_t *to, const float *from, ptrdiff_t count)
{
    for (int blocks; count > 0; count -= (ptrdiff_t)blocks * GROUP) {
        blocks = (int)least(LANES, count / GROUP);
        const vec scale = largest_sizes(from, blocks) / v_set(127);
        const vec inverse = v_select(v_equal(scale, v_set(0)), scale, v_set(1) / scale);
        const vec sum = scale + inverse;
        uint16_t halves[LANES];
        h_store(halves, v_to_f16(scale));
        for (int block = 0; block < blocks; block++, from += GROUP, to += Q8_0_BYTES) {
            if (!(sum[block] < INFINITY)) {
                opsi_encode_blocks(dtype, to, from, GROUP);
                continue;
            }
            memcpy(to, &halves[block], sizeof *halves);
            UNROLL
            for (int at = 0; at < GROUP; at += LANES) {
                /* Ties go away from zero, as with roundf. */
                const vec level = v_load(from + at) * v_set(inverse[block]);
                const vec past = level + with_sign_of(v_set(0x1.FFFFFEp-2F), level);
                i_store_bytes(to + sizeof *halves + at, (vbits) __builtin_convertvector(past, vints));
            }
        }
    }
}
