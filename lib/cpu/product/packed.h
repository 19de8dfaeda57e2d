/* The layout of packed weights: one panel after another, each as deep as k, and tile_columns wide but for the
 * last, which is padded to whole vectors. A panel is row-major, in b's own type, and in pairs if that is bf16
 * and the kernels take pairs; quantised types make panels of quads. */
#ifndef OPS_CPU_PRODUCT_PACKED_H
#define OPS_CPU_PRODUCT_PACKED_H

#include "cpu/cpu.h"

struct packed_layout {
    const struct kernels *kernels;
    int64_t k, n;
    int32_t dtype;
    int together; /* steps of k that share a row: 1, 2 for pairs, or 4 for quads */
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

/* The panel that starts at this column, from this depth on. */
static inline struct view packed_panel(const struct packed_layout *layout, char *packed, int64_t depth,
                                       int64_t column)
{
    const struct kernels *const kernels = layout->kernels;
    const int64_t size = dtype_size(layout->dtype);
    const int64_t width = least(kernels->tile_columns, round_up(layout->n, kernels->lanes) - column);
    packed += bytes_of(layout->dtype, column * round_up(layout->k, layout->together) + depth * width);
    return (struct view){packed, layout->dtype, (ptrdiff_t)(width * (layout->together > 1 ? 4 : size)),
                         (ptrdiff_t)size};
}

int64_t opsi_cpu_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
ops_status opsi_cpu_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n);

#endif
