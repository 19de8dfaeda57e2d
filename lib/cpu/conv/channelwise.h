/* What pools and depthwise layers share: each channel is on its own, so the output is cut into blocks of some
 * channels of a rectangle. COLUMN runs through all the channels of x, and CHANNEL_GROUP through the filters
 * that each has. */
#ifndef OPS_CPU_CONV_CHANNELWISE_H
#define OPS_CPU_CONV_CHANNELWISE_H

#include "cpu/conv/geometry.h"
#include "cpu/conv/pixels.h"
#include "cpu/conv/tasks.h"

struct channelwise {
    const struct kernels *kernels;
    struct tasks tasks;
    int64_t size[CONV_AXES], count[CONV_AXES]; /* of blocks, along each axis */
    bool reads_x, writes_out;                  /* the kernel does, and not staged pixels or sums */
    bool stages_block;                         /* all that its windows span */
    ptrdiff_t sums_start, staged_start;        /* in scratch memory, after the operator's own */
};

/* What an operator needs of each thread's scratch memory, in bytes. */
struct needs {
    int64_t fixed, for_each_channel;
    int64_t piece; /* pixels that it stages by itself if a block's do not fit; 0 if it cannot */
};

/* False if the needs cannot be met. `finishes` says whether the kernel can do all of the map's expression. */
bool opsi_plan_channelwise(struct channelwise *plan, const ops_context *ctx, const struct conv *conv,
                           struct needs needs, bool finishes);

/* Pixels of reals. The place of the first is counted in x for an input, and in the output for a result. */
struct image {
    char *data;
    int64_t top, left;
    ptrdiff_t down_step, across_step;
};

static inline char *pixel_in(const struct image *image, int64_t row, int64_t column)
{
    return image->data + (row - image->top) * image->down_step + (column - image->left) * image->across_step;
}

struct block {
    int64_t at[CONV_AXES];
    struct range rows, columns;
    int channels, width; /* the kernel takes the second, which is at least a vector */
    struct image x, out;
};

/* Stages its part of x, if the plan does. */
void opsi_open_block(struct block *block, const struct conv *conv, const struct channelwise *plan,
                     int64_t number, char *scratch);

/* Stores its sums, if the kernel has not. */
void opsi_close_block(const struct block *block, const struct conv *conv, const struct channelwise *plan);

#endif
