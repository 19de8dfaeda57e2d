/* The formats on a panel of codes: one_block.h's reader, with a lane for the block of each column.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#ifndef OPS_CPU_PRODUCT_KERNELS_PANEL_READER_H
#define OPS_CPU_PRODUCT_KERNELS_PANEL_READER_H

#include "cpu/elements/storage.h"

#define FORMAT_FN VECTOR_FN
#define NO_MINIMUM v_set(-0.0F)

typedef struct {
    const char *halves, *words; /* where offset 0 would have them, in the first lane's column */
    ptrdiff_t width;
} block_reader;
typedef vbits format_bits;
typedef vec format_real;

FORMAT_FN format_bits half_at(block_reader block, unsigned offset)
{
    return h_widen(h_load(block.halves + (ptrdiff_t)offset * block.width));
}

FORMAT_FN format_real f16_at(block_reader block, unsigned offset)
{
    return v_from_f16(h_load(block.halves + (ptrdiff_t)offset * block.width));
}

FORMAT_FN format_bits word_at(block_reader block, unsigned offset)
{
    vbits word;
    memcpy(&word, block.words + (ptrdiff_t)offset * block.width, sizeof word);
    return word;
}

FORMAT_FN format_real real_of(format_bits number)
{
    return v_from_integers((vints)number);
}

/* Hidden from GCC, which would make five shifts and sums of one multiplication. */
FORMAT_FN uint32_t as_factor(uint32_t constant)
{
    __asm__("" : "+r"(constant));
    return constant;
}

FORMAT_FN format_bits look_up_bytes(uint64_t lower_table, uint64_t upper_table, format_bits bytes)
{
    return i_look_up_bytes(i_repeat_quarter((const uint64_t[]){lower_table, upper_table}), bytes);
}

#include "formats/decoders.h"

#endif
