/* The kernels for bf16 in pairs.
 *
 * Parameters: a vocabulary with HAS_PAIRS; PAIR_TABLE, the name of their table; and BASE_TABLE, that of the
 * f32 kernels which they add to. */
#include "cpu/isa/kernels.h"
#include "cpu/product/kernels/dot.h"

extern const struct kernels BASE_TABLE;

/* Where a plain panel is the quicker to widen, weights are packed as that. */
#ifdef HAS_FROM_BF16
#define WIDENING_TILE NULL
#else
#define WIDENING_TILE tile_pairs
static void tile_pairs(struct tile *tile)
{
    tile_of_storage(tile_pairs, STORED_PAIRS, tile);
}
#endif

static void tile_both_pairs(struct tile *tile)
{
    tile_of_storage(tile_both_pairs, STORED_BOTH_PAIRS, tile);
}
static void dot_both_pairs(struct tile *tile)
{
    dot_of_storage(STORED_BOTH_PAIRS, tile);
}

VECTOR_FN vbits gather_halves(struct view from, int count)
{
    if (from.column_step == 2)
        return h_widen(count == LANES ? h_load(from.data) : h_load_part(from.data, count));
    uint16_t halves[LANES] = {0};
    for (int i = 0; i < count; i++)
        memcpy(&halves[i], from.data + i * from.column_step, sizeof halves[i]);
    return h_widen(h_load(halves));
}

static void load_pairs(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns)
{
    int row = 0;
    if (from->row_step == 2 && rows > 1) { /* pairs already, which can be moved as if they were f32 */
        const struct view pairs = {from->data, OPS_F32, 4, from->column_step};
        BASE_TABLE.elements.load(to, pitch, &pairs, rows / 2, columns);
        row = rows / 2 * 2;
    }
    for (; row < rows; row += 2)
        for (int at = 0; at < columns; at += LANES) {
            const int count = smaller(LANES, columns - at);
            vbits pairs = gather_halves(view_at(*from, row, at), count);
            if (row + 1 < rows)
                pairs |= gather_halves(view_at(*from, row + 1, at), count) << 16;
            v_store(to + row / 2 * pitch + at * REAL_SIZE, v_from_bits(pairs));
        }
}

const struct pair_kernels PAIR_TABLE = {WIDENING_TILE, tile_both_pairs, dot_both_pairs, load_pairs};
