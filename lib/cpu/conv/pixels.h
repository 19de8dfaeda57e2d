/* The pixels of a convolution's operands: where they are, and how their sums become the output. */
#ifndef OPS_CPU_CONV_PIXELS_H
#define OPS_CPU_CONV_PIXELS_H

#include "cpu/cpu.h"

/* What a kernel reads in place of a pixel of padding. Nothing writes it; as a constant it would take room in
 * the file. */
enum { ZERO_BYTES = 2048 };
extern char opsi_zeros[ZERO_BYTES];

static inline int64_t byte_step(const struct operand *operand, int axis)
{
    return operand->stride[axis] * dtype_size(operand->dtype);
}

/* From one place on the axes of struct conv. The view's rows go across, and its columns are channels. */
static inline struct view pixels_at(const struct operand *operand, const int64_t at[CONV_AXES])
{
    int64_t offset = 0;
    for (int axis = 0; axis < CONV_AXES; axis++)
        offset += at[axis] * operand->stride[axis];
    return view_of_elements(operand,
                            operand->data ? operand->data + offset * dtype_size(operand->dtype) : NULL);
}

/* Whether kernels can take its pixels where they lie. */
static inline bool has_real_pixels(const struct operand *operand, const struct kernels *kernels)
{
    return operand->dtype == (kernels->real_size == sizeof(float) ? OPS_F32 : OPS_F64) &&
           operand->stride[COLUMN] == 1;
}

/* Some pixels that are `step` apart in a row. If the map's rows have no gaps they may run on into the next.
 */
struct finished {
    int64_t at[CONV_AXES];
    int pixels, step, channels;
    const char *sums; /* with a pitch of tile_columns */
    bool have_bias;
};

/* Gives sums their bias and expression, and stores them. */
void opsi_store_pixels(const struct kernels *kernels, const struct map *map, const struct finished *finished);

#endif
