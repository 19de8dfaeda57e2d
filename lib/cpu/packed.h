/* The layout of packed weights. k is cut into runs; each run holds its panels side by side, tile_columns wide
 * but for the last, which is padded to whole vectors. A panel is row-major, in b's own type, and in pairs if
 * that is bf16 and the kernels take pairs; quantised types make panels of quads. That is the order in which a
 * product reads them. */
#ifndef OPS_CPU_PACKED_H
#define OPS_CPU_PACKED_H

#include "cpu/cpu.h"

struct packed_layout {
    const struct kernels *kernels;
    int64_t k, n;
    int32_t dtype;
    int together; /* steps of k that share a row: 1, 2 for pairs, or 4 for quads */
};

struct packed_panel {
    ptrdiff_t offset, pitch, size;
};

static inline struct packed_layout packed_layout(const struct kernel_set *set, int32_t dtype, int64_t k,
                                                 int64_t n)
{
    const struct kernels *const kernels = dtype == OPS_F64 ? &set->f64 : &set->f32;
    return (struct packed_layout){kernels, k, n, dtype,
                                  is_quantised(dtype)                        ? 4
                                  : dtype == OPS_BF16 && kernels->load_pairs ? 2
                                                                             : 1};
}

/* The width is in whole vectors. */
static inline ptrdiff_t packed_pitch(const struct packed_layout *layout, int64_t width)
{
    return (ptrdiff_t)(width * (layout->together > 1 ? 4 : dtype_size(layout->dtype)));
}

/* The panel that starts at this depth and column. */
static inline struct packed_panel packed_panel(const struct packed_layout *layout, int64_t depth,
                                               int64_t column)
{
    const int64_t padded = round_up(layout->n, layout->kernels->lanes);
    const int64_t width = least(layout->kernels->tile_columns, padded - column);
    const int64_t height = round_up(least(RUN, layout->k - depth), layout->together);
    return (struct packed_panel){(ptrdiff_t)bytes_of(layout->dtype, depth * padded + column * height),
                                 packed_pitch(layout, width),
                                 (ptrdiff_t)bytes_of(layout->dtype, width * height)};
}

int64_t opsi_cpu_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
ops_status opsi_cpu_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n);

#endif
