/* The layout of packed weights: one panel after another, each as deep as k, and tile_columns wide but for the
 * last, which is padded to whole vectors. A panel is row-major, in b's own type; in pairs if that is bf16 and
 * the kernels widen pairs; and a panel of codes if it is quantised.
 *
 * Without vectors, quantised weights are decoded a column at a time, so they are packed one column after
 * another.
 *
 * On 32-bit Arm one handle has two kernel sets, and both must read what it packs. So quantised weights are
 * always by column, and the last panel is padded to the whole width, which is one vector. */
#ifndef OPS_CPU_PRODUCT_PACKED_H
#define OPS_CPU_PRODUCT_PACKED_H

#include "cpu/cpu.h"

#ifdef HAVE_NEON32
enum { PACKS_FOR_TWO_SETS = true };
#else
enum { PACKS_FOR_TWO_SETS = false };
#endif

static inline int64_t padded_columns(const struct kernels *kernels, int64_t columns)
{
    return round_up(columns, PACKS_FOR_TWO_SETS ? kernels->product->tile_columns : kernels->lanes);
}

static inline bool packs_in_panels(const struct kernel_set *set, int32_t dtype)
{
    return !is_quantised(dtype) || (!PACKS_FOR_TWO_SETS && quantised_type_in(set->f32->product, dtype));
}

static inline bool packs_in_pairs(const struct kernel_set *set, int32_t dtype)
{
    return dtype == OPS_BF16 && set->pairs && set->pairs->widening_tile;
}

/* Weights that are not packed in panels, as the ordinary matrix that they are. */
static inline struct operand packed_by_column(struct operand b, int64_t k)
{
    return (struct operand){b.data, b.name, b.dtype, b.constant, false, {[COLUMN] = k, [ROW] = 1}};
}

struct packed_layout {
    int64_t depth, columns; /* k and n, padded */
    int32_t dtype;
    int together; /* steps of k that share a row: 1, 2 for pairs, or 4 for codes */
    int width;    /* of a whole panel */
};

static inline struct packed_layout packed_layout(const struct kernel_set *set, int32_t dtype, int64_t k,
                                                 int64_t n)
{
    const struct kernels *const kernels = kernels_for(set, dtype == OPS_F64);
    const int together = is_quantised(dtype) ? 4 : packs_in_pairs(set, dtype) ? 2 : 1;
    return (struct packed_layout){round_up(k, together), padded_columns(kernels, n), dtype, together,
                                  kernels->product->tile_columns};
}

/* The panel that starts at this column, from this depth on. Pairs and codes are both in words of four bytes.
 */
static inline struct view packed_panel(const struct packed_layout *layout, char *packed, int64_t depth,
                                       int64_t column)
{
    const int64_t size = dtype_size(layout->dtype), width = least(layout->width, layout->columns - column);
    packed += bytes_of(layout->dtype, column * layout->depth + depth * width);
    return (struct view){packed, layout->dtype, (ptrdiff_t)(width * (layout->together > 1 ? 4 : size)),
                         (ptrdiff_t)size};
}

/* The same from any column, whose elements or words are the view's first column. */
static inline struct view packed_column(const struct packed_layout *layout, char *packed, int64_t depth,
                                        int64_t column)
{
    const int64_t within = column % layout->width;
    struct view panel = packed_panel(layout, packed, depth, column - within);
    panel.data += within * (layout->together > 1 ? 4 : panel.column_step);
    return panel;
}

/* Writes some rows of a whole panel. Only the last of k may be fewer than go together. */
void opsi_cpu_pack_part(const struct kernel_set *set, const struct packed_layout *layout, struct view to,
                        const struct view *from, int rows, int columns);

/* Copies some weights of one column from pairs or codes, back to the layout of their type. They start at a
 * multiple of LONGEST_BLOCK, and `to` has room for whole words. */
void opsi_cpu_unpack(const struct packed_layout *layout, char *to, char *packed, int64_t depth,
                     int64_t column, int count);

/* Where weights that are not packed are at this depth of k. */
static inline struct view weights_at(struct view b, int64_t depth, int64_t column)
{
    return view_at(b, (ptrdiff_t)blocks_of(b.dtype, depth), (ptrdiff_t)column);
}

/* Entries for struct backend. */
int64_t opsi_cpu_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
ops_status opsi_cpu_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n);

#endif
