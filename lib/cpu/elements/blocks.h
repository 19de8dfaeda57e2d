/* Blocks to and from f32, one at a time. */
#ifndef OPS_CPU_ELEMENTS_BLOCKS_H
#define OPS_CPU_ELEMENTS_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

/* So many weights, of whole blocks in a row. The step between values is in elements. */
void opsi_decode_blocks(int32_t dtype, float *to, ptrdiff_t step, const uint8_t *block, ptrdiff_t count);
void opsi_encode_blocks(int32_t dtype, uint8_t *block, const float *from, ptrdiff_t count);

#endif
