/* The forms of packed filters. Which one they take depends on nothing that a call may change. */
#ifndef OPS_CPU_CONV_FILTERS_H
#define OPS_CPU_CONV_FILTERS_H

#include "cpu/cpu.h"

enum filter_form {
    FILTERS_LAST,  /* dense [rows, taps, channels, F], for a depthwise layer or a type that has no panels */
    FILTER_PANELS, /* each group as ops_pack lays out a matrix; then a bool: are all weights finite? */
    WINOGRAD_PANELS
};

enum filter_form opsi_filter_form(const struct kernel_set *set, const struct conv *conv);

/* Gives packed filters what strides their form has. In the first form, they no longer count as packed. */
void opsi_open_filters(const struct kernel_set *set, struct conv *conv, enum filter_form form);

/* Of FILTER_PANELS that have been opened. */
static inline const bool *finiteness_of(const struct conv *conv)
{
    const struct operand *const filters = &conv->product.b;
    return (const bool *)filters->data +
           bytes_of(filters->dtype, conv->product.map.shape[CHANNEL_GROUP] * filters->stride[CHANNEL_GROUP]);
}

/* Entries for struct backend. */
int64_t opsi_cpu_filters_size(const ops_handle *handle, const struct conv *conv);
ops_status opsi_cpu_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv);

#endif
