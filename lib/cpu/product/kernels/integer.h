/* Products of quantised weights and quantised activations: the kernel for tuned types where they lie, and the
 * table. Each span is summed exactly, in 32-bit integers, and then scaled and added in f32.
 *
 * Parameters: a vocabulary for f32, with vectors; and INTEGER_TABLE, the name of the table of every type. */
#include "cpu/product/kernels/integer_row.h"
#include "cpu/product/kernels/quantise.h"

#ifdef HOLDS_CODES
#include "cpu/product/kernels/integer_held.h"
#else
#include "cpu/product/kernels/integer_tile.h"
#endif

/* For weights where they lie, each quarter of a vector belongs to a column of its own. */
enum { DOT_VECTORS = DOT_COLUMNS / QUARTERS };

VECTOR_FN vec quarter_scales(const char *const b[QUARTERS], ptrdiff_t offset)
{
    uint64_t halves = 0;
    UNROLL
    for (int q = 0; q < QUARTERS; q++)
        halves |= (uint64_t) * (const uint16_t *)(b[q] + offset) << 16 * q;
    return v_spread_f16(halves);
}

VECTOR_FN void add_quarter_sums(real *to, const vec sum[DOT_VECTORS])
{
    real lanes[DOT_COLUMNS][4];
    UNROLL
    for (int j = 0; j < DOT_VECTORS; j++)
        v_store(lanes[j * QUARTERS], sum[j]);
    for (int j = 0; j < DOT_COLUMNS; j++)
        to[j] += (lanes[j][0] + lanes[j][1]) + (lanes[j][2] + lanes[j][3]);
}

VECTOR_FN void integer_dot_group(int rows, struct coding coding, vec sum[DOT_ROWS][DOT_VECTORS],
                                 const char *a, ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS],
                                 ptrdiff_t offset)
{
    UNROLL
    for (int j = 0; j < DOT_VECTORS; j++, b += QUARTERS) {
        const ptrdiff_t start = offset + coding.scale_bytes;
        const vbits stored = i_load_quarters(b, start);
        const vbits first = codes_of(coding, stored, 0);
        const vbits second =
            codes_of(coding, coding.bits == 4 ? stored : i_load_quarters(b, start + HALF_GROUP), 1);
        const vec scale = coding.scale_bytes != 0 ? quarter_scales(b, offset) : v_set(1);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const struct activations *const row = activations_at(a, a_pitch, i, 0);
            vints dot = dot_start(coding.bits, i_repeat_quarter(row->lane_offset));
            dot = dot_codes(coding.bits, first, i_repeat_quarter(row->code), dot);
            dot = dot_codes(coding.bits, second, i_repeat_quarter(row->code + HALF_GROUP), dot);
            dot = dot_end(coding.bits, i_repeat_quarter(row->lane_offset), dot);
            sum[i][j] = v_multiply_add(v_from_integers(dot) * scale, v_set(row->scale), sum[i][j]);
        }
    }
}

VECTOR_FN void integer_dot_body(int rows, struct coding coding, const struct tile tile,
                                struct prefetch_range *range)
{
    const ptrdiff_t group_size = group_bytes(coding);
    for (int column = 0; column < tile.columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        vec sum[DOT_ROWS][DOT_VECTORS];
        dot_columns(b, &tile, column, 1);
        UNROLL
        for (int i = 0; i < rows * DOT_VECTORS; i++)
            sum[i / DOT_VECTORS][i % DOT_VECTORS] = v_set(0);
        const char *a = tile.a;
        const ptrdiff_t end = tile.depth / GROUP * group_size;
        for (ptrdiff_t offset = 0; offset < end; offset += group_size, a += sizeof(struct activations)) {
            prefetch_step(range);
            integer_dot_group(rows, coding, sum, a, tile.a_pitch, b, offset);
        }
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++)
            add_quarter_sums((real *)tile.sums + i * TILE_COLUMNS + column, sum[i]);
    }
}

VECTOR_FN void integer_dot(struct coding coding, struct tile *tile)
{
    struct prefetch_range range = start_dot(tile, GROUP);
    WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, integer_dot_body, coding, *tile, &range);
    return_range(tile, &range);
    if (!may_end_inside_a_group(coding))
        return;
    const ptrdiff_t group = tile->depth / GROUP, tail = tile->depth % GROUP;
    for (ptrdiff_t i = 0; i < tile->rows && tail > 0; i++)
        for (ptrdiff_t j = 0; j < tile->columns; j++) {
            const struct activations *const row = activations_at(tile->a, tile->a_pitch, i, group);
            int32_t dot = 0;
            for (ptrdiff_t at = 0; at < tail; at++)
                dot += row->code[at] * (int8_t)tile->b[j * tile->b_pitch + group * GROUP + at];
            ((real *)tile->sums)[i * TILE_COLUMNS + j] += (real)dot * row->scale;
        }
}

#ifdef HOLDS_CODES
#define DEFINE_TUNED_ROW(dtype, name, ...)                  \
    static void integer_tuned_row_##name(struct tile *tile) \
    {                                                       \
        integer_tuned_row(name##_coding, tile);             \
    }
EACH_TUNED_TYPE(DEFINE_TUNED_ROW)
#define TUNED_ROW(name) integer_tuned_row_##name
#else
#define TUNED_ROW(name) NULL /* the tile has a body for that height */
#endif

#define DEFINE_INTEGER_KERNELS(dtype, name, scale_bytes, bits) \
    static void integer_tile_##name(struct tile *tile)         \
    {                                                          \
        integer_tile(name##_coding, tile);                     \
    }                                                          \
    static void integer_dot_##name(struct tile *tile)          \
    {                                                          \
        integer_dot(name##_coding, tile);                      \
    }                                                          \
    static const struct quantised_kernels integer_##name = {   \
        .tile = integer_tile_##name,                           \
        .row = TUNED_ROW(name),                                \
        .dot = integer_dot_##name,                             \
        .tile_rows = INTEGER_ROWS,                             \
        .dot_rows = QUANTISED_DOT_ROWS,                        \
        .tile_step = TUNED_STEP(bits),                         \
        .dot_step = GROUP,                                     \
        .quantise_for_dot = (bits) == 4 ? quantise_for_nibbles : quantise_for_bytes};
EACH_TUNED_TYPE(DEFINE_INTEGER_KERNELS)

#define DEFINE_STRIP_KERNELS(dtype, name, length, bytes, access, bits, zero, minimum, span, ...)          \
    static void integer_row_##name(struct tile *tile)                                                     \
    {                                                                                                     \
        if (tile->b_pitch == WHOLE_PITCH)                                                                 \
            integer_row(name##_decode, name##_format, tile);                                              \
        else                                                                                              \
            integer_on_strips(tile);                                                                      \
    }                                                                                                     \
    static const struct quantised_kernels on_strips_##name = {.tile = integer_on_strips,                  \
                                                              .row = HAS_ROW_KERNELS ? integer_row_##name \
                                                                                     : NULL,              \
                                                              .tile_rows = STRIP_ROWS,                    \
                                                              .tile_step = STRIP_STEP(span)};
EACH_BLOCK_TYPE(DEFINE_STRIP_KERNELS)

#define INTEGER_SLOT(dtype, name, ...) [dtype] = IS_BUILT(dtype) ? &integer_##name : NULL,
#define STRIPS_SLOT(dtype, name, ...) [dtype] = IN_STRIPS(dtype) ? &on_strips_##name : NULL,
const struct integer_kernels INTEGER_TABLE = {
    quantise_for_panels, {EACH_TUNED_TYPE(INTEGER_SLOT)}, {EACH_BLOCK_TYPE(STRIPS_SLOT)}};
